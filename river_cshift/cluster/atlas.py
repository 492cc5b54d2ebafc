"""Overlapping neighbourhoods that pool a reference's clusters."""

from __future__ import annotations

import numpy as np

from .._kernel import kernel
from ..rows.counts import Array
from .linkage import complete_linkage
from .merge import Clusters
from .threshold import choose_threshold

RING_SHARES = np.array([0.02, 0.04, 0.07, 0.12, 0.2])
_MAX_CENTRES = 64
_SAMPLE = 1_000
_FINER = 0.7  # centres come from tighter clusters than regions do, to cover dense areas well


class Atlas:
    """Balls around the largest clusters, each holding a set share of the reference rows."""

    def __init__(self, points: Array, distance_threshold: float | None) -> None:
        sample = points[:: -(-len(points) // _SAMPLE)]
        self.distance_threshold = distance_threshold or choose_threshold(sample)
        labels = complete_linkage(sample, _FINER * self.distance_threshold)
        clusters = Clusters.of(sample, labels, np.zeros_like(labels))
        self.centres = clusters.centroids[np.argsort(-clusters.sizes, kind="stable")[:_MAX_CENTRES]]
        ordered = np.sort(squared_distances(sample, self.centres), axis=0)
        self.squared_radii = ordered[(RING_SHARES * len(sample)).astype(int)]

    def rings(self, points: Array) -> Array:
        """For each row and centre, the smallest ball that holds the row."""
        return _rings(squared_distances(points, self.centres), self.squared_radii)


def squared_distances(points: Array, centres: Array) -> Array:
    """From each point to each centre."""
    return _distances(
        np.ascontiguousarray(points, np.float32), np.ascontiguousarray(centres.T, np.float32)
    )


@kernel
def _distances(points: Array, centres: Array) -> Array:
    out = np.zeros((len(points), centres.shape[1]), np.float32)
    for i in range(len(points)):
        for j in range(points.shape[1]):
            value = points[i, j]
            for k in range(centres.shape[1]):
                step = centres[j, k] - value
                out[i, k] += step * step
    return out


@kernel
def _rings(distances: Array, radii: Array) -> Array:
    rings = np.zeros(distances.shape, np.uint8)
    for i in range(len(distances)):
        for ring in range(len(radii)):
            for k in range(distances.shape[1]):
                rings[i, k] += np.uint8(distances[i, k] > radii[ring, k])
    return rings
