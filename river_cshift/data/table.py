"""Features as typed columns, still in the user's own values."""

from __future__ import annotations

import contextlib
import itertools
import operator
import struct
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .counts import Array
from .values import Row, is_missing

MAX_COLUMNS = 256  # regions use the most common features; a wrapped model still sees them all


@dataclass(frozen=True, slots=True)
class Coded:
    """A column as positions in a list of `levels`, with -1 for what is missing.

    It is `declared` if its type says that it holds categories, even where they are numbers.
    """

    codes: Array
    levels: list[Any]
    declared: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> Coded:
        return Coded(self.codes[rows], self.levels, self.declared)

    @classmethod
    def of(cls, values: Sequence[Any], strict: str | None = None) -> Coded:
        """Number the values in order of appearance.

        One that cannot be hashed is missing, unless the column is `strict`, by giving its name.
        """
        try:
            distinct = dict.fromkeys(values)
        except (TypeError, ValueError):
            if strict:
                raise TypeError(f"{strict} must hold hashable values, such as text") from None
            return cls.of([usable(value) for value in values])
        levels = [value for value in distinct if type(value) is str or not is_missing(value)]
        position = dict(zip(levels, itertools.count()))
        codes = np.fromiter(map(position.get, values, itertools.repeat(-1)), np.int32, len(values))
        return cls(codes, levels)

    def translate(self, meanings: Sequence[Any], missing: Any, dtype: Any) -> Array:
        """The column with each level replaced by its meaning."""
        return np.asarray(np.fromiter([*meanings, missing], dtype)[self.codes])

    def counts(self) -> Array:
        """How many rows have each level."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def tolist(self) -> list[Any]:
        return list(self.translate(self.levels, None, object))


Column = Array | Coded  # an array holds floats, with NaN for what is missing


def as_coded(column: Column) -> Coded:
    if isinstance(column, Coded):
        return column
    levels, codes = np.unique(column, return_inverse=True)
    known = levels[~np.isnan(levels)]
    return Coded(np.where(codes < len(known), codes, -1).astype(np.int32), known.tolist())


@dataclass(frozen=True, slots=True)
class Table:
    """Columns by name. It is `partial` if rows had more features than it has room for."""

    columns: dict[Hashable, Column]
    n_rows: int
    partial: bool = False

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, rows: slice | Array) -> Table:
        n_rows = len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Table(columns, n_rows, self.partial)

    @classmethod
    def from_rows(cls, rows: Sequence[Row], keep: Collection[Hashable] = ()) -> Table:
        """Turn cleaned rows into columns: those in `keep`, and the most common of the others."""
        names = list(rows[0]) if rows else []
        if 1 < len(names) <= MAX_COLUMNS and sum(map(len, rows)) == len(names) * len(rows):
            with contextlib.suppress(KeyError):
                flat = list(itertools.chain.from_iterable(map(operator.itemgetter(*names), rows)))
                columns = {name: _column(flat[j :: len(names)]) for j, name in enumerate(names)}
                return cls(columns, len(rows))
        keys = list(itertools.chain.from_iterable(rows))
        seen, keep = Counter(keys), set(keep)
        floor = len(rows) // 200 if len(seen) > MAX_COLUMNS else 0
        names = [name for name, n in seen.items() if n > floor or name in keep]
        names.sort(key=lambda name: (name not in keep, -seen[name], repr(name)))
        index = {name: j for j, name in enumerate(names[:MAX_COLUMNS])}
        column = np.array([*map(index.get, keys, itertools.repeat(-1))], int)
        values = _column(list(itertools.chain.from_iterable(map(dict.values, rows))))
        if isinstance(values, Coded):
            values = values.translate(values.levels, np.nan, object)
        # One spare row takes the values that no column wants.
        cells = np.full((len(index) + 1, len(rows)), np.nan, values.dtype)
        cells[column, np.repeat(np.arange(len(rows)), [*map(len, rows)])] = values
        typed = map(_column, cells.tolist()) if values.dtype == object else cells
        return cls(dict(zip(index, typed, strict=False)), len(rows), len(index) < len(seen))

    @classmethod
    def concat(cls, tables: Sequence[Table]) -> Table:
        columns: dict[Hashable, Column] = {}
        for name in dict.fromkeys(name for table in tables for name in table.columns):
            parts = [t.columns.get(name, np.full(len(t), np.nan)) for t in tables]
            if any(isinstance(part, Coded) for part in parts):
                columns[name] = _join(list(map(as_coded, parts)))
            else:
                columns[name] = np.concatenate(parts)  # type: ignore[arg-type]
        return cls(columns, sum(map(len, tables)), any(table.partial for table in tables))

    def select(self, names: Collection[Hashable]) -> Table:
        return Table({name: self.columns[name] for name in names}, self.n_rows, self.partial)

    def declare(self, names: Collection[Hashable]) -> Table:
        """The same table, with the named columns declared as categories."""
        columns = dict(self.columns)
        for name in columns.keys() & names:
            coded = as_coded(columns[name])
            levels = [int(v) if type(v) is float and v.is_integer() else v for v in coded.levels]
            columns[name] = Coded(coded.codes, levels, declared=True)
        return Table(columns, self.n_rows, self.partial)

    def rows(self) -> list[Row]:
        """The rows as dicts, without what is missing."""
        cells = zip(*(column.tolist() for column in self.columns.values()), strict=True)
        pairs = (zip(self.columns, row, strict=True) for row in cells)
        rows = [{name: v for name, v in row if v is not None and v == v} for row in pairs]
        return rows or [{} for _ in range(self.n_rows)]


def floats(values: Sequence[Any]) -> Array:
    """Numbers as an array. It is quicker than NumPy, and raises `struct.error` on "007"."""
    return np.frombuffer(bytearray(struct.pack(f"{len(values)}d", *values)))


def usable(value: Any) -> Any:
    """A value that can be a category, or else None."""
    try:
        hash(value)
    except (TypeError, ValueError):
        return None
    return None if is_missing(value) else value


def _column(values: Sequence[Any]) -> Column:
    try:
        return floats(values)
    except struct.error:
        return Coded.of(values)


def _join(parts: list[Coded]) -> Coded:
    """One column from several. Levels that no row has are dropped, so that they cannot pile up."""
    position: dict[Any, int] = {}
    codes = []
    for part in parts:
        moved = np.full(len(part.levels) + 1, -1, np.int32)
        used = np.flatnonzero(part.counts()).tolist()
        moved[used] = [position.setdefault(part.levels[k], len(position)) for k in used]
        codes.append(moved[part.codes])
    return Coded(np.concatenate(codes), list(position), any(part.declared for part in parts))
