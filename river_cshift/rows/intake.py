"""The door through which every row comes: check it, then number its group and labels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .chunk import FAVOURABLE, NO_LABEL
from .classes import Classes
from .counts import Array
from .groups import Groups, attribute_names, check_spelling, is_unknown
from .values import Row, clean

_SPELLING_ROWS = 10


class Intake:
    """`read` and `check` change nothing, so a row that is refused leaves no trace."""

    def __init__(self, sensitive: Any, pos_val: Any, binary: bool = False) -> None:
        self.names = attribute_names(sensitive)
        self.groups, self.classes, self.binary = Groups(sensitive), Classes(pos_val), binary
        self.n_rows = 0
        self._only = self.names[0] if len(self.names) == 1 else None

    def read(self, x: Row) -> tuple[Row, Any, bool]:
        """A clean copy of the other features, the group, and whether they are all numbers."""
        if type(x) is not dict and not isinstance(x, Mapping):
            raise TypeError(f"x must be a dict of features, got {type(x).__name__}")
        if self.n_rows < _SPELLING_ROWS:
            self.check_names(x)
        row = dict(x)
        if self._only is None:
            group = tuple([row.pop(name, None) for name in self.names])
        else:
            group = row.pop(self._only, None)
        row, numeric = clean(row)
        return row, group, numeric

    def check_names(self, features: Any) -> None:
        if len(self.groups) == 1:
            for name in self.names:
                if name not in features:
                    check_spelling(name, [f for f in features if f not in self.names])

    def doubts(self) -> list[str]:
        """Signs that an argument names something that the rows do not have."""
        doubts, labels = [], self.classes.labels
        if len(self.groups) == 1:
            doubts.append(
                f"no row has had a value for the sensitive attribute {self.groups.attribute!r}"
            )
        elif len(labels) > 1 and FAVOURABLE not in labels:
            known = ", ".join(map(repr, list(labels.values())[:5]))
            doubts.append(
                f"the favourable label (pos_val) {self.classes.favourable!r} is none of {known}"
            )
        return doubts

    def number(self, group: Any, y: Any, y_pred: Any) -> tuple[int, int, int]:
        """The numbers of a group, a label and a decision. Raises before registering any."""
        known = self.classes.numbers
        try:
            return self.groups.numbers[group], known[y], known[y_pred]
        except (KeyError, TypeError):
            self.check([group], [y, y_pred])
        return self.groups.add(group), self.classes.add(y), self.classes.add(y_pred)

    def check(self, groups: list[Any], labels: list[Any]) -> None:
        self.groups.check(*groups)
        grouped = len(self.groups) > 1 or not all(map(is_unknown, groups))
        self.classes.check(*labels, grouped=grouped, binary=self.binary)

    def number_many(self, X: Any, y: Any, y_pred: Any) -> tuple[Array, Array, Array]:
        """As `number`, for a data frame and two sequences as long."""
        import pandas as pd

        self.check_names(X.columns)
        group, groups = np.zeros(len(X), np.int64), list[Any]([()])
        for name in self.names:
            codes, values = pd.factorize(X[name] if name in X else np.full(len(X), np.nan))
            values = [*values.tolist(), None]
            group, pairs = pd.factorize(group * len(values) + codes % len(values))
            groups = [(*groups[p // len(values)], values[p % len(values)]) for p in pairs]
        groups = groups if self._only is None else [g[0] for g in groups]
        columns = [np.full(len(X), np.nan) if c is None else pd.Series(c) for c in (y, y_pred)]
        if any(len(column) != len(X) for column in columns):
            raise ValueError(f"X has {len(X)} rows, but y or y_pred has another length")
        # Row by row, so that classes are numbered as `number` would number them.
        codes, labels = pd.factorize(np.column_stack([c.astype(object) for c in columns]).ravel())
        self.check(groups, labels.tolist())
        classes = np.array([*map(self.classes.add, labels.tolist()), NO_LABEL])[codes]
        return np.array([*map(self.groups.add, groups)], int)[group], classes[::2], classes[1::2]
