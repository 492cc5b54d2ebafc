"""Features as columns, still in the user's own values."""

from __future__ import annotations

import itertools
import operator
import struct
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .counts import Array
from .values import MAX_MAGNITUDE, Row, is_missing, out_of_range

MAX_COLUMNS = 256  # regions use the most common features; a wrapped model still sees them all


@dataclass(frozen=True)
class Table:
    """Columns of floats (NaN is missing) or of objects (None is missing)."""

    columns: dict[Hashable, Array]
    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, rows: slice | Array) -> Table:
        n_rows = len(np.empty(self.n_rows, bool)[rows])
        return Table({name: column[rows] for name, column in self.columns.items()}, n_rows)

    @classmethod
    def from_rows(cls, rows: Sequence[Row], keep: Collection[Hashable] = ()) -> Table:
        """Turn cleaned rows into columns: those in `keep`, and the most common of the others."""
        names = list(rows[0]) if rows else []
        if 1 < len(names) <= MAX_COLUMNS and sum(map(len, rows)) == len(names) * len(rows):
            try:
                flat = list(itertools.chain.from_iterable(map(operator.itemgetter(*names), rows)))
                columns = {name: _column(flat[j :: len(names)]) for j, name in enumerate(names)}
                return cls(columns, len(rows))
            except KeyError:
                pass
        keys = list(itertools.chain.from_iterable(rows))
        seen = Counter(keys)
        keep = set(keep)
        floor = len(rows) // 200 if len(seen) > MAX_COLUMNS else 0
        names = [name for name, n in seen.items() if n > floor or name in keep]
        names.sort(key=lambda name: (name not in keep, -seen[name], repr(name)))
        index = {name: j for j, name in enumerate(names[:MAX_COLUMNS])}
        column = np.array([*map(index.get, keys, itertools.repeat(-1))], int)
        values = _column(list(itertools.chain.from_iterable(map(dict.values, rows))))
        # One spare row takes the values that no column wants.
        cells = np.full((len(index) + 1, len(rows)), np.nan, values.dtype)
        cells[column, np.repeat(np.arange(len(rows)), [*map(len, rows)])] = values
        typed = map(_column, cells.tolist()) if values.dtype == object else cells
        return cls(dict(zip(index, typed, strict=False)), len(rows))

    @classmethod
    def from_frame(cls, frame: Any) -> Table:
        """Take the columns of a pandas data frame. Raises on an infinite value."""
        if not frame.columns.is_unique:
            twice = frame.columns[frame.columns.duplicated()][0]
            raise ValueError(f"column {twice!r} appears more than once")
        columns = {}
        for name, series in frame.items():
            if series.dtype.kind in "biuf":
                column = series.to_numpy(dtype=float, na_value=np.nan, copy=True)
            else:
                column = series.astype(object).to_numpy(dtype=object, na_value=None, copy=True)
            if (np.abs(as_numbers(column)) >= MAX_MAGNITUDE).any():
                raise out_of_range(name)
            columns[name] = column
        return cls(columns, len(frame))

    @classmethod
    def concat(cls, tables: Sequence[Table]) -> Table:
        if len(tables) == 1:
            return tables[0]
        columns = {}
        for name in dict.fromkeys(name for table in tables for name in table.columns):
            parts = [t.columns.get(name, np.full(len(t), np.nan)) for t in tables]
            if any(part.dtype == object for part in parts):
                parts = [as_objects(part) for part in parts]
            columns[name] = np.concatenate(parts)
        return cls(columns, sum(map(len, tables)))


def as_numbers(column: Array) -> Array:
    """A column as floats, in which anything but a number is missing."""
    if column.dtype != object:
        return column
    if set(map(type, column)) <= {str, type(None)}:
        return np.full(len(column), np.nan)
    return np.array([number(value) for value in column])


def as_objects(column: Array) -> Array:
    """A column as objects, with None for what is missing."""
    return column if column.dtype == object else np.where(np.isnan(column), None, column)  # type: ignore[call-overload]


def number(value: Any) -> float:
    """A value as a float; NaN if it is not a number."""
    try:
        return float(struct.unpack("d", struct.pack("d", value))[0])
    except struct.error:
        return np.nan


def floats(values: Sequence[Any]) -> Array:
    """Numbers as a read-only array. Quicker than NumPy, and it does not read "007" as a number."""
    return np.frombuffer(struct.pack(f"{len(values)}d", *values))


def _column(values: Sequence[Any]) -> Array:
    try:
        return floats(values)
    except struct.error:
        pass
    return np.fromiter((v if type(v) is str else usable(v) for v in values), object, len(values))


def usable(value: Any) -> Any:
    """A value that can be a category, or else None."""
    try:
        hash(value)
    except (TypeError, ValueError):
        return None
    return None if is_missing(value) else value
