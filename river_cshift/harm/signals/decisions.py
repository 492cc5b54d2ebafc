"""Decisions that stop following the features and start to follow a group."""

from __future__ import annotations

import numpy as np

from ...data.batch import FAVOURABLE, Batch
from ...data.counts import Array
from ...data.encoder import Encoded, FeatureEncoder
from ..logistic import Logistic
from .base import GroupSignal, indicators, transform, turning

# The alternatives: the share of the group's decisions that turn favourable and of the others' that
# turn unfavourable, or the reverse where it is negative.
_SHARES = np.array([(0.6, 0.6), (0.25, 0.25), (0.6, 0.0), (0.0, 0.6)])
_SHARES = np.vstack([_SHARES, -_SHARES])
_PULLS = np.array([-_SHARES[:, 1], _SHARES[:, 0]])  # on the others, and on the group
_ALTERNATIVES = turning(np.maximum(_PULLS, 0), np.maximum(-_PULLS, 0))


class DecisionSignal(GroupSignal):
    """Whether a row is approved, given its features and its group.

    Most decisions are clear-cut, so this finds a biased rule far sooner than the gap shows it.
    A model that is blind to the group cannot change in this way.
    """

    log_prior = np.full(len(_SHARES), -np.log(len(_SHARES)))
    strong = np.abs(_SHARES).max(axis=1) > 0.5
    shock = (1.0, 1.0)

    def __init__(
        self, encoder: FeatureEncoder, reference: Batch[Encoded], rate: str, group: int
    ) -> None:
        super().__init__(rate, group)
        null = Logistic(encoder, (1.0, 1.0), 1.0, n_steps=24)
        self._fit(null, reference[self.relevant(reference)])

    def outcome(self, batch: Batch[Encoded]) -> Array:
        return np.asarray(batch.decision == FAVOURABLE)

    def terms(self, batch: Batch[Encoded]) -> Array:
        return indicators(batch.group == self.measure.group)

    def alternatives(self, expected: Array, batch: Batch[Encoded]) -> Array:
        return transform(expected, batch.group == self.measure.group, _ALTERNATIVES)
