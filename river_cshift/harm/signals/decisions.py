"""Decisions that stop following the features and start to follow a group."""

from __future__ import annotations

import numpy as np

from ...data.batch import FAVOURABLE, Batch
from ...data.counts import Array
from ...data.encoder import Encoded, FeatureEncoder
from ..logistic import Logistic
from ..measures import Measure
from .base import FLOOR, GroupSignal

# The alternatives: the share of the group's decisions that turn favourable and of the others' that
# turn unfavourable, or the reverse where it is negative.
_SHARES = np.array([(0.6, 0.6), (0.25, 0.25), (0.6, 0.0), (0.0, 0.6)])
_SHARES = np.vstack([_SHARES, -_SHARES])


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
        self.measure = Measure(rate, group, between_groups=True)
        null = Logistic(encoder, (1.0, 1.0), 1.0, n_steps=24)
        self._fit(null, reference[self.relevant(reference)])

    def outcome(self, batch: Batch[Encoded]) -> Array:
        return np.asarray(batch.decision == FAVOURABLE)

    def terms(self, batch: Batch[Encoded]) -> Array:
        member = batch.group == self.measure.group
        return np.column_stack([member, ~member]).astype(float)

    def alternatives(self, expected: Array, batch: Batch[Encoded]) -> Array:
        member = (batch.group == self.measure.group)[:, None]
        pull = np.where(member, _SHARES[:, 0], -_SHARES[:, 1])
        turned = expected[:, None] * (1 - np.abs(pull)) + np.maximum(pull, 0)
        return np.asarray(turned.clip(FLOOR, 1 - FLOOR))
