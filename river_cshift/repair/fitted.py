"""A fitted scikit-learn classifier behind river's interface. It is served and never refitted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from river import base
from scipy.special import expit, softmax

from ..data.counts import Array
from ..data.identifiers import is_personal
from ..data.values import Row, plain
from .inputs import Inputs


def is_fitted(estimator: Any) -> bool:
    """Whether it is a fitted classifier. Raises for anything else that is fitted."""
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if hasattr(estimator, "classes_"):
        return True
    try:
        check_is_fitted(estimator)
    except (NotFittedError, AttributeError):  # the second, if it has no tags
        return False
    raise TypeError(f"the fitted {type(estimator).__name__} has no classes_, as a classifier has")


class FittedClassifier(base.Classifier):
    """Asks an estimator for its probabilities and decisions, on what its `inputs` make."""

    def __init__(self, estimator: Any) -> None:
        if any(np.ndim(label) for label in estimator.classes_):
            raise ValueError("the fitted estimator has several outputs, but only one can be served")
        self.estimator = estimator
        self.classes = [plain(label) for label in estimator.classes_]
        self.inputs = Inputs(estimator)
        self._has_probabilities = hasattr(estimator, "predict_proba")

    @property
    def _multiclass(self) -> bool:
        return True  # so that it is spoken to in its own labels

    def learn_one(self, x: Row, y: Any) -> None:
        pass

    def predict_proba_one(self, x: Row, **kwargs: Any) -> dict[Any, float]:
        return dict(
            zip(self.classes, self.probabilities(self.of_rows([x]))[0].tolist(), strict=True)
        )

    def predict_one(self, x: Row, **kwargs: Any) -> Any:
        return self.decisions(self.of_rows([x]))[0]

    def of_rows(self, rows: Sequence[Row]) -> Any:
        """Rows as the estimator's input."""
        return self.inputs.of_rows(rows)

    def probabilities(self, X: Any) -> Array:
        """For each row of an input, the probability of each class.

        Margins stand in where there are none, since corrections need the rows in order.
        """
        if self._has_probabilities:
            return np.asarray(self._ask(self.estimator.predict_proba, X), float)
        if hasattr(self.estimator, "decision_function"):
            margins = np.asarray(self._ask(self.estimator.decision_function, X), float)
            if margins.ndim == 1:
                return np.column_stack([expit(-margins), expit(margins)])
            if getattr(self.estimator, "decision_function_shape", None) != "ovo":
                return np.asarray(softmax(margins, axis=1))
        return np.equal.outer(np.array(self.decisions(X), object), self.classes).astype(float)

    def decisions(self, X: Any) -> list[Any]:
        return list(np.ravel(self._ask(self.estimator.predict, X)).tolist())

    def _ask(self, method: Callable[[Any], Any], X: Any) -> Any:
        try:
            return method(X)
        except (TypeError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            quotes_a_person = any(map(is_personal, [cause, *cause.split("'")]))
            said = "" if quotes_a_person else f": {cause}"
            raise ValueError(
                f"the fitted estimator refused its input{self.inputs.suspects(X)}{said}"
            ) from (None if quotes_a_person else error)
