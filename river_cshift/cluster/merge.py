"""The merge strategy: Algorithm 2 of the C-SHIFT paper."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import spatial

from ..data.counts import Array


@dataclass(frozen=True)
class Clusters:
    """A cluster model. It keeps sums, not rows, so a cluster's memory does not grow with it.

    Attributes
    ----------
    sums
        The sum of each cluster's points.
    votes
        How many of each cluster's rows were predicted as each class.
    """

    sums: Array
    votes: Array

    @classmethod
    def of(cls, points: Array, labels: Array, classes: Array) -> Clusters:
        """Summarise points by their cluster labels and the numbers of their predicted classes."""
        size = labels.max(initial=-1) + 1
        sums = np.zeros((size, points.shape[1]))
        votes = np.zeros((size, classes.max(initial=0) + 1))
        np.add.at(sums, labels, points)
        np.add.at(votes, (labels, classes), 1)
        return cls(sums, votes)

    @property
    def sizes(self) -> Array:
        return np.asarray(self.votes.sum(axis=1))

    @property
    def centroids(self) -> Array:
        return np.asarray(self.sums / self.sizes[:, None])


def merge(
    previous: Clusters, points: Array, labels: Array, classes: Array, distance_threshold: float
) -> tuple[Clusters, Array, Array]:
    """Merge a chunk's clusters, given by `labels`, into the previous cluster model.

    A row that joins a cluster lies within half the threshold of that cluster's old centroid. So a
    cluster whose rows were within R of their centroid has a diameter of at most R + threshold / 2
    after the merge, or its old diameter, or the threshold, whichever is largest. That can exceed
    the threshold.

    Returns
    -------
    The merged model, each row's cluster in it, and each of its clusters' index in `previous` (-1
    for a new one). Previous clusters that nothing joined are dropped.
    """
    current = Clusters.of(points, labels, classes)
    old_centroids, old_class = previous.centroids, previous.votes.argmax(axis=1)
    pairs = spatial.KDTree(current.centroids).sparse_distance_matrix(
        spatial.KDTree(old_centroids), distance_threshold, output_type="ndarray"
    )
    # No row can be within half the threshold of a centroid that is this far from its own.
    reach = np.zeros(len(current.sums))
    np.maximum.at(reach, labels, np.linalg.norm(points - current.centroids[labels], axis=1))
    pairs = pairs[pairs["v"] <= (reach[pairs["i"]] + distance_threshold / 2) * (1 + 1e-9)]

    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    labels, origin = labels.copy(), [-1] * len(members)
    matched, taken = set(), set()
    for i, j, _ in np.sort(pairs, order=("v", "i", "j")).tolist():
        if i in matched or j in taken:
            continue
        rows = members[i]
        distances = np.linalg.norm(points[rows] - old_centroids[j], axis=1)
        near = rows[distances <= distance_threshold / 2]
        if not len(near) or np.bincount(classes[near]).argmax() != old_class[j]:
            continue
        matched.add(i)
        taken.add(j)
        if len(near) == len(rows):
            origin[i] = j
        else:
            labels[near] = len(origin)
            origin.append(j)

    origins, new = np.array(origin), Clusters.of(points, labels, classes)
    width = max(new.votes.shape[1], previous.votes.shape[1])
    votes = sum(
        np.pad(v, [(0, 0), (0, width - v.shape[1])])
        for v in (new.votes, carry(previous.votes, origins))
    )
    return Clusters(new.sums + carry(previous.sums, origins), np.asarray(votes)), labels, origins


def carry(values: Array, origins: Array) -> Array:
    """Per-cluster `values` of the previous model, in the merged model's order; 0 for new ones."""
    carried = values[origins]
    carried[origins < 0] = 0
    return np.asarray(carried)
