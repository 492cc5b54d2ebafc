"""What a signal must provide, and the null hypothesis that signals share."""

from __future__ import annotations

import abc
import copy
import math

import numpy as np
from scipy.special import expit

from ..._kernel import kernel
from ...data.batch import Batch
from ...data.counts import UNKNOWN, Array
from ...data.encoder import Encoded
from ..logistic import Logistic
from ..measures import Measure

MIN_CHANCE = 0.015  # of any chance, so that no single row can prove a change
# Rows of the stream after a broad change: for which the features' weights follow it, and for which
# the terms' do. Features that learned for longer would absorb a local harm before it showed.
_ADAPTS_FOR = 4_000, 20_000
_FEATURE_SHOCK = 0.15
_INDICATORS = np.array([[0.0, 1.0], [1.0, 0.0]])


class Signal(abc.ABC):
    """A yes-or-no outcome in each row, its chance while nothing changes, and ways of changing.

    Attributes
    ----------
    measure
        The rate that says whether a change is harm, and when that has gone.
    log_prior
        Each alternative's log chance of being the change.
    strong
        For each alternative, whether it is more than a recalibration could absorb.
    pause
        How many of its rows are gathered before each look.
    toll
        The nats a row that a region must gain to stay suspect. The null hypothesis is off by less
        in many places, and searching those would take most of the time.
    shock
        By how much a broad change may move the weight of each of its terms.
    null
        The chance of the outcome, as fitted on the reference.
    """

    measure: Measure
    log_prior: Array
    strong: Array
    null: Logistic
    pause = 0
    toll = 0.002
    shock: tuple[float, ...]
    _adapting = 0

    @abc.abstractmethod
    def outcome(self, batch: Batch[Encoded]) -> Array:
        """What happened in each row."""

    @abc.abstractmethod
    def terms(self, batch: Batch[Encoded]) -> Array:
        """What the null hypothesis reads beside the features."""

    @abc.abstractmethod
    def alternatives(self, expected: Array, batch: Batch[Encoded]) -> Array:
        """Each row's chance of the outcome under each way of changing."""

    def relevant(self, batch: Batch[Encoded]) -> Array:
        """Which rows the signal reads."""
        return batch.counts_towards(self.measure.rate)

    def misfit(self, alternative: int) -> float:
        """By how much the null's log-odds may be off towards an alternative, within a region."""
        return math.inf

    def mirrored(self, batch: Batch[Encoded]) -> Array:
        """The rows in which each feature works on the outcome the other way round."""
        return np.zeros(len(batch), bool)

    def expect(self, batch: Batch[Encoded]) -> Array:
        """Each row's chance of the outcome. Just after `adapt`, the rows are then learned."""
        if self._adapting <= 0:
            return chance(self._log_odds(batch))
        self._adapting -= int(batch.weight.sum())
        if self._adapting < _ADAPTS_FOR[1] - _ADAPTS_FOR[0]:
            self.null.fix_features()
        return chance(self._learn(batch))

    def adapt(self, batch: Batch[Encoded]) -> Array:
        """Take a broad change into the null hypothesis, so that later ones stand out against it.

        Returns the new chances of the rows since the change.
        """
        self.null = copy.deepcopy(self.null)
        self.null.loosen(self.shock, _FEATURE_SHOCK)
        self._learn(batch)
        self._adapting = _ADAPTS_FOR[1]
        return chance(self._log_odds(batch))

    def _fit(self, null: Logistic, reference: Batch[Encoded]) -> float:
        """Fit the null hypothesis, and return its log-likelihood on rows that it had not seen."""
        self.null = null
        chances = chance(self._learn(reference))
        null.fix_features()
        return float(np.log(np.abs(chances - ~self.outcome(reference))).sum())

    def _log_odds(self, batch: Batch[Encoded]) -> Array:
        terms, mirrored = self.terms(batch), self.mirrored(batch)
        if not mirrored.any():
            return self.null.log_odds(terms, batch.features)
        sign = 1 - 2.0 * mirrored
        return np.asarray(sign * self.null.log_odds(sign[:, None] * terms, batch.features))

    def _learn(self, batch: Batch[Encoded]) -> Array:
        mirrored = self.mirrored(batch)
        sign, outcome = 1 - 2.0 * mirrored, self.outcome(batch) ^ mirrored
        terms = sign[:, None] * self.terms(batch)
        return np.asarray(sign * self.null.learn(terms, batch.features, outcome))


class GroupSignal(Signal):
    """A signal that sets one known group against the others."""

    toll = 0.004
    pause = 450  # each row says little, and a look costs as much however few there are

    def __init__(self, rate: str, group: int) -> None:
        self.measure = Measure(rate, group, between_groups=True)

    def relevant(self, batch: Batch[Encoded]) -> Array:
        return np.asarray(super().relevant(batch) & (batch.group != UNKNOWN))


def indicators(side: Array) -> Array:
    """Two terms: one for the rows on a yes-or-no side, and one for the others."""
    return _INDICATORS.take(side.view(np.uint8), axis=0)


def chance(log_odds: Array) -> Array:
    return np.asarray(np.minimum(np.maximum(expit(log_odds), MIN_CHANCE), 1 - MIN_CHANCE))


def turning(to_yes: Array, to_no: Array) -> Array:
    """Alternatives for `transform`, in which these shares of outcomes turn into the other one."""
    return np.stack([1 - to_yes - to_no, to_yes, 0 * to_yes], axis=-2)


def shifting(log_odds: Array) -> Array:
    """Alternatives for `transform`, in which the outcome's log-odds rise by so much."""
    return np.stack([np.exp(log_odds), 0 * log_odds, np.expm1(log_odds)], axis=-2)


def transform(expected: Array, side: Array, alternatives: Array) -> Array:
    """Each row's chance under some `alternatives`, which differ by a yes-or-no `side` of the row.

    Both kinds map a chance p to (a p + b) / (c p + 1), so they are given as a, b and c.
    """
    return _transform(np.asarray(expected, float), side, alternatives)


@kernel
def _transform(expected: Array, side: Array, table: Array) -> Array:
    changed = np.empty((len(expected), table.shape[2]), np.float32)
    for i in range(len(expected)):
        p, s = expected[i], int(side[i])
        for k in range(table.shape[2]):
            moved = (table[s, 0, k] * p + table[s, 1, k]) / (table[s, 2, k] * p + 1)
            changed[i, k] = min(max(moved, MIN_CHANCE), 1 - MIN_CHANCE)
    return changed
