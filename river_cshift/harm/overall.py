"""Tests over all rows and whole groups: accuracy, each class, gaps and limits.

They read the decisions that were really served, and need no model of the rows.
"""

from __future__ import annotations

import dataclasses
import math
import statistics
from collections.abc import Iterator

import numpy as np

from ..data.batch import FAVOURABLE, Batch
from ..data.counts import CRITERIA, MIN_COMPARED, Array
from ..data.encoder import Encoded
from ..settings import Harm
from .buckets import Buckets
from .findings import Finding
from .measures import EVERYONE, Limit, Measure, matched, pad, tally
from .rhythm import Rhythm
from .stats import fisher, normal_tail, variance

# A change of mix moves these rates harmlessly, so each must fall below this share of what it was.
_COLLAPSE = {"recall": 0.65, "precision": 0.65, "selection": 0.3}
_COLLAPSED = 1.5  # standard errors by which a fall that is proven must also pass that share
_LOOK, _CLOSE_LOOK = 1_000, 250  # rows between two tests: as a rule, and while harm is suspected
_MIN_WIDENING = 0.02
_PLAUSIBLE = 3.0  # nats, which one test in twenty reaches by chance
_TWO_PASTS = math.log(1.7)  # each window has two tests, which agree in part
_WINDOWS = 12  # a look's windows overlap, and err as often as at most so many independent tests


class OverallTests:
    """Compares each recent window with the reference, and with all rows before the window."""

    def __init__(self, harm: Harm, reference: Batch[Encoded], n_classes: int, n_groups: int):
        self.harm, self.reference = harm, tally(reference, n_classes, n_groups)
        limited = harm.max_gap is not None or harm.min_ratio is not None
        self.limit = Limit(harm.max_gap, harm.min_ratio) if limited else None
        self._n_reference = len(reference)
        self.buckets, self.for_limit = Buckets(len(reference)), Buckets()
        self.for_limit.add(self.reference, 0, len(reference))
        self.rhythm = Rhythm(reference, n_classes, n_groups)
        self._untested = 0

    def restart(self, limit: bool) -> None:
        """Forget the rows so far, whose harm has gone: for the limit, or for the other tests."""
        if limit:
            self.for_limit = Buckets()
        else:
            self.buckets = Buckets(self._n_reference)

    def add(self, batch: Batch[Encoded], n_classes: int, n_groups: int) -> None:
        counts = tally(batch, n_classes, n_groups)
        start = statistics.median_low(batch.position[:20].tolist())
        for buckets in (self.buckets, self.for_limit) if self.limit else (self.buckets,):
            buckets.add(counts, start, len(batch))
        self._untested += len(batch)

    def is_due(self, last: bool, suspected: bool) -> bool:
        """Whether enough rows have come for a test. Any are, if they are the `last` for now."""
        needed = 1 if last else _CLOSE_LOOK if suspected else _LOOK
        return bool(self.buckets.counts) and self._untested >= needed

    def test(self) -> Iterator[Finding]:
        """The strongest evidence of harm in each measure."""
        windows, rates = self.buckets.windows(), CRITERIA[self.harm.criterion]
        n_classes, n_groups = windows.shape[2:4]
        measures = [Measure("accuracy")]
        if n_groups > 1:
            measures += [Measure(name, between_groups=True) for name in rates]
        if n_groups > 1 and n_classes > 2 and "selection" in rates:
            others = (k for k in range(n_classes) if k != FAVOURABLE)
            measures += [Measure("selection", between_groups=True, label=k) for k in others]
        measures += [Measure(name, label=k) for name in _COLLAPSE for k in range(n_classes)]
        pinned = np.broadcast_to(pad(self.reference, windows.shape), windows.shape)
        pasts = matched(np.array([pinned, pinned + windows[-1] - windows]), windows)
        sides, rows = np.concatenate([pasts, windows[None]]), np.cumsum(self.buckets.sizes)
        for measure in measures:
            evidence = _widening if measure.between_groups else _fall
            nats, harmful = evidence(measure, sides, self.rhythm.swings(measure, n_groups, rows))
            yield from self._strongest(measure, nats, harmful, self.buckets)
        if self.limit and n_groups > 2 and self.for_limit.counts:
            windows = self.for_limit.windows()
            for name in rates:
                measure = Measure(name, limit=self.limit)
                level, spread = measure.levels(windows)
                nats = normal_tail(level / np.sqrt(spread))
                compared = measure.rates(windows)[1] >= MIN_COMPARED
                compared[:, [0, EVERYONE]] = False
                yield from self._strongest(measure, nats, compared, self.for_limit)
        self._untested = 0

    def _strongest(
        self, measure: Measure, nats: Array, harmful: Array, buckets: Buckets
    ) -> Iterator[Finding]:
        """The best `harmful` window and group, charged for each that could have been picked."""
        if not (harmful & (nats > _PLAUSIBLE)).any():
            return
        n_groups = nats.shape[1] - 1
        nats[:, :EVERYONE] -= math.log(max(n_groups - 1, 1))
        # Long windows overlap from one look to the next, so they are fewer tests than looks.
        rows = np.maximum(np.cumsum(buckets.sizes) / 4, self._untested)
        nats += np.log(np.minimum(rows / self.harm.horizon, 1) / _WINDOWS)[:, None]
        window, group = np.unravel_index(np.where(harmful, nats, -np.inf).argmax(), nats.shape)
        best = float(nats[window, group])
        # The onset can lie anywhere in the bucket before the longest window that fits.
        longest = np.flatnonzero(nats[:, group] >= best - max(5, best / 3))[-1]
        earliest = min(longest + 1, len(nats) - 1)
        measure = dataclasses.replace(measure, group=EVERYONE if group == n_groups else int(group))
        since = buckets.starts[window], buckets.starts[earliest]
        after = np.sum(buckets.counts[: window + 1], axis=0)
        before = pad(self.reference, after.shape)
        yield Finding(measure, None, *since, best, before, after, before)


