"""What the reference leads one to expect of each row: an additive logistic model over bins."""

from __future__ import annotations

import math

import numpy as np

from .._kernel import kernel
from ..rows.counts import Array
from ..rows.space import N_BINS

_SWEEPS = 5
_RIDGE = 3.0


@kernel
def fit_odds(bins: Array, part: Array, outcome: Array, weight: Array) -> Array:
    """Odds factors by feature, `part` (0 or 1) and bin. The last feature is the intercept."""
    n, d = bins.shape
    factors, odds = np.ones((d + 1, 2, N_BINS)), np.ones(n)
    slope, curve, step = np.empty((2, N_BINS)), np.empty((2, N_BINS)), np.empty((2, N_BINS))
    for turn in range(-3, _SWEEPS * (d + 1)):
        j = d if turn < 0 else turn % (d + 1)
        ridge = _RIDGE if j < d else 0.1
        slope.fill(0)
        curve.fill(0)
        for i in range(n):
            b, p = bins[i, j] if j < d else 0, odds[i] / (1 + odds[i])
            slope[part[i], b] += weight[i] * (outcome[i] - p)
            curve[part[i], b] += weight[i] * p * (1 - p)
        for s in range(2):
            for b in range(N_BINS):
                newton = (slope[s, b] - ridge * math.log(factors[j, s, b])) / (curve[s, b] + ridge)
                step[s, b] = math.exp(min(max(newton, -2.0), 2.0))
                factors[j, s, b] *= step[s, b]
        for i in range(n):
            odds[i] *= step[part[i], bins[i, j] if j < d else 0]
    return factors


@kernel
def expect(factors: Array, bins: Array, part: Array) -> Array:
    """The probability of the outcome in each row."""
    n, d = bins.shape
    chances = np.empty(n, np.float32)
    for i in range(n):
        odds = factors[d, part[i], 0]
        for j in range(d):
            odds *= factors[j, part[i], bins[i, j]]
        chances[i] = odds / (1 + odds)
    return chances
