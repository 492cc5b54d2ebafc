"""Regions made from the cluster model: unions of clusters, and balls around their centres."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..._kernel import kernel
from ...cluster.centroids import Centroids
from ...cluster.model import HALF_LIFE, MAX_CLUSTERS, ClusterModel, Moves
from ...data.counts import Array
from ...data.encoder import Encoded
from .base import N_VARIANTS, RegionSet, contains, draw_choices, draw_subsets, pack, totals

_BALL_SHARES = np.array([0.02, 0.05, 0.12])  # of the rows, in the balls around each centre
_MOVE_COST = 0.7  # nats for each coordinate of a centre that is fitted to the labels
_STEPS = 12


@dataclass(frozen=True, eq=False)
class Cells:
    """Each region holds the rows whose nearest centre is one of those `chosen` for it."""

    centroids: Centroids
    chosen: Array
    log_prior: Array

    @classmethod
    def of(cls, clusters: ClusterModel) -> Cells:
        """Each slot of the cluster model, as it is now."""
        return cls(clusters.centroids, np.eye(MAX_CLUSTERS, dtype=bool), _log_prior(clusters, 1))

    def __getitem__(self, index: Array) -> Cells:
        return Cells(self.centroids, self.chosen[index], self.log_prior[index])

    @functools.cached_property
    def _lookup(self) -> Array:
        return pack(self.chosen.T)

    def members(self, rows: Encoded) -> Array:
        return self._lookup.take(self.centroids.nearest(rows), axis=0)

    def refine(self, rows: Encoded, gains: Array, rng: np.random.Generator) -> Cells:
        used = np.isfinite(self.centroids.norms)
        each = pack(np.eye(len(used), dtype=bool))[self.centroids.nearest(rows)]
        sums = totals(each, gains, len(used)).astype(float)
        # A cluster far from this one is another harm, even if it began at the same time.
        centres = self.centroids.coordinates.T
        own = int(np.where(self.chosen[0], sums.max(axis=1), -np.inf).argmax())
        distance = np.where(used, np.linalg.norm(centres - centres[own], axis=1), np.inf)
        rank = distance.argsort(kind="stable").argsort()
        log_odds = np.where(used, -1 - 1.5 * np.log1p(rank), -50)
        log_odds[own] = 20
        column = np.logaddexp(0, sums + log_odds[:, None]).sum(axis=0).argmax()
        chosen, log_weight = draw_subsets(log_odds, sums[:, column], rng)
        return Cells(self.centroids, chosen, log_weight - math.log(used.sum() * N_VARIANTS))


@dataclass(frozen=True, eq=False)
class Balls:
    """Each region holds the rows near one of the centres. Only the numbers count."""

    centroids: Centroids
    centre: Array
    squared_radius: Array
    log_prior: Array

    def __getitem__(self, index: Array) -> Balls:
        parts = self.centre[index], self.squared_radius[index], self.log_prior[index]
        return Balls(self.centroids, *parts)

    def members(self, rows: Encoded) -> Array:
        return _within(self.centroids.squared_distances(rows), self.centre, self.squared_radius)

    def refine(self, rows: Encoded, gains: Array, rng: np.random.Generator) -> Balls:
        centre = self.centroids.coordinates[:, self.centre[0]].astype(float)
        squares = ((rows.numbers - centre) ** 2).sum(axis=1)
        near = np.argsort(squares, kind="stable")[
            : max(4 * contains(self, rows).sum(), len(rows) // 4, 20)
        ]
        best = _best_ball(squares[near], gains[near])
        cost = math.log(MAX_CLUSTERS * N_VARIANTS)
        points, gain = rows.numbers[near], gains[near, best[1]]
        amid = np.average(points, axis=0, weights=np.maximum(gain, 1e-9))
        moved, total = max((_ascend(points, gain, at) for at in (centre, amid)), key=lambda r: r[1])
        if total - _MOVE_COST * len(centre) > best[0]:
            centre, cost = moved, cost + _MOVE_COST * len(centre)
            squares = ((rows.numbers - centre) ** 2).sum(axis=1)
        order = np.argsort(squares, kind="stable")
        edges = np.r_[squares[order], squares.max() + 1]
        prior = -np.log(np.arange(len(order)) + 3.0)  # of a size: even on a logarithmic scale
        prior -= np.logaddexp.reduce(prior)
        last, log_weight = draw_choices(prior, np.cumsum(gains[order, best[1]]), rng)
        radius = (edges[last] + edges[last + 1]) / 2
        centroids = Centroids(centre[None], self.centroids.one_hot)
        return Balls(centroids, np.zeros(N_VARIANTS, np.int64), radius, log_weight - cost)


class CellFamily:
    """Each cluster of the model."""

    prior = 0.25
    regions: RegionSet

    def __init__(self, clusters: ClusterModel) -> None:
        self.clusters = clusters
        self.regions, self._centroids = Cells.of(clusters), clusters.centroids

    def update(self, moves: Moves, recent: Encoded) -> None:
        if self._centroids is not self.clusters.centroids:
            self.regions, self._centroids = Cells.of(self.clusters), self.clusters.centroids

    def carry(self, moves: Moves, log_odds: Array) -> None:
        _carry(moves, log_odds[:, None])


class BallFamily:
    """A few balls around each cluster's centre, for a neighbourhood that cuts across clusters."""

    prior = 0.15
    regions: RegionSet

    def __init__(self, clusters: ClusterModel, reference: Encoded) -> None:
        self.clusters = clusters
        self._follow(reference)

    def update(self, moves: Moves, recent: Encoded) -> None:
        if moves.born or moves.merged or self.clusters.row >= self._drawn_at + HALF_LIFE:
            self._follow(recent)

    def carry(self, moves: Moves, log_odds: Array) -> None:
        _carry(moves, log_odds.reshape(MAX_CLUSTERS, len(_BALL_SHARES), -1))

    def _follow(self, recent: Encoded) -> None:
        clusters, n = self.clusters, self.clusters.encoder.n_numbers
        centroids = Centroids(
            clusters.centres[:, :n], clusters.encoder.one_hot[:n], clusters.ids > 0
        )
        ordered = np.sort(centroids.squared_distances(recent[-500:]), axis=0)
        radii = np.nan_to_num(ordered[(_BALL_SHARES * len(ordered)).astype(int)], posinf=-1)
        centre = np.arange(MAX_CLUSTERS).repeat(len(_BALL_SHARES))
        log_prior = _log_prior(clusters, len(_BALL_SHARES))
        self.regions = Balls(centroids, centre, radii.T.ravel().astype(float), log_prior)
        self._drawn_at = clusters.row


