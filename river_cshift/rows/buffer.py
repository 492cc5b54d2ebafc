"""Rows that wait for their chunk to close."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from typing import Any

from .chunk import N_MARKS, Chunk
from .groups import group_of
from .table import Table, floats
from .values import Row, clean


class View:
    """The features that regions are made of: all but the sensitive ones, or the user's choice."""

    def __init__(self, features: Any, sensitive: tuple[Hashable, ...]) -> None:
        self.sensitive = sensitive
        self.names = tuple(features) if isinstance(features, list | tuple) else None
        self.transformer = None if self.names else features
        self.plain = features is None

    def __call__(self, row: Row, group: Any) -> Row:
        """The view of a row that `Intake.read` gave."""
        if self.transformer is not None:
            return clean(dict(self.transformer.transform_one(row)))[0]
        if self.names is None:
            return row
        parts = group if len(self.sensitive) > 1 else (group,)
        full = clean(dict(zip(self.sensitive, parts, strict=True)))[0] | row
        return {name: full[name] for name in self.names if name in full}

    def of(self, x: Row) -> Row:
        """The view of a row as the user has it."""
        row = {name: value for name, value in x.items() if name not in self.sensitive}
        return self(clean(row)[0], group_of(x, self.sensitive))


class Buffer:
    """Single rows and ready-made parts, in order of arrival."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.marks: list[float] = []
        self._parts: list[Chunk] = []

    def __bool__(self) -> bool:
        return bool(self.rows or self._parts)

    def add_part(self, part: Chunk, keep: Collection[Hashable]) -> None:
        self._pack(keep)
        self._parts.append(part)

    def take(self, keep: Collection[Hashable]) -> Chunk:
        """Everything so far as one chunk, with at least the columns in `keep`."""
        self._pack(keep)
        parts, self._parts = self._parts, []
        return parts[0] if len(parts) == 1 else Chunk.concat(parts)

    def _pack(self, keep: Collection[Hashable]) -> None:
        if self.rows:
            marks = floats(self.marks).copy().reshape(-1, N_MARKS)
            self._parts.append(Chunk(Table.from_rows(self.rows, keep), marks))
            self.rows, self.marks = [], []
