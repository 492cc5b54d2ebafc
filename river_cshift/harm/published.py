"""The chunk-wise algorithm as published: cluster, merge, then score."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..cluster import Clusters, complete_linkage, merge
from ..cluster.merge import carry
from ..rows.counts import Array, widen
from .score import HarmScores, harm_scores, published_losses

# Given each row's cluster and the number of clusters, counts of shape (clusters, groups, cells).
Count = Callable[[Array, int], Array]


class ClusterModel:
    """The cluster model of section 4.2, with the counts that Algorithm 1 reads.

    `classes` are the numbers of the predicted classes. After `update`, `reference`, `serving` and
    `whole` hold each cluster's counts of reference rows, of the last chunk's rows and of all its
    rows.
    """

    def __init__(self, points: Array, classes: Array, count: Count, distance_threshold: float):
        self.distance_threshold = distance_threshold
        labels = complete_linkage(points, distance_threshold)
        self.clusters = Clusters.of(points, labels, classes)
        self.reference = self.whole = count(labels, len(self.clusters.sums))
        self.serving = np.zeros_like(self.reference)
        self.baseline = self.reference.sum(axis=0)

    def update(self, points: Array, classes: Array, count: Count) -> Array:
        """Cluster a chunk, merge it in, and return each of its rows' cluster."""
        labels = complete_linkage(points, self.distance_threshold)
        self.clusters, labels, origins = merge(
            self.clusters, points, labels, classes, self.distance_threshold
        )
        self.serving = count(labels, len(origins))
        n_groups = self.serving.shape[1]
        self.baseline = widen(self.baseline, n_groups)
        self.reference = widen(carry(self.reference, origins), n_groups)
        self.whole = widen(carry(self.whole, origins), n_groups) + self.serving
        return labels

    def scores(self, fairness_weight: float) -> HarmScores:
        losses = published_losses(self.reference, self.serving, self.whole, self.baseline)
        return harm_scores(*losses, fairness_weight)
