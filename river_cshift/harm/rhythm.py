"""How far a rate swings within the reference, beyond what chance explains."""

from __future__ import annotations

import dataclasses

import numpy as np
from scipy import special

from ..data.batch import Batch
from ..data.counts import Array
from ..data.encoder import Encoded
from .measures import EVERYONE, Measure, tally
from .stats import variance

_SHORTEST, _MOST = 60, 128  # rows in a block, and blocks
_LEVEL = 0.01  # chance that independent rows are taken for a rhythm
_PEAK = 2.0  # standard deviations above the mean, for a bad stretch that fills a fifth of a cycle
_LASTING = 0.3  # of a swing, by which a reference that ends within a cycle can miss the mean


class Rhythm:
    """Accuracy that is lower every night is no change. Independent rows have no swing.

    The reference is cut into blocks of several lengths, and their rates are tested for
    overdispersion, as studies are for heterogeneity in a meta-analysis.
    """

    def __init__(self, reference: Batch[Encoded], n_classes: int, n_groups: int) -> None:
        self.span = int(np.ptp(reference.position)) + 1 if len(reference) else 1
        # A young model's first mistakes are no rhythm.
        order = np.argsort(reference.position, kind="stable")[len(reference) // 5 :]
        n = 2 ** int(np.log2(np.clip(len(order) / _SHORTEST, 1, _MOST)))
        parts = np.array_split(order, n)
        self._blocks = np.array([tally(reference[part], n_classes, n_groups) for part in parts])
        self._swings: dict[Measure, Array] = {}

    def swings(self, measure: Measure, n_groups: int, rows: Array | int = 1) -> Array:
        """How much worse than usual so many `rows` can be: for each group, and last for all."""
        key = dataclasses.replace(measure, group=EVERYONE)
        if key not in self._swings:
            known = measure.label < self._blocks.shape[2]
            self._swings[key] = self._measure(key) if known else np.zeros(1)
        own = self._swings[key]
        swings = np.full(n_groups + 1, own[EVERYONE])
        swings[: len(own) - 1] = np.maximum(own[:EVERYONE], own[EVERYONE])
        # A cycle fits into the reference, so a longer window holds its good stretches too.
        share = np.clip(self.span / 2 / np.maximum(rows, 1), _LASTING, 1)
        return np.asarray(np.multiply.outer(share, swings))

    def _measure(self, measure: Measure) -> Array:
        """DerSimonian and Laird's deviation between blocks, at the length where it is largest."""
        blocks, whole = self._blocks, self._blocks.sum(axis=0)
        usual, lengths = measure.rates(whole)[0], max(int(np.log2(len(blocks))) - 1, 0)
        deviation, shown = np.zeros(len(usual)), np.zeros(len(usual), bool)
        for _ in range(lengths):
            rates, n = measure.rates(blocks)
            spread = variance(usual, n)
            if measure.between_groups:
                rest, m = measure.rates(blocks, others=True)
                spread += variance(measure.rates(whole, others=True)[0], m)
                rates, n = rates - rest, np.minimum(n, m)
            weight, freedom = (n > 0) / spread, np.maximum((n > 0).sum(axis=0) - 1, 1)
            total = np.maximum(weight.sum(axis=0), 1)
            q = (weight * (rates - (weight * rates).sum(axis=0) / total) ** 2).sum(axis=0)
            p = special.chdtrc(freedom, q)
            shown |= p < _LEVEL / lengths
            excess = np.maximum(q - freedom, 0) / (total * freedom / (freedom + 1))
            deviation = np.maximum(deviation, np.sqrt(excess))
            blocks = blocks[::2] + blocks[1::2]
        return np.asarray(_PEAK * deviation * shown)
