"""Tests over all rows and whole groups: accuracy, each class, gaps and limits.

They read the decisions that were really served, and need no model of the rows.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from ..data.batch import FAVOURABLE, Batch
from ..data.counts import CRITERIA, MIN_COMPARED, Array
from ..data.encoder import Encoded
from ..settings import Harm
from .buckets import Buckets
from .findings import Finding
from .measures import EVERYONE, Limit, Measure, matched, pad, tally
from .stats import fisher, normal_tail, variance

# A change of mix moves these rates harmlessly, so each must fall below this share of what it was.
_COLLAPSE = {"recall": 0.65, "precision": 0.65, "selection": 0.3}
_LOOK, _CLASS_LOOK = 250, 1_000  # rows between two tests
_MIN_WIDENING = 0.02
_BLOCK = 250  # rows: the shortest rhythm that is looked for in the reference
_RHYTHM = 4.0  # standard errors that chance does not reach in a reference
_WINDOWS = 40  # about as many tests are made at a look, for each rate and group


class OverallTests:
    """Compares each recent window with the reference, and with all rows before the window."""

    def __init__(self, harm: Harm, reference: Batch[Encoded], n_classes: int, n_groups: int):
        self.harm, self.reference = harm, tally(reference, n_classes, n_groups)
        limited = harm.max_gap is not None or harm.min_ratio is not None
        self.limit = Limit(harm.max_gap, harm.min_ratio) if limited else None
        self.buckets, self.for_limit = Buckets(), Buckets()
        self.for_limit.add(self.reference, 0, len(reference))
        self._blocks = _blocks(reference, n_classes, n_groups)
        self._swings: dict[Measure, Array] = {}
        self._untested = self._classes_untested = 0

    def restart(self, limit: bool) -> None:
        """Forget the rows so far, whose harm has gone: for the limit, or for the other tests."""
        if limit:
            self.for_limit = Buckets()
        else:
            self.buckets = Buckets()

    def add(self, batch: Batch[Encoded], n_classes: int, n_groups: int) -> None:
        counts, start = tally(batch, n_classes, n_groups), int(np.median(batch.position[:20]))
        for buckets in (self.buckets, self.for_limit) if self.limit else (self.buckets,):
            buckets.add(counts, start, len(batch))
        self._untested += len(batch)
        self._classes_untested += len(batch)

    def test(self, force: bool) -> Iterator[Finding]:
        """The strongest evidence of harm in each measure that is due."""
        if not self.buckets.counts or self._untested < (1 if force else _LOOK):
            return
        windows, rates = self.buckets.windows(), CRITERIA[self.harm.criterion]
        n_classes, n_groups = windows.shape[2:4]
        measures = [Measure("accuracy")]
        if n_groups > 1:
            measures += [Measure(name, between_groups=True) for name in rates]
        if force or self._classes_untested >= _CLASS_LOOK:
            self._classes_untested = 0
            measures += [Measure(name, label=k) for name in _COLLAPSE for k in range(n_classes)]
            if n_groups > 1 and n_classes > 2 and "selection" in rates:
                others = (k for k in range(n_classes) if k != FAVOURABLE)
                measures += [Measure("selection", between_groups=True, label=k) for k in others]
        pinned = np.broadcast_to(pad(self.reference, windows.shape), windows.shape)
        pasts = matched(np.array([pinned, pinned + windows[-1] - windows]), windows)
        for measure in measures:
            yield self._strongest(measure, self._evidence(measure, pasts, windows), self.buckets)
        if self.limit and n_groups > 2 and self.for_limit.counts:
            windows = self.for_limit.windows()
            for name in rates:
                measure = Measure(name, limit=self.limit)
                level, spread = measure.levels(windows)
                nats = normal_tail(level / np.sqrt(spread))
                nats[measure.rates(windows)[1] < MIN_COMPARED] = nats[:, [0, EVERYONE]] = 0
                yield self._strongest(measure, nats, self.for_limit)
        self._untested = 0

    def swing(self, measure: Measure) -> float:
        """How much worse than usual a stretch of the reference was, where chance cannot explain it.

        Accuracy that is lower every night is no change. With independent rows this is 0.
        """
        key = dataclasses.replace(measure, group=EVERYONE)
        if key not in self._swings and measure.label < self.reference.shape[1]:
            (level, spread), usual = key.levels(self._blocks), key.levels(self.reference)[0]
            shown = (level - usual) * (level - usual > _RHYTHM * np.sqrt(spread))
            self._swings[key] = shown.max(axis=0, initial=0)
        swings = self._swings.get(key, np.zeros(1))
        own = swings[measure.group] if measure.group < len(swings) - 1 else 0
        return float(max(own, swings[EVERYONE]))

    def _evidence(self, measure: Measure, pasts: Array, windows: Array) -> Array:
        """Nats for each window and group, against the better of the two pasts."""
        (was, m), (now, n) = measure.rates(pasts), measure.rates(windows)
        groups = range(now.shape[-1] - 1)
        swing = np.array([self.swing(dataclasses.replace(measure, group=g)) for g in (*groups, -1)])
        if measure.between_groups:
            return _widening(measure, pasts, windows, swing)
        allowed = np.maximum(was * _COLLAPSE.get(measure.rate, 1) - swing, 0)
        pooled = (allowed * m + now * n) / np.maximum(m + n, 1e-9)
        z = (allowed - now) / np.sqrt(variance(pooled, m) + variance(pooled, n))
        z *= (now < allowed[0]) & (m > 0) & (n > 0)
        if measure.rate != "accuracy":
            z[..., :EVERYONE] = 0
        nats = np.zeros(z.shape)
        for at in map(tuple, np.argwhere(z > 2.5)):
            hits, size = n[at[1:]] * (1 - now[at[1:]]), n[at[1:]]
            nats[at] = fisher(hits, size, m[at] * (1 - allowed[at]), m[at])
        return np.asarray(nats.max(axis=0))

    def _strongest(self, measure: Measure, nats: Array, buckets: Buckets) -> Finding:
        """The best window and group, charged for every one that could have been picked."""
        n_groups = nats.shape[1] - 1
        nats[:, :EVERYONE] -= math.log(max(n_groups - 1, 1))
        # Long windows overlap from one look to the next, so they are fewer tests than looks.
        rows = np.maximum(np.cumsum(buckets.sizes) / 4, self._untested)
        nats += np.log(np.minimum(rows / self.harm.horizon, 1) / _WINDOWS)[:, None]
        window, group = np.unravel_index(nats.argmax(), nats.shape)
        best = float(nats[window, group])
        earliest = np.flatnonzero(nats[:, group] >= best - max(5, best / 3))[-1]
        measure = dataclasses.replace(measure, group=EVERYONE if group == n_groups else int(group))
        since = buckets.starts[window], buckets.starts[earliest]
        after = np.sum(buckets.counts[: window + 1], axis=0)
        before = pad(self.reference, after.shape)
        return Finding(measure, None, *since, best, before, after, before)


def _widening(measure: Measure, pasts: Array, windows: Array, swing: Array) -> Array:
    """Nats for each group's distance from the others having grown."""
    gaps, spread, sizes = [], 0.0, []
    for others in (False, True):
        (was, m), (now, n) = measure.rates(pasts, others), measure.rates(windows, others)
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
    nats = normal_tail(z) * (
        wider & (np.minimum(n, np.minimum(rest_m, rest_n)) >= MIN_COMPARED / 3)
    )
    for at in map(tuple, np.argwhere(is_new & (nats > 1))):
        now, all_now = n[at[1:]], n[at[1:]] + rest_n[at[1:]]
        nats[at] = min(nats[at], fisher(now, all_now, m[at], m[at] + rest_m[at]))
    nats[..., EVERYONE] = 0
    return np.asarray(nats.max(axis=0) - math.log(2))


def _blocks(reference: Batch[Encoded], n_classes: int, n_groups: int) -> Array:
    """The tallies of stretches of the reference, of one, two and four blocks of rows."""
    # A young model's first mistakes are no rhythm.
    order = np.argsort(reference.position, kind="stable")[len(reference) // 5 :]
    parts = np.array_split(order, min(len(order) // _BLOCK + 1, 40))
    sums = np.cumsum(
        [0 * tally(reference[:0], n_classes, n_groups)]
        + [tally(reference[p], n_classes, n_groups) for p in parts],
        axis=0,
    )
    return np.concatenate([sums[k:] - sums[:-k] for k in (1, 2, 4)])
