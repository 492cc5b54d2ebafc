"""A change in one region: when it began, where its edges are, and what happens inside."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..data.counts import Array
from ..data.encoder import Encoded
from .regions import RegionSet, contains, most_like, spread, totals

HORIZON = 20_000  # rows in which one change is expected, before any evidence

_CREDIBLE = 5.0  # nats below the likeliest onset, within which another is still credible
_SWITCH = 10.0  # nats for another alternative, or for none, at which a change has changed


@dataclass(frozen=True, eq=False)
class Posterior:
    """The log-odds, against no change, of each of some regions and each alternative."""

    regions: RegionSet
    log_odds: Array

    @functools.cached_property
    def total(self) -> float:
        top = self.log_odds.max()
        return float(top + np.log(np.exp(self.log_odds - top).sum())) if top > -np.inf else -np.inf

    @functools.cached_property
    def weights(self) -> Array:
        """The chances, given that one of these is the change."""
        return np.asarray(np.exp(self.log_odds - self.total), float)

    @property
    def alternative(self) -> int:
        return int(self.weights.sum(axis=0).argmax())

    def chances(self, rows: Encoded) -> Array:
        """For each row, the chance that it has changed in each way."""
        return spread(self.regions.members(rows), self.weights)

    def chance(self, rows: Encoded) -> Array:
        """For each row, the chance that it has changed at all."""
        return np.asarray(self.chances(rows).sum(axis=1))

    def inside(self, rows: Encoded) -> Array:
        return self.chance(rows) > 0.5

    def updated(self, rows: Encoded, log_ratios: Array) -> Posterior:
        sums = totals(self.regions.members(rows), log_ratios, len(self.log_odds))
        return Posterior(self.regions, self.log_odds + sums)

    def typical(self, rows: Encoded) -> RegionSet:
        """The one region that best stands for all of them, over some rows."""
        return most_like(self.regions, rows, self.inside(rows))


@dataclass(frozen=True)
class Fit:
    """A posterior, and how many of the latest rows lie past its likeliest and earliest onsets."""

    posterior: Posterior
    length: int
    longest: int

    def extended(self, rows: Encoded, log_ratios: Array) -> Fit:
        n = len(rows)
        return Fit(self.posterior.updated(rows, log_ratios), self.length + n, self.longest + n)


def fit(
    start: RegionSet,
    rows: Encoded,
    log_ratios: Array,
    hazard: Array,
    log_prior: Array,
    rng: np.random.Generator,
) -> Fit:
    """Find the onset and the edges of a change, in turn, from a single region to `start` at.

    `hazard` is the prior chance that it begins just before each row, and `log_prior` is that of
    the family and each alternative.
    """
    onset = _onset(contains(start, rows), log_ratios, hazard)[0]
    regions = start.refine(rows[onset:], log_ratios[onset:], rng)
    moved, earliest, log_hazard = _onset(contains(regions, rows), log_ratios, hazard)
    if abs(moved - onset) > (len(rows) - onset) / 5:
        regions = regions[np.array([0])].refine(rows[moved:], log_ratios[moved:], rng)
        moved, earliest, log_hazard = _onset(contains(regions, rows), log_ratios, hazard)
    sums = totals(regions.members(rows[moved:]), log_ratios[moved:], len(regions.log_prior))
    log_prior = regions.log_prior[:, None] + log_hazard + log_prior
    return Fit(Posterior(regions, sums + log_prior), len(rows) - moved, len(rows) - earliest)


def _onset(inside: Array, log_ratios: Array, hazard: Array) -> tuple[int, int, float]:
    """The likeliest and the earliest credible first row, and the log prior of all like onsets."""
    index = np.flatnonzero(inside)
    if not len(index):
        return 0, 0, math.log(hazard.sum())
    sums = np.cumsum(log_ratios[index[::-1]], axis=0, dtype=float)[::-1]
    evidence = sums[:, sums.max(axis=0).argmax()]
    evidence = evidence - evidence.max()
    before = np.r_[0, index[:-1] + 1]  # the change can begin anywhere between two rows inside
    chance = np.add.reduceat(hazard[: index[-1] + 1], before)
    best, earliest = evidence.argmax(), (evidence > -_CREDIBLE).argmax()
    return (
        int(before[best] + index[best]) // 2,
        int(before[earliest]),
        math.log(chance @ np.exp(evidence)),
    )


class Change:
    """A change that the evidence has established, followed label by label.

    Times are counts of the signal's rows.

    Attributes
    ----------
    start
        When its present form began.
    previous
        When the form before that began, and its alternative. Those rows still show the edges.
    since, earliest
        The positions in the stream of its likeliest and its earliest credible onset.
    broad
        Whether it is taken into the null hypothesis, and not followed as a region.
    reported
        Whether it is part of an alarm.
    """

    def __init__(self, posterior: Posterior, start: int, since: int, earliest: int, now: int):
        self.number = now  # a signal establishes one change at a time
        self.posterior, self.since, self.earliest = posterior, since, earliest
        self.broad = self.reported = False
        self.log_odds, self.fitted_at = posterior.total, now
        self.checked_at, self.cleared_at = -HORIZON, 0
        self.previous: tuple[int, int] | None = None
        self.start: int
        self._cusum: Array
        self._began: Array
        self._restart(start, now)

    def among(self, n: int, now: int) -> slice:
        """Which of the `n` rows until `now` have come since its start."""
        return slice(max(n - (now - self.start), 0), None)

    def age(self, now: int) -> int:
        """How many rows show its edges."""
        return now - (self.start if self.previous is None else self.previous[0])

    def is_due(self, now: int) -> bool:
        """Whether enough rows have come to fit the edges again."""
        return now - self.fitted_at >= min(max(self.age(self.fitted_at) // 4, 5), 4_000)

    def update(self, rows: Encoded, log_ratios: Array, now: int) -> int | None:
        """Take in rows. If they speak for another alternative, or for none, return since when."""
        self._began[self._cusum <= 0] = now - len(rows)
        self._cusum = np.maximum(self._cusum + self._leads(rows, log_ratios), 0)
        self.posterior = self.posterior.updated(rows, log_ratios)
        return int(self._began[self._cusum.argmax()]) if self._cusum.max() > _SWITCH else None

    def has_switched(self, rows: Encoded, log_ratios: Array) -> bool:
        """Whether those rows still do so, after its edges have been fitted to them."""
        self._cusum = np.clip(self._leads(rows, log_ratios), 0, self._cusum)
        return bool(self._cusum.max() > _SWITCH)

    def switch(self, rows: Encoded, log_ratios: Array, now: int) -> bool:
        """Keep the edges, and judge the alternatives by these rows alone. False if none fits."""
        self.previous = self.start, self.posterior.alternative
        by_region = np.log(self.posterior.weights.sum(axis=1, keepdims=True) + 1e-30)
        self.posterior = Posterior(self.posterior.regions, by_region).updated(rows, log_ratios)
        self._restart(now - len(rows), now)
        return self.posterior.total > _CREDIBLE

    def as_it_was(self, log_ratios: Array, now: int) -> Array:
        """The log ratios until `now`, with those of its previous form under every alternative."""
        if self.previous is not None:
            earlier = slice(self.among(len(log_ratios), now).start)
            log_ratios[earlier] = log_ratios[earlier, self.previous[1], None]
        return log_ratios

    def refit(self, fits: Sequence[Fit], now: int) -> None:
        """Take the best of some new fits."""
        if found := max(fits, key=lambda found: found.posterior.total, default=None):
            self.posterior = found.posterior
            self.start = self.start if self.previous else now - found.length
        self.fitted_at = now

    def _leads(self, rows: Encoded, log_ratios: Array) -> Array:
        """The nats by which each alternative, and last none, beats its own in the rows inside."""
        sums = np.append(log_ratios[self.posterior.inside(rows)].sum(axis=0), 0)
        return np.asarray(sums - sums[self.posterior.alternative])

    def _restart(self, start: int, now: int) -> None:
        self.start = start
        self._cusum = np.zeros(self.posterior.log_odds.shape[1] + 1)
        self._began = np.full(len(self._cusum), now)
