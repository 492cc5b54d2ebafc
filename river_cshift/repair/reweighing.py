"""Kamiran-Calders reweighing."""

from __future__ import annotations

import numpy as np

from ..data.counts import UNKNOWN, Array

_HALF_LIFE = 5_000  # rows
_SMOOTHING, _CAP = 5.0, 5.0


def reweighing(counts: Array, smoothing: float = 0.0) -> Array:
    """The weight of each (group, label) cell that makes group and label independent.

    Row 0 is the unknown group, which keeps weight 1, as does an empty cell. `smoothing` pulls the
    weights of small cells towards 1.

    >>> reweighing(np.array([[0, 0], [3, 1], [1, 3], [2, 2]])).round(2)
    array([[1.  , 1.  ],
           [0.67, 2.  ],
           [2.  , 0.67],
           [1.  , 1.  ]])
    """
    known = np.array(counts, dtype=float)
    known[UNKNOWN] = 0
    expected = np.outer(known.sum(axis=1), known.sum(axis=0)) / (known.sum() or 1)
    return np.divide(
        expected + smoothing, known + smoothing, out=np.ones_like(known), where=known > 0
    )


def row_weights(group: Array, label: Array, given: Array | float = 1.0) -> Array:
    """The weight of each row, from its group's and its label's number and any `given` one."""
    counts = np.zeros((group.max(initial=0) + 1, label.max(initial=0) + 1))
    np.add.at(counts, (group, label), given)
    weights: Array = given * reweighing(counts)[group, label]
    return weights


class RunningWeights:
    """The weights of a stream, from counts that fade so as to follow it."""

    def __init__(self) -> None:
        self._counts: Array = np.zeros((1, 1))
        self._table: list[list[float]] = []

    def of(self, group: int, label: int) -> float:
        try:
            return self._table[group][label]
        except IndexError:
            return 1.0

    def of_many(self, group: Array, label: Array) -> Array:
        table = np.ones((group.max(initial=0) + 1, label.max(initial=0) + 1))
        known = np.array(self._table or [[1.0]])[: table.shape[0], : table.shape[1]]
        table[: known.shape[0], : known.shape[1]] = known
        return np.asarray(table[group, label])

    def update(self, group: Array, label: Array, weight: Array, n_rows: int) -> None:
        """Count labels that came over `n_rows` rows, each weighted for how it was chosen."""
        shape = np.maximum(self._counts.shape, (group.max(initial=0) + 1, label.max(initial=0) + 1))
        counts = np.bincount(group * shape[1] + label, weight, shape.prod()).reshape(shape) + 0.0
        old = self._counts
        counts[: old.shape[0], : old.shape[1]] += old * 0.5 ** (n_rows / _HALF_LIFE)
        self._counts = counts
        self._table = np.clip(reweighing(counts, _SMOOTHING), 1 / _CAP, _CAP).tolist()
