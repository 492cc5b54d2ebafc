"""Leaving retried rows out of the evidence, where they would count as independent."""

from __future__ import annotations

import numpy as np

from .._kernel import kernel
from ..data.batch import NO_LABEL, Batch
from ..data.counts import Array
from ..data.encoder import Encoded

_SLOTS = 2**15
_LONGEST = 10_000  # rows
_LOST = 0.005  # the share of independent rows that may be taken for repeats
_OCTAVES = 9  # of distances at which the reference is searched for repeats
_EXCESS = 5.0  # standard errors by which its rows must be equal more often than by chance


class RepeatFilter:
    """Drops a decision, or a label, whose features and group have just been seen.

    How far back it looks comes from the reference: the more often its distant rows are equal by
    chance, the shorter the span. If its near rows are equal more often than that, it holds retries,
    and the span covers them even though independent rows are lost with them.
    """

    def __init__(self, reference: Batch[Encoded]) -> None:
        prints = _fingerprints(reference[reference.is_new])
        first, second = np.array_split(prints.copy(), 2)
        first.sort()
        equal = np.searchsorted(first, second, "right") - np.searchsorted(first, second)
        chance = (equal.sum() + 0.5) / max(len(first) * len(second), 1)
        self.span = int(min(_LOST / chance, _LONGEST)) or int(chance < 0.15)
        if 0 < self.span < 2**_OCTAVES:
            # Past 1 / chance, most of the rows that are dropped would be independent ones.
            self.span = max(self.span, int(min(_reach(prints, chance), 1 / chance)))
        # For decisions and for labels: the last fingerprint in each slot, and when it came.
        self._seen = np.zeros((2, _SLOTS, 2), np.uint32)
        self._clocks = np.full(2, _LONGEST + 1)

    def __call__(self, batch: Batch[Encoded]) -> Batch[Encoded]:
        prints, kept = _fingerprints(batch), [batch.is_new.copy(), batch.labelled]
        for k, rows in enumerate(kept):
            self._clocks[k] = _drop_repeats(prints, rows, self._seen[k], self._clocks[k], self.span)
        label = np.where(kept[1], batch.label, np.int32(NO_LABEL))
        return batch.replace(is_new=kept[0], label=label)[kept[0] | kept[1]]


def _reach(prints: Array, chance: float) -> int:
    """Four times the start of the last octave of distances at which rows are equal too often."""
    reach = 0
    for low in (2**k for k in range(_OCTAVES) if 2 ** (k + 2) < len(prints)):
        pairs = [prints[distance:] == prints[:-distance] for distance in range(low, 2 * low)]
        found, expected = sum(map(np.count_nonzero, pairs)), chance * sum(map(len, pairs))
        # The pairs share rows, and the chance is an estimate, so long distances get a margin.
        if found > 1.2 * expected + _EXCESS * np.sqrt(expected + 1):
            reach = 4 * low
    return reach


def _fingerprints(batch: Batch[Encoded]) -> Array:
    rows = batch.features
    return _hash(np.ascontiguousarray(rows.numbers).view(np.uint64), rows.bins, batch.group)


@kernel
def _hash(numbers: Array, bins: Array, group: Array) -> Array:
    out, odd = np.empty(len(group), np.uint64), np.uint64(0x9E3779B97F4A7C15)
    for i in range(len(group)):
        state = np.uint64(group[i] + 1) * odd
        for j in range(bins.shape[1]):
            state ^= np.uint64(bins[i, j])
            state = (state + (numbers[i, j] if j < numbers.shape[1] else np.uint64(1))) * odd
            state ^= state >> np.uint64(29)
        out[i] = state * odd
    return out


@kernel
def _drop_repeats(prints: Array, rows: Array, seen: Array, clock: int, span: int) -> int:
    for i in range(len(prints)):
        if rows[i]:
            clock += 1
            slot, tag = prints[i] >> np.uint64(49), np.uint32(prints[i] >> np.uint64(16))
            rows[i] = seen[slot, 0] != tag or np.uint32(clock - seen[slot, 1]) > span
            seen[slot, 0], seen[slot, 1] = tag, clock
    return clock
