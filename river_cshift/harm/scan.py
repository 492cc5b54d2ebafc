"""The search for the region in which residuals add up most.

Each row has a `gain` (what happened less what was expected) and its `variance`. A box is one
bit mask of allowed bins per feature. The search only proposes regions; it decides nothing.
"""

from __future__ import annotations

import math

import numpy as np

from .._kernel import inlined, kernel
from ..rows.counts import Array
from ..rows.space import MISSING, N_BINS

ANY = (1 << N_BINS) - 1
MAX_CONDITIONS = 3
CONDITION_COST = 6.0  # what one more condition must add to the score
_PROMISING = 12.0  # noise alone scores about this, so a lower score is not worth refining


@inlined
def strength(gain: float, variance: float) -> float:
    """A squared z-score, tempered as in Bernstein's bound so that a few rows cannot win."""
    return gain * gain / (variance + gain / 3 + 1) if gain > 0 else 0.0


def running_strength(gain: Array, variance: Array) -> Array:
    """The `strength` of the first row, of the first two, and so on."""
    return np.asarray(_strengths(gain.cumsum(0).ravel(), variance.cumsum(0).ravel())).reshape(
        gain.shape
    )


@kernel
def _strengths(gain: Array, variance: Array) -> Array:
    scores = np.empty(len(gain))
    for i in range(len(gain)):
        scores[i] = strength(gain[i], variance[i])
    return scores


@kernel
def _histogram(bins: Array, rows: Array, gain: Array, variance: Array, out: Array) -> None:
    out.fill(0)
    for i in rows:
        g, v = gain[i], variance[i]
        for j in range(bins.shape[1]):
            out[j, bins[i, j], 0] += g
            out[j, bins[i, j], 1] += v


@inlined
def _condition(
    sums: Array, j: int, n_bins: int, categorical: bool, sign: float
) -> tuple[float, int]:
    """The best run of a number's bins, or set of categories, with its score."""
    best, best_mask = strength(sign * sums[j, MISSING, 0], sums[j, MISSING, 1]), 1 << MISSING
    if not categorical:
        for low in range(n_bins):
            if sign * sums[j, low, 0] <= 0:
                continue
            gain = variance = 0.0
            for high in range(low, n_bins):
                gain += sign * sums[j, high, 0]
                variance += sums[j, high, 1]
                if gain > 0 and gain * gain > best * (variance + gain / 3 + 1):
                    best, best_mask = strength(gain, variance), (2 << high) - (1 << low)
        return best, best_mask
    mask, gain, variance, choices = 0, 0.0, 0.0, 0.0
    for size in range(n_bins - 1):
        pick, most = -1, 0.0
        for b in range(n_bins):
            lift = sign * sums[j, b, 0] / (sums[j, b, 1] + 1)
            if lift > most and not mask >> b & 1:
                pick, most = b, lift
        if pick < 0:
            break
        mask |= 1 << pick
        gain += sign * sums[j, pick, 0]
        variance += sums[j, pick, 1]
        choices += math.log((n_bins - size) / (size + 1)) if size else 0.0
        if strength(gain, variance) - choices > best:
            best, best_mask = strength(gain, variance) - choices, mask
    return best, best_mask


@kernel
def rows_in(bins: Array, masks: Array, rows: Array) -> Array:
    """The numbers of the rows inside a box, written into `rows`."""
    n = len(bins)
    for i in range(n):
        rows[i] = i
    for j in range(len(masks)):
        if masks[j] != ANY:
            kept, mask = 0, masks[j]
            for k in range(n):
                i = rows[k]
                rows[kept] = i
                kept += mask >> bins[i, j] & 1
            n = kept
    return rows[:n]


@kernel
def best_box(
    bins: Array,
    n_bins: Array,
    categorical: Array,
    gain: Array,
    variance: Array,
    both_signs: bool,
    beam: int,
) -> tuple[float, Array]:
    """Grow boxes from the `beam` best single conditions. Returns the best score and its masks."""
    d = bins.shape[1]
    rows = np.empty(len(bins), np.uint64)
    masks, best_masks, best, best_net = np.full(d, ANY), np.full(d, ANY), 0.0, 0.0
    sums = np.empty((d, N_BINS, 2), np.float32)
    _histogram(bins, rows_in(bins, masks, rows), gain, variance, sums)
    scores, starts = np.zeros(2 * d), np.zeros(2 * d, np.int64)
    for k in range(2 * d if both_signs else d):
        j = k % d
        scores[k], starts[k] = _condition(sums, j, n_bins[j], categorical[j], 1 - 2.0 * (k >= d))

    held = np.empty(MAX_CONDITIONS, np.int64)
    for _ in range(beam if d else 0):
        k = int(scores.argmax())
        score, sign = scores[k], 1 - 2.0 * (k >= d)
        if score <= 0:
            break
        masks.fill(ANY)
        masks[k % d], held[0], size, scores[k] = starts[k], k % d, 1, 0.0
        # Add a condition, choose each earlier one afresh, and repeat.
        redo = size
        while redo < size or size < MAX_CONDITIONS:
            adding = redo >= size
            old, old_mask = (0, ANY) if adding else (held[redo], masks[held[redo]])
            if not adding:
                masks[old] = ANY
            _histogram(bins, rows_in(bins, masks, rows), gain, variance, sums)
            pick, pick_mask, top = -1, ANY, score + (CONDITION_COST if adding else 0.0)
            for j in range(d):
                if masks[j] == ANY:
                    found, mask = _condition(sums, j, n_bins[j], categorical[j], sign)
                    if found > top:
                        pick, pick_mask, top = j, mask, found
            if adding and pick < 0:
                break
            if pick < 0:
                pick, pick_mask, top = old, old_mask, score
            masks[pick], held[redo], score = pick_mask, pick, top
            size, redo = (size + 1, 0) if adding else (size, redo + 1)
            if score < _PROMISING:
                break
        if score - CONDITION_COST * (size - 1) > best_net:
            best, best_net = score, score - CONDITION_COST * (size - 1)
            for j in range(d):
                best_masks[j] = masks[j]
    return best, best_masks


@kernel
def best_ball(
    rings: Array, n_rings: int, gain: Array, variance: Array, both_signs: bool
) -> tuple[float, int, int]:
    """The best ball's score, centre and outermost ring; `rings` has one column a centre."""
    best, best_centre, best_ring = 0.0, 0, 0
    gains = np.zeros((n_rings, rings.shape[1]), np.float32)
    variances = np.zeros((n_rings, rings.shape[1]), np.float32)
    for i in range(len(rings)):
        g, v = gain[i], variance[i]
        for ring in range(n_rings):
            for k in range(rings.shape[1]):
                inside = np.float32(rings[i, k] <= np.uint8(ring))
                gains[ring, k] += inside * g
                variances[ring, k] += inside * v
    for ring in range(n_rings):
        for k in range(rings.shape[1]):
            total = abs(gains[ring, k]) if both_signs else gains[ring, k]
            if strength(total, variances[ring, k]) > best:
                best, best_centre, best_ring = strength(total, variances[ring, k]), k, ring
    return best, best_centre, best_ring
