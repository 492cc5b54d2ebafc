"""Hill climbing to the box in which gains add up most, net of what its conditions cost."""

from __future__ import annotations

import math

import numpy as np

from ..._kernel import kernel
from ...data.counts import Array
from ...data.feature import N_BINS

MAX_CONDITIONS = 3
UNUSED = -1

# Few labels leave many neighbouring cuts equally good, so an edge is charged for only so many.
_DISTINCT_CUTS = 15
_SWEEPS = 3


@kernel
def climb(
    bins: Array, gains: Array, n_ranges: Array, level_odds: Array, features: Array, allowed: Array
) -> int:
    """Improve a box in place, one condition at a time. Returns the best column of `gains`."""
    d, column = bins.shape[1], 0
    sums = np.empty((d, N_BINS, gains.shape[1]), np.float32)
    scores, scratch = np.empty((3, gains.shape[1])), np.empty(N_BINS, np.bool_)
    unchanged = 0
    for step in range(_SWEEPS * MAX_CONDITIONS):
        slot = step % MAX_CONDITIONS
        old = features[slot]
        features[slot] = UNUSED
        whole = _histogram(bins, gains, features, allowed, sums)
        best, column, pick, form = whole.max(), int(whole.argmax()), UNUSED, 0
        for j in range(d):
            if (features == j).any():
                continue
            _score_forms(sums[j], n_ranges[j], level_odds[j], scores)
            if scores.max() - math.log(2 * d) > best:
                best, pick = scores.max() - math.log(2 * d), j
                form, column = divmod(int(scores.argmax()), gains.shape[1])
        scratch[:] = True
        if pick != UNUSED:
            _choose(sums[pick, :, column], n_ranges[pick], level_odds[pick], form, scratch)
        if not scratch.any():  # no rows at all can score best, but that is no region
            pick = UNUSED
            scratch[:] = True
        unchanged = unchanged + 1 if pick == old and (scratch == allowed[slot]).all() else 0
        features[slot] = pick
        for b in range(N_BINS):
            allowed[slot, b] = scratch[b]
        if unchanged >= MAX_CONDITIONS:
            break
    return column


@kernel
def _histogram(bins: Array, gains: Array, features: Array, allowed: Array, sums: Array) -> Array:
    """Sum the gains of a box's rows by feature and bin, and return their total."""
    sums.fill(0)
    whole = np.zeros(gains.shape[1])
    for i in range(len(bins)):
        inside = True
        for slot in range(MAX_CONDITIONS):
            inside &= features[slot] == UNUSED or allowed[slot, bins[i, features[slot]]]
        if inside:
            for k in range(len(whole)):
                whole[k] += gains[i, k]
            for j in range(bins.shape[1]):
                b = bins[i, j]
                for k in range(len(whole)):
                    sums[j, b, k] += gains[i, k]
    return whole


@kernel
def _edge_cost(n_ranges: int) -> float:
    return math.log(min(max(n_ranges - 1, 1), _DISTINCT_CUTS))


@kernel
def _score_forms(sums: Array, n_ranges: int, level_odds: float, scores: Array) -> None:
    """The best score of a range of numbers, of a set of levels, and of all levels but a set."""
    edge, run = _edge_cost(n_ranges), np.zeros(sums.shape[1])
    scores[0], scores[1], scores[2] = -np.inf, -1.0, -np.inf if n_ranges else -1.0
    for b in range(n_ranges):
        closing = edge * (b < n_ranges - 1)
        for k in range(len(run)):  # Kadane's algorithm
            run[k] = max(run[k], -edge) + sums[b, k]
            scores[0, k] = max(scores[0, k], run[k] - closing)
    for b in range(n_ranges, N_BINS):
        for k in range(len(run)):
            scores[1, k] += max(sums[b, k] + level_odds, 0)
            scores[2, k] += max(sums[b, k], level_odds)


@kernel
def _choose(sums: Array, n_ranges: int, level_odds: float, form: int, allowed: Array) -> None:
    """Write the bins behind one of those scores."""
    edge, run, best, start, low, high = _edge_cost(n_ranges), 0.0, -np.inf, 0, 0, -1
    for b in range(0 if form else n_ranges):
        if run < -edge:
            run, start = -edge, b
        run += sums[b]
        if run - edge * (b < n_ranges - 1) > best:
            best, low, high = run - edge * (b < n_ranges - 1), start, b
    for b in range(N_BINS):
        if b < n_ranges or not form:
            allowed[b] = low <= b <= high
        else:
            allowed[b] = sums[b] > (-level_odds if form == 1 else level_odds)
