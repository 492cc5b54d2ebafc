"""Mini-batches: the classifiers' methods on pandas data frames."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .rows.values import Row
from .wrapper import CShiftWrapper


class FrameWrapper(CShiftWrapper):
    """Feeds a frame's rows through the same steps as single rows, so the results are the same."""

    def predict_proba_many(self, X: Any, **kwargs: Any) -> Any:
        """`predict_proba_one` for each row of a pandas data frame, as a data frame."""
        import pandas as pd

        rows = [self.predict_proba_one(x, **kwargs) for x in _records(X)]
        return pd.DataFrame(rows, index=X.index).fillna(0.0)

    def predict_many(self, X: Any, **kwargs: Any) -> Any:
        """`predict_one` for each row of a pandas data frame, as a series."""
        import pandas as pd

        return pd.Series([self.predict_one(x, **kwargs) for x in _records(X)], index=X.index)

    def learn_many(self, X: Any, y: Any, w: Any = 1.0, **kwargs: Any) -> None:
        """`learn_one` for each row of a pandas data frame, with the same results.

        A bad value refuses the whole frame. Afterwards, `drift_detected` says whether any of the
        rows raised an alarm.
        """
        import pandas as pd

        rows, labels, intake = _records(X), pd.Series(y).tolist(), self._observer.intake
        weights = np.asarray(w, float) * np.ones(len(rows) if np.ndim(w) == 0 else 1)
        if not len(rows) == len(labels) == len(weights):
            raise ValueError(f"X has {len(rows)} rows, but y or w has another length")
        if not ((weights >= 0) & (weights < math.inf)).all():
            raise ValueError("w must hold finite numbers, 0 or more")
        read = [intake.read(x) for x in rows]
        intake.check([value for _, value, _ in read], labels)
        for (row, value, numeric), label in zip(read, labels, strict=True):
            if not numeric and self.hide_sensitive:
                self._repairer.vet(row, value, label, kwargs)
        self._drift_detected, errors = False, []
        for x, label, weight in zip(rows, labels, weights.tolist(), strict=True):
            self._label(x, label, weight, None, kwargs)
            try:
                self._settle()
            except Exception as error:  # the rows after it must not be lost
                errors.append(error)
        if errors:
            raise errors[0]


def _records(X: Any) -> list[Row]:
    names = list(X.columns)
    columns = [column.tolist() for _, column in X.items()]
    if len(set(names)) < len(names):
        raise ValueError("X has a column name more than once")
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)] or [{}] * len(
        X
    )
