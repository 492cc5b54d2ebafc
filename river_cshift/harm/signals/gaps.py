"""How closely decisions go with a group."""

from __future__ import annotations

import numpy as np
from scipy.special import logit

from ...data.batch import FAVOURABLE, Batch
from ...data.counts import UNKNOWN, Array
from ...data.encoder import Encoded, FeatureEncoder
from ..logistic import Logistic
from ..measures import Measure
from .base import Signal, chance

# The alternatives: how far the group's log-odds rise among approvals and fall among refusals.
_SHIFTS = np.array([1.5, 0.7, -0.7, -1.5])


class GapSignal(Signal):
    """Whether a row belongs to one group, given its features and its decision.

    This changes when decisions start to follow the group, and also when the features do while the
    model stays as it was. It needs no labels unless the criterion does.
    """

    strong = np.abs(_SHIFTS) > 1
    shock = (0.7, 0.7)

    def __init__(
        self, encoder: FeatureEncoder, reference: Batch[Encoded], rate: str, group: int
    ) -> None:
        self.measure = Measure(rate, group, between_groups=True)
        reference = reference[self.relevant(reference)]
        null = Logistic(encoder, (0.2, 0.2), 0.25, n_steps=24)
        null.mean[:2] = logit((self.outcome(reference).sum() + 1) / (len(reference) + 2))
        self._fit(null, reference)

    def relevant(self, batch: Batch[Encoded]) -> Array:
        return np.asarray(super().relevant(batch) & (batch.group != UNKNOWN))

    def outcome(self, batch: Batch[Encoded]) -> Array:
        return np.asarray(batch.group == self.measure.group)

    def terms(self, batch: Batch[Encoded]) -> Array:
        approved = batch.decision == FAVOURABLE
        return np.column_stack([approved, ~approved]).astype(float)

    def alternatives(self, expected: Array, batch: Batch[Encoded]) -> Array:
        sign = np.where(batch.decision == FAVOURABLE, 1.0, -1.0)
        return chance(logit(expected)[:, None] + sign[:, None] * _SHIFTS)
