"""A fitted scikit-learn classifier behind river's interface. It is served and never refitted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from river import base

from ..data.counts import Array
from ..data.values import Row, plain


def is_fitted(estimator: Any) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return hasattr(estimator, "classes_")


class FittedClassifier(base.Classifier):
    """Gives an estimator its own columns, in its own order."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.classes = [plain(label) for label in estimator.classes_]
        names = getattr(estimator, "feature_names_in_", None)
        self.columns: list[Any] | None = None if names is None else list(names)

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

    def probabilities(self, X: Any) -> Array:
        """For each row of what `of_rows` or `of_frame` gave, the probability of each class."""
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(X), float)
        return np.equal.outer(np.array(self.decisions(X), object), self.classes).astype(float)

    def decisions(self, X: Any) -> list[Any]:
        return list(np.asarray(self.estimator.predict(X)).tolist())

    def of_rows(self, rows: Sequence[Row]) -> Any:
        """Rows as the estimator's input."""
        import pandas as pd

        return self.of_frame(nw.from_native(pd.DataFrame(list(rows), columns=self.columns)))

    def of_frame(self, frame: Any) -> Any:
        """A narwhals frame, without the features that the model may not see, as its input."""
        if self.columns is None:
            return frame.to_numpy()
        if lacking := [name for name in self.columns if name not in frame.columns]:
            raise ValueError(f"the fitted estimator needs the columns {lacking!r}")
        return frame[:, self.columns].to_pandas()
