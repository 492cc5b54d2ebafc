"""The group counters behind every rate in the package.

A table of counts is a float array whose last axis holds the cells below and whose last but one
holds the groups. Group 0 is the unknown group: it is counted, but never compared.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Every decision counts in REFUSED or SELECTED. A labelled one also adds its weight to one of TN,
# FP, FN and TP (the favourable label against the rest) and to RIGHT or WRONG (over all classes).
# LABELS and SQUARES hold the number of labels and the sum of their squared weights.
REFUSED, SELECTED, TN, FP, FN, TP, RIGHT, WRONG, LABELS, SQUARES = range(10)
N_CELLS = 10
UNKNOWN = 0

# Each rate is the first cell's share of the two.
RATES = {
    "selection": (SELECTED, REFUSED),
    "accuracy": (RIGHT, WRONG),
    "true_positive": (TP, FN),
    "false_positive": (FP, TN),
    "precision": (TP, FP),
    "negative_predictive": (TN, FN),
}
CRITERIA = {
    "demographic_parity": ("selection",),
    "equal_opportunity": ("true_positive",),
    "equalized_odds": ("true_positive", "false_positive"),
}


def count_decisions(index: Array, size: int, selected: Array) -> Array:
    """Count decisions into `size` rows of cells; `index` gives each decision's row."""
    cells = np.bincount(index * N_CELLS + selected, minlength=size * N_CELLS)
    return cells.reshape(size, N_CELLS).astype(float)


def count_labels(
    index: Array, size: int, selected: Array, positive: Array, wrong: Array, weight: Array
) -> Array:
    """Count labelled decisions into `size` rows of cells."""
    first, length = index * N_CELLS, size * N_CELLS
    cells = np.zeros(length)
    cells += np.bincount(first + TN + 2 * positive + selected, weight, length)
    cells += np.bincount(first + RIGHT + wrong, weight, length)
    cells += np.bincount(first + LABELS, minlength=length)
    cells += np.bincount(first + SQUARES, weight * weight, length)
    return cells.reshape(size, N_CELLS)


def divide(top: Array, bottom: Array) -> Array:
    """The quotient, or NaN where `bottom` is not positive."""
    return np.divide(top, bottom, out=np.full(np.shape(bottom), np.nan), where=bottom > 0)


def rate(counts: Array, name: str) -> Array:
    """The named rate for each row of cells; NaN where nothing was counted."""
    hit, miss = RATES[name]
    return divide(counts[..., hit], counts[..., hit] + counts[..., miss])


def support(counts: Array, name: str) -> Array:
    """How many rows stand behind a rate: Kish's effective number, where labels are weighted."""
    hit, miss = RATES[name]
    total: Array = counts[..., hit] + counts[..., miss]
    if name == "selection":
        return total
    mean_weight = divide(counts[..., SQUARES], counts[..., RIGHT] + counts[..., WRONG])
    return np.nan_to_num(divide(total, mean_weight))


def gap(counts: Array, criterion: str, min_rows: float = 0) -> Array:
    """The largest difference between known groups; NaN unless two of them can be compared."""
    gaps = []
    for name in CRITERIA[criterion]:
        rates = np.where(support(counts, name) >= min_rows, rate(counts, name), np.nan)[..., 1:]
        highest = np.fmax.reduce(rates, axis=-1, initial=-np.inf)
        lowest = np.fmin.reduce(rates, axis=-1, initial=np.inf)
        gaps.append(np.where(np.isfinite(rates).sum(axis=-1) > 1, highest - lowest, np.nan))
    return np.asarray(np.max(gaps, axis=0))


def widen(counts: Array, n_groups: int) -> Array:
    """The same counts with room for groups that have appeared since."""
    missing = n_groups - counts.shape[-2]
    if missing <= 0:
        return counts
    return np.pad(counts, [(0, 0)] * (counts.ndim - 2) + [(0, missing), (0, 0)])
