"""Tests on two rates. Each returns evidence in nats: minus the log of a p-value."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from .._kernel import kernel
from ..data.counts import Array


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


def normal_tail(z: Array) -> Array:
    """The evidence in a standard normal score."""
    return np.asarray(-special.log_ndtr(-z))


def variance(rate: Array, n: Array) -> Array:
    """The variance of a rate over `n` rows, with Agresti and Coull's two rows on each side."""
    smoothed = (n * rate + 2) / (n + 4)
    return np.asarray(smoothed * (1 - smoothed) / (n + 1))
