"""Kamiran-Calders reweighing."""

from __future__ import annotations

import numpy as np

from ..rows.counts import UNKNOWN, Array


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


def row_weights(group: Array, label: Array) -> Array:
    """The weight of each row, from its group's and its label's number."""
    counts = np.zeros((group.max(initial=0) + 1, label.max(initial=0) + 1))
    np.add.at(counts, (group, label), 1)
    weights: Array = reweighing(counts)[group, label]
    return weights
