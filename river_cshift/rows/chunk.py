"""A chunk of decisions and labels, as arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .counts import N_CELLS, Array, count_decisions, count_labels
from .table import Table

# The columns of a `marks` array. PREDICTED and LABEL are class numbers. A label that comes late is
# a row of its own, with its decision's POSITION and with SERVED 0. WEIGHT is the inverse of the
# chance that the label was asked for.
POSITION, GROUP, PREDICTED, LABEL, WEIGHT, SERVED = range(6)
N_MARKS = 6
FAVOURABLE, NO_LABEL = 1, -1


@dataclass(frozen=True)
class Chunk:
    table: Table
    marks: Array

    def __len__(self) -> int:
        return len(self.marks)

    def __getitem__(self, rows: slice | Array) -> Chunk:
        return Chunk(self.table[rows], self.marks[rows])

    @classmethod
    def concat(cls, chunks: Sequence[Chunk]) -> Chunk:
        return cls(Table.concat([c.table for c in chunks]), np.vstack([c.marks for c in chunks]))


def count(marks: Array, n_groups: int, index: Array | None = None, size: int = 1) -> Array:
    """Count rows by `index` and group, into an array of shape (size, groups, cells)."""
    cell = marks[:, GROUP].astype(np.int64)
    if index is not None:
        cell += index * n_groups
    predicted, label = marks[:, PREDICTED], marks[:, LABEL]
    selected = predicted == FAVOURABLE
    served, known = (
        slice(None) if m.all() else m for m in (marks[:, SERVED] > 0, label != NO_LABEL)
    )
    counts = count_decisions(cell[served], size * n_groups, selected[served])
    counts += count_labels(
        cell[known],
        size * n_groups,
        selected[known],
        (label == FAVOURABLE)[known],
        (label != predicted)[known],
        marks[:, WEIGHT][known],
    )
    return counts.reshape(size, n_groups, N_CELLS)


def rows_of(marks: Array, name: str) -> Array:
    """Which rows count towards the named rate."""
    if name == "selection":
        return np.asarray(marks[:, SERVED] > 0)
    label = marks[:, LABEL]
    if name == "accuracy":
        return np.asarray(label != NO_LABEL)
    positive = label == FAVOURABLE
    return np.asarray(positive if name == "true_positive" else (label != NO_LABEL) & ~positive)


def outcomes(marks: Array, name: str) -> Array:
    """What the named rate watches in each row: a mistake, or else a favourable decision."""
    if name == "accuracy":
        return np.asarray(marks[:, PREDICTED] != marks[:, LABEL])
    return np.asarray(marks[:, PREDICTED] == FAVOURABLE)
