"""Which rows are worth a label, or worth learning."""

from __future__ import annotations

import math
import random
from collections.abc import Callable

import numpy as np
from scipy.special import expit

from .._kernel import kernel
from ..data.counts import Array
from ..data.encoder import Encoded
from ..harm.changes import Posterior
from ..harm.evidence import Evidence
from ..harm.regions import RegionSet, spread
from ..harm.signals import TRANSITIONS

# Shares of the budget. What is left goes to where a new change is suspected.
AUDIT = 0.15  # spent evenly, so that every row has a chance
_EDGES = 0.3  # of established changes, while there are any
_BOUNDARY = 0.05, 0.6  # rows near the decision boundary: as a rule, and while a score is relearned

_BOUNDARY_WIDTH = 2.5  # in squared log-odds
_NOISE = 0.15  # added to a label's variance, since the surest scores are the least exact
_RESERVE = 30.0  # labels that are saved up, to be spent quickly on a suspicion
_SAVING = 0.15  # of the budget, while the reserve is short
_BURST = 10.0  # chance of a label, for each unit of chance that the row has changed
_TOP_CHANCE = 12  # times the budget
_SUREST = 0.93  # chance that an established change holds, so that labels keep testing it

# What a label can be worth, as the columns of a row's interests.
_EVEN, _SUSPECT, _EDGE, _NEAR, _URGENT = range(5)
# For each alternative: 1, a, b, a², ab and b², where a share a turns bad and b good.
_MOMENTS = np.column_stack(
    [np.ones(len(TRANSITIONS)), TRANSITIONS, TRANSITIONS[:, [0, 0, 1]] * TRANSITIONS[:, [0, 1, 1]]]
)


class Selector:
    """Picks rows at random with known chances, and never more than `budget` of those so far.

    A row's chance grows with what its label would tell: about a suspected change, about
    whether and where an established one holds, and about the decision boundary. Only a selector
    that `asks` for labels follows suspicions, which need no more once every label has come.
    """

    def __init__(self, budget: float, rng: random.Random, asks: bool) -> None:
        self.budget, self.rng, self.asks = budget, rng, asks
        self.ceiling = min(_TOP_CHANCE * budget, 1.0)
        self._credit = self._boundary = 0.0
        self._suspects: list[tuple[RegionSet, Array]] = []
        self._changes: list[tuple[RegionSet, Array]] = []
        self._scales = np.array([budget, 0, 0, 0, 0])

    def pick(self, chance: Callable[[], float]) -> float:
        """A row's chance if it is picked, and otherwise 0. Most rows need no chance worked out."""
        self._credit += self.budget
        draw = self.rng.random()
        return known if draw < self.ceiling and draw < (known := chance()) and self._pay() else 0.0

    def pick_many(self, chances: Array) -> Array:
        """The indexes of the rows that are picked, among rows with these `chances`."""
        draws = np.random.default_rng(self.rng.getrandbits(64)).random(len(chances))
        picked, earned = [], 0
        for k in np.flatnonzero(draws < chances).tolist():
            self._credit, earned = self._credit + self.budget * (k + 1 - earned), k + 1
            picked += [k] * self._pay()
        self._credit += self.budget * (len(chances) - earned)
        return np.array(picked, int)

    def chances(self, rows: Encoded, log_odds: Array) -> Array:
        return np.minimum(self._interests(rows, log_odds) @ self._scales, self.ceiling)

    def tune(
        self,
        evidence: Evidence | None,
        rows: Encoded,
        log_odds: Array,
        boundary: float,
        relearning: bool,
    ) -> None:
        """Follow the evidence, and set the chances so that rows like these would use the budget."""
        self._boundary, self._suspects, self._changes = boundary, [], []
        if self.budget == 1:
            return
        if evidence is not None:
            posteriors = (
                [p for p in evidence.posteriors() if p.total > -np.inf] if self.asks else []
            )
            total = np.logaddexp.reduce([0, *(posterior.total for posterior in posteriors)])
            self._suspects = [_moments(p, math.exp(p.total - total)) for p in posteriors]
            local = (change.posterior for change in evidence.changes if not change.broad)
            self._changes = [_moments(p, min(expit(p.total), _SUREST)) for p in local]
        self._credit = min(self._credit, 2 * _RESERVE)
        rate = self.budget * (1 + _SAVING * min((self._credit - _RESERVE) / _RESERVE * 2, 1))
        interests = self._interests(rows, log_odds)
        means = interests.mean(axis=0)
        shares = np.zeros(len(means))
        shares[[_EDGE, _NEAR]] = _EDGES * bool(self._changes), _BOUNDARY[relearning]
        shares[_SUSPECT] = max(1 - AUDIT - shares.sum(), _BOUNDARY[0]) * (means[_SUSPECT] > 0)
        even = max(AUDIT, self.budget)
        shares *= (1 - even) / shares.sum()
        self._scales = rate * shares / np.maximum(means, 1e-300)
        for _ in range(3):  # what the ceiling cuts off goes to the other rows
            spent = np.minimum(interests @ self._scales + even * rate, self.ceiling).mean()
            self._scales *= min((1 - even) * rate / max(spent - even * rate, 1e-9), 2)
        self._scales[_EVEN] = even * rate
        self._scales[_URGENT] = _BURST * min(self._credit / _RESERVE * 2, 1)

    def _pay(self) -> bool:
        """Spend a row of the budget, if one has been earned."""
        paid = self._credit >= 1 + 1e-9 * (self.budget < 1)
        self._credit -= paid
        return paid

    def _interests(self, rows: Encoded, log_odds: Array) -> Array:
        moments, edges = np.zeros((len(rows), _MOMENTS.shape[1])), np.zeros(len(rows))
        for regions, values in self._suspects:
            moments += spread(regions.members(rows), values)
        for regions, values in self._changes:
            edges += _information(log_odds, spread(regions.members(rows), values))
        return _interests(log_odds, moments, edges, self._boundary)


def _moments(posterior: Posterior, chance: float) -> tuple[RegionSet, Array]:
    """Each region with its `_MOMENTS`, if the change has this `chance` of being so."""
    return posterior.regions, (posterior.weights @ _MOMENTS * chance).astype(np.float32)


@kernel
def _information(log_odds: Array, moments: Array) -> Array:
    """The variance of each row's forecast among the hypotheses, against that of its label."""
    out = np.empty(len(log_odds))
    for i in range(len(out)):
        p = 1 / (1 + math.exp(-log_odds[i]))
        _, a, b, aa, ab, bb = moments[i]
        shift = b * (1 - p) - a * p
        variance = bb * (1 - p) ** 2 - 2 * ab * p * (1 - p) + aa * p * p - shift**2
        out[i] = max(variance, 0.0) / ((p + shift) * (1 - p - shift) + _NOISE)
    return out


@kernel
def _interests(log_odds: Array, moments: Array, edges: Array, boundary: float) -> Array:
    """For each row: 1, and its worth to a suspicion, to an edge, to the boundary and to a burst."""
    out, information = np.ones((len(log_odds), 5)), _information(log_odds, moments)
    for i in range(len(out)):
        # A power above 1 spends the labels on the few rows that would tell most.
        out[i, _SUSPECT] = information[i] ** 2 * math.sqrt(information[i])
        out[i, _EDGE] = edges[i]
        out[i, _NEAR] = math.exp(-((log_odds[i] - boundary) ** 2) / _BOUNDARY_WIDTH)
        out[i, _URGENT] = min(information[i], moments[i, 0])
    return out
