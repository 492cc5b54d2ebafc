"""The cluster model of a stream, kept up to date by merging each chunk into it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data.counts import MIN_ROWS, Array
from ..data.encoder import Encoded, FeatureEncoder
from .centroids import Centroids, add_points
from .linkage import complete_linkage
from .threshold import choose_threshold

MAX_CLUSTERS = 64
HALF_LIFE = 2_000  # rows, after which a row counts half towards its cluster's size and centre

_FIRST_CLUSTERS = 40  # the other slots are for populations that arrive later
_SAMPLE = 1_000  # reference rows that are clustered; the rest join the nearest centre
_REACH = 2.5  # standard deviations of distance: a cluster covers about 99% of its own rows
_BIRTH_SIZE = 10  # uncovered rows, of the last `HALF_LIFE`, that make a new cluster
_MAX_UNCOVERED = 256
_REVISE = 2_000  # rows after which centres have moved enough to be looked at again
_STRAYS = 0.02  # the share of rows that no cluster covers, even while nothing changes
# Two halves of one Gaussian have centres 1.6 of its standard deviations apart.
_SAME_POPULATION = 2.4


@dataclass(frozen=True)
class Moves:
    """What a chunk did to the slots: which were merged into which, and which have a new cluster."""

    merged: list[tuple[int, int]]
    born: list[int]


class ClusterModel:
    """Clusters in a fixed number of slots.

    Rows that a cluster covers join it. The others are clustered by complete linkage, and a group
    of them becomes a new cluster. Clusters of one population merge, and the older keeps its id.
    A cluster that no rows join fades away.

    Attributes
    ----------
    ids
        Each slot's lasting id, or 0 if it is free.
    born
        The row at which each slot's cluster appeared.
    centroids
        The centres that rows are assigned to, as they were at the last revision.
    """

    def __init__(
        self,
        encoder: FeatureEncoder,
        reference: Encoded,
        distance_threshold: float | None,
        row: int,
    ) -> None:
        self.encoder = encoder
        sample = reference[:: -(-len(reference) // _SAMPLE)]
        points = encoder.points(sample)
        self.distance_threshold = distance_threshold or choose_threshold(points)
        self.ids, self.born = np.zeros((2, MAX_CLUSTERS), np.int64)
        self.n_born, self.row, self._started_at = 0, row, row
        self._sums = np.zeros((MAX_CLUSTERS, points.shape[1]))
        self._moments = np.zeros((MAX_CLUSTERS, 3))  # of rows' distances: 1, d and d²
        self._uncovered, self._uncovered_at = reference[:0], np.zeros(0, np.int64)

        labels = complete_linkage(points, self.distance_threshold)
        for label in np.argsort(-np.bincount(labels), kind="stable")[:MAX_CLUSTERS]:
            self._give_birth(points[labels == label])
        latest = reference[-2 * HALF_LIFE :]
        for most in (MAX_CLUSTERS, MAX_CLUSTERS, _FIRST_CLUSTERS):
            self._merge_neighbours()
            self._drop(np.argsort(-self.sizes, kind="stable")[most:])
            slot, distance = self._centroids().assign(latest)
            self._fade(0)
            self._join(latest, slot, distance)
            self._drop_faded()
        self.ids[self.ids > 0] = np.arange(np.count_nonzero(self.ids)) + 1
        self.n_born = int(self.ids.max())
        self._revise()

    @property
    def sizes(self) -> Array:
        """Each slot's rows, of which older ones count less."""
        return self._moments[:, 0]

    @property
    def centres(self) -> Array:
        return np.asarray(self._sums / np.maximum(self.sizes, 1e-9)[:, None])

    def update(self, rows: Encoded, row: int) -> Moves:
        """Merge a chunk that ends at `row` into the model."""
        self.row = row
        slot, distance = self.centroids.assign(rows)
        uncovered = np.flatnonzero(distance > self._reach[slot])
        slot[uncovered] = -1
        self._fade(0.5 ** (len(rows) / HALF_LIFE))
        self._join(rows, slot, distance)
        self._arrived.append(rows[uncovered])
        since = row - self._revised_at
        settled = min(_REVISE, (self._revised_at - self._started_at) / 2)  # young centres move most
        if since < settled and sum(map(len, self._arrived)) < _BIRTH_SIZE + _STRAYS * since:
            return Moves([], [])
        born = self._cluster_uncovered(Encoded.concat(self._arrived))
        merged = self._merge_neighbours()
        self._drop_faded()
        self._revise()
        return Moves(merged, [slot for slot in born if self.ids[slot]])

    def _revise(self) -> None:
        self.centroids, self._reach = self._centroids(), self._reaches()
        self._revised_at, self._arrived = self.row, list[Encoded]()

    def _centroids(self) -> Centroids:
        return Centroids(self.centres, self.encoder.one_hot, self.ids > 0)

    def _join(self, rows: Encoded, slot: Array, distance: Array) -> None:
        add_points(self._sums, slot, rows.numbers, rows.bins, self.encoder.one_hot)
        for power in range(3):
            self._moments[:, power] += np.bincount(slot + 1, distance**power, MAX_CLUSTERS + 1)[1:]

    def _spread(self) -> tuple[Array, Array]:
        """The mean and mean square of distance to the centre; the usual ones where rows are few."""
        total = self._moments.sum(axis=0)
        n, first, second = (self._moments + _BIRTH_SIZE * total / total[0]).T
        return first / n, second / n

    def _reaches(self) -> Array:
        """How far from its centre a cluster covers: at least half the threshold, as published."""
        mean, square = self._spread()
        reach = mean + _REACH * np.sqrt(np.maximum(square - mean**2, 0))
        return np.asarray(np.maximum(reach, self.distance_threshold / 2))

    def _cluster_uncovered(self, rows: Encoded) -> list[int]:
        at = np.concatenate([self._uncovered_at, np.full(len(rows), self.row)])
        recent = np.flatnonzero(at > self.row - HALF_LIFE)[-_MAX_UNCOVERED:]
        rows, at = Encoded.concat([self._uncovered, rows])[recent], at[recent]
        born, left = [], np.ones(len(rows), bool)
        if len(rows) >= _BIRTH_SIZE:
            points = self.encoder.points(rows)
            labels = complete_linkage(points, self.distance_threshold)
            for label in np.flatnonzero(np.bincount(labels) >= _BIRTH_SIZE):
                born.append(self._give_birth(points[labels == label]))
                left &= labels != label
        self._uncovered, self._uncovered_at = rows[left], at[left]
        return born

    def _give_birth(self, points: Array) -> int:
        """Make a cluster in a free slot, or else in that of the smallest."""
        slot, self.n_born = int(self.sizes.argmin()), self.n_born + 1
        distance = np.linalg.norm(points - points.mean(axis=0), axis=1)
        self.ids[slot], self.born[slot], self._sums[slot] = self.n_born, self.row, points.sum(0)
        self._moments[slot] = len(points), distance.sum(), distance @ distance
        return slot

    def _merge_neighbours(self) -> list[tuple[int, int]]:
        """Merge clusters whose centres are close: for the threshold, and for their spread."""
        used = np.flatnonzero(self.ids)
        centres = self.centres[used]
        products = centres @ centres.T
        gaps = products.diagonal() + products.diagonal()[:, None] - 2 * products
        square = self._spread()[1][used]
        # A centre of few rows is itself uncertain.
        near = square * (_SAME_POPULATION**2 / 2 / (len(self.encoder.names) or 1))
        near += square / np.maximum(self.sizes[used], _BIRTH_SIZE)
        close = gaps <= np.minimum(near + near[:, None], (self.distance_threshold / 2) ** 2)
        pairs = np.argwhere(close & (self.ids[used][:, None] > self.ids[used]))
        merged = []
        for newer, older in used[pairs[np.argsort(gaps[*pairs.T], kind="stable")]].tolist():
            if self.ids[newer] and self.ids[older]:
                self._sums[older] += self._sums[newer]
                self._moments[older] += self._moments[newer]
                self._drop(newer)
                merged.append((newer, older))
        return merged

    def _fade(self, kept: float) -> None:
        self._sums *= kept
        self._moments *= kept

    def _drop_faded(self) -> None:
        self._drop(self.sizes < min(MIN_ROWS, self.sizes.max()))

    def _drop(self, slots: int | Array) -> None:
        self.ids[slots] = self._sums[slots] = self._moments[slots] = 0
