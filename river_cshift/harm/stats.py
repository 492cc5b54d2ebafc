"""The tests behind an alarm. Each returns evidence in nats: minus the log of a p-value.

They read `sums`: for each group, the totals that `tally` gives.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from .._kernel import kernel
from ..rows.chunk import GROUP, WEIGHT
from ..rows.counts import Array, divide

TOTAL, HITS, SQUARES, EXPECTED = range(4)

MIN_LOCAL_EFFECT = 0.05  # a smaller change in one region is not called harm
MIN_UNEXPLAINED = 0.6  # of a local change, the share that a new mix of rows must not explain
_LENIENCE = 4.0  # nats; the exact test pays for the search, so the check beside it pays less
MIN_PAST = 10  # a region with fewer reference rows is new ground


@kernel
def tally(
    marks: Array, outcome: Array, expected: Array, inside: Array, lengths: Array, n_groups: int
) -> Array:
    """Sums by group over the rows `inside` a region, among the last rows, for each length."""
    sums = np.zeros((len(lengths), n_groups, 4))
    n, done = len(outcome), 0
    for k in range(len(lengths)):
        if k:
            for g in range(n_groups):
                for cell in range(4):
                    sums[k, g, cell] = sums[k - 1, g, cell]
        upto = min(lengths[k], n)
        for i in range(n - upto, n - done):
            if inside[i]:
                g, w = int(marks[i, GROUP]), marks[i, WEIGHT]
                sums[k, g, TOTAL] += w
                sums[k, g, HITS] += w * outcome[i]
                sums[k, g, SQUARES] += w * w
                sums[k, g, EXPECTED] += w * expected[i]
        done = upto
    return sums


@kernel
def fisher(hits: float, n: float, past_hits: float, past_n: float) -> float:
    """Fisher's exact test that the rate has risen. Counts may be fractional."""
    if n <= 0 or past_n <= 0 or hits * past_n <= past_hits * n:
        return 0.0
    misses, past_misses = max(n - hits, 0.0), max(past_n - past_hits, 0.0)
    nats = math.lgamma(n + past_n + 1)
    for count in (hits, misses, past_hits, past_misses):
        nats += math.lgamma(count + 1)
    for margin in (n, past_n, hits + past_hits, misses + past_misses):
        nats -= math.lgamma(margin + 1)
    term = tail = 1.0
    while misses > 0 and past_hits > 0 and term > 1e-9 * tail:
        hits, past_misses = hits + 1, past_misses + 1
        term *= misses * past_hits / (hits * past_misses)
        misses, past_hits = misses - 1, past_hits - 1
        tail += term
    return max(nats - math.log(tail), 0.0)


@kernel
def pooled(sums: Array, group: int, others: bool) -> tuple[float, float, float]:
    """The effective rows, rate and expected rate of a group, of the other known ones, or of all."""
    total = hits = squares = expected = 0.0
    for g in range(len(sums)):
        if group < 0 or (g > 0 and g != group if others else g == group):
            total += sums[g, TOTAL]
            hits += sums[g, HITS]
            squares += sums[g, SQUARES]
            expected += sums[g, EXPECTED]
    if total <= 0:
        return 0.0, 0.0, 0.0
    return total * total / squares, hits / total, expected / total


@kernel
def _variance(n: float, rate: float) -> float:
    smoothed = (n * rate + 2) / (n + 4)
    return smoothed * (1 - smoothed) / (n + 1)


@kernel
def level(sums: Array, group: int, contrast: bool) -> tuple[float, float]:
    """The error rate or, as a `contrast`, the size of a group's lead; and its variance."""
    n, rate, _ = pooled(sums, group, False)
    if not contrast:
        return rate, _variance(n, rate)
    rest_n, rest_rate, _ = pooled(sums, group, True)
    return abs(rate - rest_rate), _variance(n, rate) + _variance(rest_n, rest_rate)


@kernel
def _more_errors(past: Array, now: Array, group: int, local: bool) -> float:
    past_n, past_rate, past_expected = pooled(past, group, False)
    n, rate, expected = pooled(now, group, False)
    rise = rate - past_rate
    if local and rise - (expected - past_expected) < max(MIN_UNEXPLAINED * rise, MIN_LOCAL_EFFECT):
        return 0.0
    return fisher(n * rate, n, past_n * past_rate, past_n)


