"""Harm against an absolute limit: a largest gap, or a smallest ratio, between groups' rates."""

from __future__ import annotations

import math

import numpy as np

from ..rows.counts import Array
from .inquiry import LENGTHS
from .stats import effective, interval
from .watch import Watch

_CLEARING = 6  # the window that must be back within the limit
_MIN_TO_CLEAR = 1_000
ROUNDING = 1e-12  # a rate exactly at a limit meets it, though 0.8 × 0.45 > 0.36 in floating point


class Limit:
    """Tests one rate against the limit, and remembers a breach so that it alarms once."""

    def __init__(self, max_gap: float | None, min_ratio: float | None) -> None:
        self.max_gap, self.min_ratio = max_gap, min_ratio
        self.breached_at = 0

    def newly_breached(
        self, watch: Watch, n_groups: int, alpha: float, row: int
    ) -> tuple[int, int] | None:
        """The worst-off group and the window's length, if a breach has just been shown."""
        if n_groups < 3:
            return None
        windows = watch.recent().sums(n_groups, LENGTHS)
        # A model that was over the limit from the start is shown up sooner with its reference.
        young = watch.n_seen < len(watch.reference)
        everything = windows[-1:] + young * watch.totals(n_groups)
        rates, n = effective(np.concatenate([windows, everything])[:, 1:])
        shown = np.flatnonzero(self.over(rates, rates))
        recently_within = _CLEARING not in shown and n[_CLEARING].sum() >= _MIN_TO_CLEAR
        if len(shown):
            low, high = interval(rates, n, alpha / (2 * rates.size))
            shown = np.flatnonzero(self.over(low, high))
        if not len(shown) and recently_within:
            self.breached_at = 0
        if self.breached_at or not len(shown):
            return None
        self.breached_at = row
        length = LENGTHS[min(shown[-1], len(LENGTHS) - 1)]
        return int(high[shown[-1]].argmin()) + 1, min(int(length), len(watch.window))

    def over(self, low: Array, high: Array) -> Array:
        top, bottom = np.fmax.reduce(low, axis=1), np.fmin.reduce(high, axis=1)
        gap = math.inf if self.max_gap is None else self.max_gap
        floor = np.maximum(top - gap, (self.min_ratio or 0) * top)
        return np.asarray(bottom < floor - ROUNDING)
