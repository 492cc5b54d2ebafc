"""Counts over every recent window, in memory that grows with the logarithm of the rows."""

from __future__ import annotations

import math

import numpy as np

from ..data.counts import Array
from .measures import pad

_GROWTH = 0.6  # a bucket may hold this share of the rows after it, and of those before it


class Buckets:
    """An exponential histogram, as in ADWIN: older buckets hold more rows.

    The oldest stay small too, since the rows just before a change are worth as much to a test as
    those just after it. `earlier` rows, such as the reference's, count as before every bucket.
    """

    def __init__(self, earlier: float = math.inf) -> None:
        self.earlier = earlier
        self.counts: list[Array] = []
        self.starts: list[int] = []
        self.sizes: list[int] = []

    def add(self, counts: Array, start: int, size: int) -> None:
        """Add the tallies of `size` rows, of which the first has the position `start`."""
        self.counts = [counts, *(pad(older, counts.shape) for older in self.counts)]
        self.starts.insert(0, start)
        self.sizes.insert(0, size)
        k, newer, total = 1, size, self.earlier + sum(self.sizes)
        while k + 1 < len(self.sizes):
            merged = self.sizes[k] + self.sizes[k + 1]
            if merged <= _GROWTH * min(newer, total - newer - merged):
                self.counts[k] = self.counts[k] + self.counts.pop(k + 1)
                self.sizes[k] += self.sizes.pop(k + 1)
                self.starts[k] = min(self.starts[k], self.starts.pop(k + 1))
            newer += self.sizes[k]
            k += 1

    def windows(self) -> Array:
        """The counts of the newest bucket, of the newest two, and so on."""
        return np.cumsum(self.counts, axis=0)
