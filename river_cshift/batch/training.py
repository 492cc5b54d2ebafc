"""Fitting a scikit-learn classifier under a fairness adjustment (sections 5.4 and 5.5)."""

from __future__ import annotations

import copy
import importlib.util
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline

from .._checks import check_choice
from ..data.counts import CRITERIA, UNKNOWN
from ..repair.reweighing import row_weights
from .inputs import Rows
from .learners import can_fine_tune, learn
from .reductions import Mixture, constrained

ADJUSTMENTS = ("reweighing", "reductions", "adversarial")
BINARY_ONLY = ("reductions", "adversarial")
UPDATES = ("retrain", "fine_tune")


@dataclass(frozen=True)
class Trainer:
    """Makes fitted models of one kind. It changes neither `estimator` nor a model it is given."""

    estimator: Any
    adjustment: str | None
    criterion: str
    update: str
    pos_val: Any
    seed: int

    def __post_init__(self) -> None:
        if self.adjustment is not None:
            check_choice("adjustment", self.adjustment, ADJUSTMENTS)
        check_choice("criterion", self.criterion, CRITERIA)
        check_choice("update", self.update, UPDATES)
        final = self.estimator
        while type(final) is Pipeline:
            final = final[-1]
        if isinstance(final, type) or not (hasattr(final, "get_params") and is_classifier(final)):
            raise TypeError(f"estimator must be a scikit-learn classifier, got {final!r}")
        if self.update == "fine_tune" and not can_fine_tune(final):
            raise ValueError(
                "update='fine_tune' needs an MLPClassifier, or a LogisticRegression whose solver "
                f"is not liblinear; got {final!r}. Use update='retrain'."
            )
        if self.adjustment != "adversarial":
            return
        if not isinstance(final, LogisticRegression | MLPClassifier):
            raise ValueError(
                "adjustment='adversarial' needs a LogisticRegression or an MLPClassifier; "
                f"got {final!r}. Reweighing and reductions take any classifier."
            )
        check_choice("criterion", self.criterion, ("demographic_parity", "equalized_odds"))
        if importlib.util.find_spec("torch") is None:
            raise ImportError(
                "adjustment='adversarial' needs PyTorch: pip install 'river-cshift[adversarial]'"
            )

    def fit(self, rows: Rows) -> Any:
        """A model trained from scratch."""
        n_classes = len(np.unique(rows.y))
        if n_classes < 2:
            raise ValueError("y holds only one class; at least two are needed")
        if n_classes > 2 and self.adjustment in BINARY_ONLY:
            raise ValueError(
                f"Only binary classification is supported with adjustment={self.adjustment!r}; "
                f"y has {n_classes} classes. Use adjustment='reweighing'."
            )
        model = clone(self.estimator)
        unset = [name for name, value in model.get_params().items() if value is None]
        seeds = {name: self.seed for name in unset if name.split("__")[-1] == "random_state"}
        return self._train(model.set_params(**seeds), rows, onward=False)

    def fine_tune(self, model: Any, rows: Rows) -> Any:
        """A copy of `model` after a few small steps on `rows`, which hold every class."""
        return self._train(model, rows, onward=True)

    def _train(self, model: Any, rows: Rows, onward: bool) -> Any:
        if type(model) is Pipeline:
            # Only the last step is adjusted. Fine-tuning leaves the scaling as it is, since the
            # coefficients mean nothing without it.
            *head, (name, final) = model.steps
            if head:
                front = model[:-1]
                X = front.transform(rows.X) if onward else front.fit_transform(rows.X, rows.y)
                head, rows = front.steps, replace(rows, X=X)
            model = copy.copy(model)
            model.steps = [*head, (name, self._train(final, rows, onward))]
            return model

        if isinstance(model, Mixture):
            model = model.leader_
        if self.adjustment is None or len(np.setdiff1d(rows.groups, UNKNOWN)) < 2:
            return learn(model, rows, self.seed, onward)
        if self.adjustment == "reductions":
            drawn = rows.groups[rows.draw(self.seed)]
            if len(np.unique(drawn[constrained(drawn)])) > 1:
                return Mixture(self.criterion, self.pos_val, self.seed).fit(model, rows, onward)
        if self.adjustment == "adversarial":
            from .adversarial import debias

            start = model if onward else learn(model, rows, self.seed, onward)
            return debias(start, rows, self.criterion, self.seed, onward)
        # Reweighing, which also stands in for reductions while the groups are too small.
        labels = np.unique(rows.y, return_inverse=True)[1]
        weights = row_weights(rows.groups, labels, rows.weights)
        return learn(model, replace(rows, weights=weights), self.seed, onward)