@kernel
def _wider_gap(past: Array, now: Array, group: int, local: bool) -> float:
    n0, rate0, expected0 = pooled(past, group, False)
    m0, rest0, rest_expected0 = pooled(past, group, True)
    n1, rate1, expected1 = pooled(now, group, False)
    m1, rest1, rest_expected1 = pooled(now, group, True)
    if min(n0, m0, n1, m1) < 1:
        return 0.0
    explained = (expected1 - rest_expected1) - (expected0 - rest_expected0)
    if rate1 < rest1:
        rate0, rest0, rate1, rest1 = 1 - rate0, 1 - rest0, 1 - rate1, 1 - rest1
        explained = -explained
    change = (rate1 - rest1) - (rate0 - rest0)
    if rate1 - rest1 <= abs(rate0 - rest0):
        return 0.0
    if local and change - explained < max(MIN_UNEXPLAINED * change, MIN_LOCAL_EFFECT):
        return 0.0
    # Exact: the group's rate rose or the others' fell, joined by Fisher's method.
    both = fisher(n1 * rate1, n1, n0 * rate0, n0)
    both += fisher(m1 * (1 - rest1), m1, m0 * (1 - rest0), m0)
    # Approximate, and only ever lowers the evidence: the gap moved, not both rates alike.
    z = change / math.sqrt(level(past, group, True)[1] + level(now, group, True)[1])
    widened = -math.log(max(math.erfc(z / math.sqrt(2)) / 2, 1e-300))
    return min(both - math.log1p(both), widened + _LENIENCE * local)


@kernel
def strongest(
    past: Array, windows: Array, groups: Array, contrast: bool, local: bool
) -> tuple[float, int, int]:
    """The most evidence over windows and groups (-1 is everyone), with its window and group."""
    best, best_window, best_group = 0.0, 0, groups[0]
    for k in range(len(windows)):
        for group in groups:
            if contrast:
                nats = _wider_gap(past, windows[k], group, local)
            else:
                nats = _more_errors(past, windows[k], group, local)
            if nats > best:
                best, best_window, best_group = nats, k, group
    return best, best_window, best_group


@kernel
def new_group(past: Array, windows: Array) -> tuple[float, int, int]:
    """Evidence that a group with hardly any past has grown, and stands apart as none did before."""
    best, best_window, best_group, widest = 0.0, 0, 1, 0.0
    for group in range(1, len(past)):
        if min(pooled(past, group, False)[0], pooled(past, group, True)[0]) >= 3 * MIN_PAST:
            widest = max(widest, level(past, group, True)[0])
    for group in range(1, len(past)):
        n0, m0 = pooled(past, group, False)[0], pooled(past, group, True)[0]
        for k in range(len(windows) if n0 < MIN_PAST else 0):
            n1, m1 = pooled(windows[k], group, False)[0], pooled(windows[k], group, True)[0]
            lead, variance = level(windows[k], group, True)
            z = max(lead - widest - MIN_LOCAL_EFFECT, 0.0) / math.sqrt(variance)
            nats = min(fisher(n1, n1 + m1, n0, n0 + m0), z * z / 2 + _LENIENCE * (z > 2))
            if nats > best and min(n1, m1) >= MIN_PAST:
                best, best_window, best_group = nats, k, group
    return best, best_window, best_group


def new_ground(past: Array, all_past: Array, alike: Array, now: Array, all_now: Array) -> float:
    """Evidence that a region with hardly any past has filled, and errs more than rows `alike`."""
    n0, total0, total1 = (pooled(sums, -1, False)[0] for sums in (past, all_past, all_now))
    (n1, rate, expected), (m, usual, _) = pooled(now, -1, False), pooled(alike, -1, False)
    if rate - max(usual, expected) < 2 * MIN_LOCAL_EFFECT:
        return 0.0
    return min(fisher(n1, total1, n0, total0), fisher(n1 * rate, n1, m * usual, m))


def effective(sums: Array) -> tuple[Array, Array]:
    """Each group's rate and effective number of rows."""
    total = sums[..., TOTAL]
    return divide(sums[..., HITS], total), np.nan_to_num(divide(total**2, sums[..., SQUARES]))


def interval(rate: Array, n: Array, tail: float) -> tuple[Array, Array]:
    """Clopper-Pearson limits, each wrong with a chance of at most `tail`."""
    hits = np.nan_to_num(rate) * n
    misses = n - hits
    low = special.betaincinv(np.maximum(hits, 1e-9), misses + 1, tail)
    high = 1 - special.betaincinv(np.maximum(misses, 1e-9), hits + 1, tail)
    return np.where(hits > 0, low, 0.0), np.where(misses > 0, high, 1.0)
