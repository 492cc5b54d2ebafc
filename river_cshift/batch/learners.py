"""One weighted fit of a scikit-learn classifier: from scratch, or onward from a trained one."""

from __future__ import annotations

import copy
import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.utils.validation import has_fit_parameter

from .inputs import Rows

FINE_TUNE_ITERATIONS = 5
FINE_TUNE_RATE = 0.3  # of the model's own


def can_fine_tune(estimator: Any) -> bool:
    """Whether `estimator` can start a fit from its own coefficients."""
    if type(estimator) is LogisticRegression:
        return bool(estimator.solver != "liblinear")
    return type(estimator) is MLPClassifier


def learn(estimator: Any, rows: Rows, seed: int, onward: bool) -> Any:
    """A fitted copy of `estimator`, which keeps what it knows only if `onward`."""
    if not onward:
        return _fit(clone(estimator), rows, seed)
    model = copy.deepcopy(estimator)
    limits: dict[str, Any] = {"warm_start": True, "max_iter": FINE_TUNE_ITERATIONS}
    if isinstance(model, MLPClassifier):
        # The stopping rule must not compare these rows with the best loss on the old ones.
        model.best_loss_ = np.inf
        rate = model.learning_rate_init * FINE_TUNE_RATE
        limits |= {"early_stopping": False, "learning_rate_init": rate}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # stopping short is the point
        warnings.filterwarnings("ignore", "Got `batch_size`")
        _fit(model.set_params(**limits), rows, seed)
    return model.set_params(**{name: getattr(estimator, name) for name in limits})


def _fit(model: Any, rows: Rows, seed: int) -> Any:
    if np.ptp(rows.weights) and has_fit_parameter(model, "sample_weight"):
        model.fit(rows.X, rows.y, sample_weight=rows.weights / rows.weights.mean())
    else:
        rows = rows.resampled(seed)
        model.fit(rows.X, rows.y)
    return model
