"""Adversarial debiasing (Zhang et al., 2018) of a logistic regression or an MLP.

fairlearn trains PyTorch networks only. So the scikit-learn model's coefficients are copied into
one, trained against the adversary, and copied back: predicting and pickling need no PyTorch.
"""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import torch
from fairlearn.adversarial import AdversarialFairnessClassifier
from sklearn.neural_network import MLPClassifier

from ..data.counts import Array
from .inputs import Rows, dense
from .learners import FINE_TUNE_RATE

_ACTIVATIONS: dict[str, Any] = {
    "identity": torch.clone,
    "logistic": torch.sigmoid,
    "relu": torch.relu,
    "tanh": torch.tanh,
}
_BATCH_SIZE = 256
_STEPS = 150  # at each rate, or a pass over the rows if that is more
_RATES = (1, 0.3, 0.1)  # falling, so that the game settles instead of circling
_LINEAR_RATE, _NETWORK_RATE, _ADVERSARY_RATE = 0.01, 0.003, 0.05


def debias(model: Any, rows: Rows, criterion: str, seed: int, onward: bool) -> Any:
    """A copy of the fitted `model`, trained further so that its scores do not reveal the group."""
    rows = rows.resampled(seed)
    X = np.asarray(dense(rows.X), float)
    mean, scale = X.mean(0), np.where(np.ptp(X, axis=0) > 0, X.std(0), 1)
    X, y = (X - mean) / scale, (rows.y == model.classes_[1]).astype(int)
    model = copy.deepcopy(model)
    if isinstance(model, MLPClassifier):
        weights, biases, rate = model.coefs_, model.intercepts_, _NETWORK_RATE
    else:
        weights, biases, rate = [model.coef_.T], [model.intercept_], _LINEAR_RATE
    # One learning rate suits all features only if they are standardised.
    biases[0] += mean @ weights[0]
    weights[0] *= scale[:, None]
    arrays = [array for layer in zip(weights, biases, strict=True) for array in layer]
    network = _Network(arrays, getattr(model, "activation", "identity"))

    optimizer = torch.optim.Adam(network.parameters())
    game = AdversarialFairnessClassifier(
        backend="torch",
        predictor_model=network,
        adversary_model=[],
        predictor_optimizer=optimizer,
        adversary_optimizer=lambda rival: torch.optim.Adam(rival.parameters(), _ADVERSARY_RATE),
        constraints=criterion,
        batch_size=min(_BATCH_SIZE, len(X)),
        random_state=seed,
    )
    rng = np.random.default_rng(seed)
    with torch.random.fork_rng(devices=[]):  # fairlearn reseeds PyTorch's global generator
        for factor in (f for f in _RATES if not onward or f <= FINE_TUNE_RATE):
            optimizer.param_groups[0]["lr"] = rate * factor
            # Whole batches only: a last one of a few rows would be mostly noise.
            steps = max(_STEPS, len(X) // game.batch_size)
            order = np.resize(rng.permutation(len(X)), steps * game.batch_size)
            game.fit(X[order], y[order], sensitive_features=rows.groups[order])

    for array, trained in zip(arrays, network.arrays(), strict=True):
        array[...] = trained.detach().numpy()
    weights[0] /= scale[:, None]
    biases[0] -= mean @ weights[0]
    return model


class _Network(torch.nn.Module):
    """Dense layers whose coefficients are one vector.

    fairlearn projects the gradient of each tensor apart, which leaves a lone intercept none.
    """

    def __init__(self, arrays: list[Array], activation: str) -> None:
        super().__init__()
        self.shapes, self.sizes = [a.shape for a in arrays], [a.size for a in arrays]
        self.activation = _ACTIVATIONS[activation]
        flat = np.concatenate([a.ravel() for a in arrays])
        self.flat = torch.nn.Parameter(torch.tensor(flat, dtype=torch.float32))

    def arrays(self) -> list[Any]:
        parts = torch.split(self.flat, self.sizes)
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def forward(self, X: Any) -> Any:
        arrays = self.arrays()
        for i in range(0, len(arrays), 2):
            X = (self.activation(X) if i else X) @ arrays[i] + arrays[i + 1]
        # A saturated score has no gradient, and fairlearn divides by the gradient's length.
        return torch.sigmoid(X + (X.clamp(-12, 12) - X).detach())