def _fall(measure: Measure, sides: Array, swing: Array) -> tuple[Array, Array]:
    """For each window and group, the nats of a fall and whether it is large enough to be harm.

    `sides` holds the tallies of the two pasts, and then those of the windows.
    """
    rates, sizes = measure.rates(sides)
    was, now, m, n = np.maximum(rates[:2] - swing, 0), rates[2], sizes[:2], sizes[2]
    harmful, nats = now < was[0], np.zeros(was.shape)
    if share := _COLLAPSE.get(measure.rate):
        if not (now < share * was[0])[:, EVERYONE].any():
            return nats[0], np.zeros_like(harmful)
        error = np.sqrt(share**2 * variance(was, m) + variance(now, n))
        harmful = (now < share * was[0]) & (now + _COLLAPSED * error < share * was).any(axis=0)
        harmful[:, :EVERYONE] = False
    if harmful.any():
        pooled = (was * m + now * n) / np.maximum(m + n, 1e-9)
        z = (was - now) / np.sqrt(variance(pooled, m) + variance(pooled, n))
        for at in map(tuple, np.argwhere((z > 2.5) & harmful.any(axis=0))):
            hits, size = n[at[1:]] * (1 - now[at[1:]]), n[at[1:]]
            nats[at] = fisher(hits, size, m[at] * (1 - was[at]), m[at])
    # The groups together are one test, and everyone is another.
    return nats.max(axis=0) - _TWO_PASTS - math.log(1 if share else 2), harmful


def _widening(measure: Measure, sides: Array, swing: Array) -> tuple[Array, Array]:
    """As `_fall`, for each group's distance from the others having grown."""
    gaps, spread, sizes = [], 0.0, []
    for others in (False, True):
        rates, rows = measure.rates(sides, others)
        was, now, m, n = rates[:2], rates[2], rows[:2], rows[2]
        pooled = (was * m + now * n) / np.maximum(m + n, 1e-9)
        gaps.append((was, now))
        sizes.append((m, n))
        spread = spread + variance(pooled, n) + variance(pooled, m) * (m >= MIN_COMPARED / 3)
    before, after = (rest - own for own, rest in zip(*gaps, strict=True))
    (m, n), (rest_m, rest_n) = sizes
    # A group with no past is held to the widest gap that there was, once it is shown to be new.
    is_new = m < MIN_COMPARED / 3
    widest = np.abs(before * (m >= MIN_COMPARED)).max(axis=-1, keepdims=True)
    before = np.where(is_new, np.sign(after) * (widest + _MIN_WIDENING), before)
    z = (np.sign(after) * (after - before) - swing) / np.sqrt(spread)
    wider = np.abs(after) > np.abs(before[0]) + _MIN_WIDENING
    wider[:, EVERYONE] = False
    nats = normal_tail(z) * (np.minimum(n, np.minimum(rest_m, rest_n)) >= MIN_COMPARED / 3)
    for at in map(tuple, np.argwhere(is_new & (nats > 1))):
        now, all_now = n[at[1:]], n[at[1:]] + rest_n[at[1:]]
        nats[at] = min(nats[at], fisher(now, all_now, m[at], m[at] + rest_m[at]))
    return nats.max(axis=0) - _TWO_PASTS - math.log(2), wider
