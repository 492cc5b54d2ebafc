"""Asking the wrapped model for its probabilities and its own decision."""

from __future__ import annotations

import inspect
import math
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from river import base, compose, preprocessing

from ..data.counts import Array
from ..data.values import Row
from .fitted import FittedClassifier

_COLUMNWISE = (
    compose.Select,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.StandardScaler,
)


def predict(model: Any, row: Row, kwargs: dict[str, Any]) -> dict[Any, float]:
    """A model's probabilities, or certainty in its decision if it has none."""
    try:
        return model.predict_proba_one(row, **kwargs) if kwargs else model.predict_proba_one(row)
    except NotImplementedError:
        label = model.predict_one(row, **kwargs)
        return {} if label is None else {label: 1.0}


def takes_frames(model: Any) -> bool:
    """Whether a river model's methods on frames can be trusted to do what those on rows do.

    A user's function need not, nor a class that overrides only its methods on rows.
    """
    *steps, final = model.steps.values() if isinstance(model, compose.Pipeline) else [model]
    known = all(isinstance(step, _COLUMNWISE) and _is_paired(step, "transform") for step in steps)
    return known and _is_paired(final, "predict_proba")


def _is_paired(step: Any, method: str) -> bool:
    """Whether the method on frames is defined no further up the classes than that on rows."""
    names = f"{method}_one", f"{method}_many"
    nearest = (vars(kind) for kind in type(step).__mro__ if vars(kind).keys() & names)
    return names[1] in next(nearest, ())


def predict_frame(model: Any, frame: Any, first: Row) -> tuple[list[Any], Array] | None:
    """A river model's labels and probabilities for a native frame, of which `first` is a row.

    None, unless it gives that row what it gives it alone. It does not in 32-bit floats.
    """
    columns = nw.from_native(model.predict_proba_many(frame)).iter_columns()
    by_name, alone = {str(c.name): c.to_numpy() for c in columns}, predict(model, first, {})
    if len(alone) != 2 or by_name.keys() != set(map(str, alone)):
        return None
    raw = np.column_stack([by_name[str(label)] for label in alone])
    agrees = np.abs(raw[0] - list(alone.values())).max() < 1e-12 and raw.dtype == float
    return (list(alone), raw) if agrees else None


def for_prediction(model: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Those of a label's keywords that the model's predictions take too."""
    if not kwargs:
        return kwargs
    parameters = inspect.signature(model.predict_proba_one).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return {name: value for name, value in kwargs.items() if takes_any or name in parameters}


class OperatingPoint:
    """The score from which the model's decision is favourable.

    A model with a rule of its own is asked for its decision. Its answers narrow down a threshold.
    A fitted estimator decides by its score alone, so once `trusted` it is asked only for the scores
    that they leave open. A river model's rule may read anything, and is always asked.

    Attributes
    ----------
    threshold
        The user's threshold on the probability, which overrides the model's rule.
    refused, approved
        The highest log-odds that the model has refused, and the lowest that it has approved.
    """

    def __init__(self, model: Any, threshold: float | None) -> None:
        final: Any = base.unwrap_estimator(model)
        rule = type(final).predict_one
        self.threshold = threshold
        self.has_own_rule = threshold is None and rule is not base.Classifier.predict_one
        self.by_score = isinstance(model, FittedClassifier)
        self.refused, self.approved, self.trusted = -math.inf, math.inf, False

    @property
    def log_odds(self) -> float:
        if self.threshold is not None:
            return math.log(self.threshold / (1 - self.threshold))
        if self.refused <= 0 <= self.approved:
            return 0.0
        known = [end for end in (self.refused, self.approved) if math.isfinite(end)]
        return sum(known) / len(known)

    def must_ask(self, log_odds: Any) -> Any:
        """Whether the model's own rule is needed, for a score or for an array of them."""
        unknown = not (self.trusted and self.by_score) or self.refused >= self.approved
        return ((self.refused < log_odds) & (log_odds < self.approved)) | unknown

    def observe(self, refused: float, approved: float) -> None:
        """Take in the highest refused and the lowest approved score of some recorded decisions."""
        self.refused, self.approved = max(self.refused, refused), min(self.approved, approved)