def _log_prior(clusters: ClusterModel, each: int) -> Array:
    used = clusters.ids > 0
    return np.where(used, -math.log(used.sum() * each), -np.inf).repeat(each)


def _carry(moves: Moves, log_odds: Array) -> None:
    """A new cluster starts with no evidence, and a merged one with that of both its parts."""
    log_odds[moves.born] = -np.inf
    for newer, older in moves.merged:
        log_odds[older] = np.logaddexp(log_odds[older], log_odds[newer])
        log_odds[newer] = -np.inf


def _best_ball(squares: Array, gains: Array) -> tuple[float, int, float]:
    """The largest sum of a column of gains within a radius, that column, and the squared radius."""
    order = np.argsort(squares, kind="stable")
    sums = np.cumsum(gains[order], axis=0)
    last, column = np.unravel_index(sums.argmax(), sums.shape)
    return float(sums[last, column]), int(column), float(squares[order[last]])


def _ascend(points: Array, gain: Array, centre: Array) -> tuple[Array, float]:
    """Move a centre up the gradient of the gain in a soft-edged ball. Returns the best, with it."""
    best = centre, -math.inf
    for step in np.geomspace(0.25, 0.05, _STEPS):
        offsets = points - centre
        squares = (offsets**2).sum(axis=1)
        total, _, squared_radius = _best_ball(squares, gain[:, None])
        best = (centre, total) if total > best[1] else best
        inside = expit((squared_radius - squares) / (0.15 * squared_radius + 1e-9))
        slope = (gain * inside * (1 - inside)) @ offsets
        centre = centre + step * math.sqrt(squared_radius) * slope / (np.linalg.norm(slope) or 1)
    return best


@kernel
def _within(distances: Array, centre: Array, squared_radius: Array) -> Array:
    members = np.zeros((len(distances), (len(centre) + 63) // 64), np.uint64)
    for i in range(len(distances)):
        for word in range(members.shape[1]):
            bits, first = np.uint64(0), np.uint64(64 * word)
            for k in range(np.uint64(min(len(centre) - 64 * word, 64))):
                inside = distances[i, np.uint64(centre[first + k])] <= squared_radius[first + k]
                bits |= np.uint64(inside) << k
            members[i, word] = bits
    return members
