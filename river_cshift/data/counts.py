"""The table of counts behind every rate in the package.

A table of counts is a float array whose last axis holds the cells below and whose last but one
holds the groups. Group 0 is the unknown group: it is counted, but never compared.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

Array = NDArray[Any]

# Every decision counts in REFUSED or SELECTED. A labelled one also adds its weight to one of TN,
# FP, FN and TP (the favourable label against the rest) and to RIGHT or WRONG (over all classes).
# LABELS and SQUARES hold the number of labels and the sum of their squared weights.
REFUSED, SELECTED, TN, FP, FN, TP, RIGHT, WRONG, LABELS, SQUARES = range(10)
N_CELLS = 10
UNKNOWN = 0

_LIKE = 0.75  # kinds of decision whose shares with labels are this near need no matching
MIN_ROWS = 5  # a rate or a rule over fewer rows would give away a person
MIN_COMPARED = 30  # a smaller group is shown, but sets no gap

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


def divide(top: Array, bottom: Array) -> Array:
    """The quotient, or NaN where `bottom` is not positive."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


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
    labels, squares = counts[..., RIGHT] + counts[..., WRONG], counts[..., SQUARES]
    return np.asarray(total * (labels / np.where(squares > 0, squares, np.inf)))


def gap(counts: Array, criterion: str, min_rows: float = 0) -> Array:
    """The largest difference between known groups; NaN unless two of them can be compared."""
    gaps = []
    for name in CRITERIA[criterion]:
        rates = np.where(support(counts, name) >= min_rows, rate(counts, name), np.nan)[..., 1:]
        highest = np.fmax.reduce(rates, axis=-1, initial=-np.inf)
        lowest = np.fmin.reduce(rates, axis=-1, initial=np.inf)
        gaps.append(np.where(np.isfinite(rates).sum(axis=-1) > 1, highest - lowest, np.nan))
    return np.asarray(np.max(gaps, axis=0))


def interval(value: Array, n: Array, tail: float) -> tuple[Array, Array]:
    """Clopper-Pearson limits for a rate over `n` rows, each wrong with a chance of `tail`."""
    hits = np.nan_to_num(value) * n
    misses = n - hits
    low = special.betaincinv(np.maximum(hits, 1e-9), misses + 1, tail)
    high = 1 - special.betaincinv(np.maximum(misses, 1e-9), hits + 1, tail)
    return np.where(hits > 0, low, 0.0), np.where(misses > 0, high, 1.0)


def widen(counts: Array, n_groups: int) -> Array:
    """The same counts with room for groups that have appeared since."""
    missing = n_groups - counts.shape[-2]
    if missing <= 0:
        return counts
    return np.pad(counts, [(0, 0)] * (counts.ndim - 2) + [(0, missing), (0, 0)])


def like_for_like(before: Array, after: Array, totals: tuple[Array, Array] | None = None) -> Array:
    """The counts `before`, as if their labels had come for the same kinds of decision as `after`.

    Often only approved rows get labels, and their accuracy must not be set against that of all
    rows. `totals` are the two sides' cells over all rows, if they are not the sums over groups.
    """
    was, now = totals or (before.sum(axis=-2, keepdims=True), after.sum(axis=-2, keepdims=True))
    coverage = [divide(c[..., TN : FP + 1] + c[..., FN : TP + 1], c[..., :TN]) for c in (was, now)]
    ratio = divide(coverage[1], coverage[0])
    scale = divide(ratio, ratio.max(axis=-1, keepdims=True))
    unlike = scale <= _LIKE
    scale[~unlike] = 1
    refused, selected = scale[..., :1], scale[..., 1:]
    matched = before * np.ones_like(refused)
    if not unlike.any():
        return np.asarray(matched)
    matched[..., [TN, FN]] *= refused
    matched[..., [TP, FP]] *= selected
    outcomes = before[..., [RIGHT, WRONG]]
    matched[..., [RIGHT, WRONG]] = (outcomes - before[..., [TP, FP]]) * refused
    matched[..., [RIGHT, WRONG]] += matched[..., [TP, FP]]
    kept = matched[..., [RIGHT, WRONG]].sum(axis=-1) / np.maximum(outcomes.sum(axis=-1), 1e-12)
    matched[..., [LABELS, SQUARES]] *= kept[..., None]
    return np.asarray(matched)


def shown(counts: Array, totals: Array | None = None) -> Array:
    """Counts by group, less those of groups whose own rates are withheld, here or in `totals`.

    Sums are taken over these, so that a withheld rate does not follow by subtraction.
    """
    totals = counts if totals is None else totals
    sizes = np.stack([support(totals, "selection"), totals[..., LABELS]], axis=-1)
    kept = (sizes >= MIN_ROWS) | (sizes < MIN_ROWS).all(axis=-2, keepdims=True)
    return np.asarray(counts * kept[..., (np.arange(counts.shape[-1]) >= TN) * 1])


def known_rate(cells: Array, name: str) -> float | None:
    """The named rate of one row of cells, or None if too few rows stand behind it."""
    return float(rate(cells, name)) if support(cells, name) >= MIN_ROWS else None


def known_gap(counts: Array, criterion: str) -> float | None:
    """The gap of one table, or None unless two groups are large enough to compare."""
    value = float(gap(counts, criterion, MIN_COMPARED))
    return None if np.isnan(value) else value
