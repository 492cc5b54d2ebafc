"""From rows and frames to a fitted estimator's own columns, in its own order and types."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ..data.feature import as_number, is_blank
from ..data.frames import declared_categories
from ..data.values import Row, is_missing, plain
from .expected import Kind, column_count, column_kinds, column_names, spelt

_NUMBER = Kind(numeric=True)


class Inputs:
    """Makes an estimator's input: a pandas frame if it knows its columns' names, else an array.

    Attributes
    ----------
    names
        Its columns. One that was fitted without names takes those of the first row or frame.
    kinds
        The columns that it reads. The others are passed as missing.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator, self.names = estimator, column_names(estimator)
        self.kinds = column_kinds(estimator, self.names) if self.names else {}
        self._named, self._hints = self.names is not None, list[Any]()

    def adopt(self, keys: Collection[Any], ordered: bool = False) -> list[Any]:
        """The columns' names, which are `keys` if there are none yet.

        Keys that are positions say their own order, unless they are `ordered`, as a frame's are.
        """
        if self.names is not None:
            return self.names
        names, n = list(keys), column_count(self.estimator) or len(keys)
        positions = set(range(n))
        if not (ordered and len(names) == n) and positions & set(names):
            names = (
                sorted(positions) if set(names) <= positions or positions <= set(names) else names
            )
        if len(names) != n:
            raise ValueError(
                f"the estimator was fitted on {n} columns without names, so the first row or frame "
                f"must have just those, in order, but it is shown {len(names)}: {names[:20]!r}. "
                "Fit it on a data frame, or pass hide_sensitive=False if it reads the group."
            )
        self.names, self.kinds = names, column_kinds(self.estimator, names)
        return names

    def of_rows(self, rows: Sequence[Row]) -> Any:
        """A key that a row lacks is a missing value, and an extra one is passed over."""
        self.adopt(rows[0])
        keys = self.find(rows[0] if len(rows) == 1 else {key for row in rows for key in row})
        columns = {name: [row.get(key) for row in rows] for name, key in keys.items()}
        return self._assemble(columns, len(rows), [])

    def of_frame(self, frame: Any) -> Any:
        """From a narwhals frame, which must have every column that is read."""
        self.adopt(frame.columns, ordered=True)
        keys = self.find(frame.columns)
        if lacking := [name for name in self.kinds if name not in keys]:
            raise ValueError(f"the fitted estimator needs the columns {lacking!r}")
        declared = list(self.find(declared_categories(frame)))
        columns = {
            name: _values(frame.get_column(key), name in declared and self.kinds[name] == Kind())
            for name, key in keys.items()
        }
        return self._assemble(columns, len(frame), declared)

    def suspects(self, X: Any) -> str:
        """Which columns of an input have gaps or unexpected text, as part of a sentence."""
        import pandas as pd

        frame, gaps, texts = pd.DataFrame(X, columns=self.names), [], []
        for name, kind in self.kinds.items():
            gaps += [name] * bool(frame[name].isna().any())
            texts += [name] * (kind.numeric is None and str in map(type, frame[name]))
        found = {"missing values": gaps, "text": texts}
        parts = [f"{what} in {names!r}" for what, names in found.items() if names]
        return f", which has {' and '.join(parts)}" if parts else ""

    def find(self, keys: Collection[Any]) -> dict[Any, Any]:
        """The user's key for each column that is read and is among `keys`."""
        found = {name: name for name in self.kinds if name in keys}
        if len(found) < len(self.kinds):
            stored = {form: key for key in keys for form in (spelt(key), str(key))}
            found = {name: stored[name] for name in self.kinds if name in stored} | found
        return found

    def _take_hints(self, given: dict[Any, Any], declared: list[Any]) -> None:
        """Let categories that were taken for numbers settle what the estimator leaves open."""
        hints = [
            name
            for name, values in given.items()
            if self.kinds[name] == _NUMBER and (name in declared or _has_word(values))
        ]
        if hints:
            kinds = column_kinds(self.estimator, self.names or [], self._hints + hints)
            if kinds != self.kinds:
                self.kinds, self._hints = kinds, self._hints + hints

    def _assemble(self, given: dict[Any, Any], n_rows: int, declared: list[Any]) -> Any:
        import pandas as pd

        self._take_hints(given, declared)
        columns = {
            name: _typed(name, given.get(name, [None] * n_rows), self.kinds.get(name, Kind()))
            for name in self.names or ()
        }
        types = {column.dtype for column in columns.values()}
        if types == {np.dtype(float)}:  # one block is far quicker to build and to check
            block = np.array(list(columns.values())).T
            return pd.DataFrame(block, columns=self.names, copy=False) if self._named else block
        frame = pd.DataFrame(columns, copy=False)
        if self._named:
            return frame
        if any(kind.levels for kind in self.kinds.values()):
            return frame.set_axis(range(len(columns)), axis=1)
        return frame.to_numpy()


def _values(series: Any, keeps_categories: bool) -> Any:
    """A column as an array if it is plain numbers, and otherwise as the values that rows have.

    Where nothing is known of what the estimator expects, a category stays the user's own.
    """
    if keeps_categories:
        return series.to_pandas().array
    if series.dtype.is_numeric() and (array := series.to_numpy()).dtype.kind in "iuf":
        return array
    return series.to_list()


def _typed(name: Any, values: Any, kind: Kind) -> Any:
    """One column, in a type that does not depend on which library or which rows it came from."""
    import pandas as pd

    if isinstance(values, pd.Categorical):
        return values
    if not isinstance(values, np.ndarray) or kind.numeric is False:
        values = [None if is_missing(value) else plain(value) for value in values]
        if kind.numeric and str in map(type, values):
            if _has_word(values):
                raise ValueError(f"the fitted estimator needs numbers in {name!r}, but got a word")
            values = [as_number(value) if type(value) is str else value for value in values]
    if kind.levels is not None:
        code = {level: k for k, level in enumerate(kind.levels)}
        codes = [code.get(value, -1) for value in values]  # a new category counts as missing
        return pd.Categorical.from_codes(codes, pd.Index(kind.levels), validate=False)
    if isinstance(values, np.ndarray):
        return values
    types = set(map(type, values))
    if kind.numeric is False:
        objects = [kind.missing if value is None else value for value in values]
        return pd.Series(objects, dtype=object)
    if types <= {bool, int, float, type(None)}:
        return np.array(values, float if type(None) in types else None)
    return pd.Series([np.nan if value is None else value for value in values])


def _has_word(values: Any) -> bool:
    """Whether a column has text that is neither a number nor blank."""
    return type(values) is list and any(
        isinstance(v, str) and not is_blank(v) and np.isnan(as_number(v)) for v in values
    )
