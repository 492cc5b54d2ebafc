"""How closely decisions go with a group."""

from __future__ import annotations

import numpy as np
from scipy.special import logit

from ...data.batch import FAVOURABLE, Batch
from ...data.counts import Array
from ...data.encoder import Encoded, FeatureEncoder
from ..logistic import Logistic
from .base import GroupSignal, indicators, shifting, transform

# The alternatives: how far the group's log-odds rise among approvals, and fall among refusals. The
# rarer decision moves more when decisions start to follow a group.
_SHIFTS = np.array([(1.6, 1.6), (3.0, 1.0), (1.0, 3.0), (0.7, 0.7)])
_SHIFTS = np.vstack([_SHIFTS, -_SHIFTS])
_ALTERNATIVES = shifting(np.array([-_SHIFTS[:, 1], _SHIFTS[:, 0]]))


class GapSignal(GroupSignal):
    """Whether a row belongs to one group, given its features and its decision.

    This changes when decisions start to follow the group, and also when the features do while the
    model stays as it was. It needs no labels unless the criterion does.
    """

    log_prior = np.full(len(_SHIFTS), -np.log(len(_SHIFTS)))
    strong = np.abs(_SHIFTS).max(axis=1) > 1
    shock = (0.7, 0.7)

    def __init__(
        self, encoder: FeatureEncoder, reference: Batch[Encoded], rate: str, group: int
    ) -> None:
        super().__init__(rate, group)
        reference = reference[self.relevant(reference)]
        null = Logistic(encoder, (0.2, 0.2), 0.25, n_steps=24)
        null.mean[:2] = logit((self.outcome(reference).sum() + 1) / (len(reference) + 2))
        self._fit(null, reference)

    def outcome(self, batch: Batch[Encoded]) -> Array:
        return np.asarray(batch.group == self.measure.group)

    def terms(self, batch: Batch[Encoded]) -> Array:
        return indicators(batch.decision == FAVOURABLE)

    def alternatives(self, expected: Array, batch: Batch[Encoded]) -> Array:
        return transform(expected, batch.decision == FAVOURABLE, _ALTERNATIVES)
