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

    def __init__(self, points: Array, n_numeric: int, distance_threshold: float | None) -> None:
        sample = points[:: -(-len(points) // _SAMPLE)]
        self.distance_threshold = distance_threshold or choose_threshold(sample)
        views = [(sample, self.distance_threshold)]
        if 1 < n_numeric < sample.shape[1]:  # categories would hide a neighbourhood in the numbers
            views.append((sample[:, :n_numeric], choose_threshold(sample[:, :n_numeric])))
        self._centres = [_largest(*view, _MAX_CENTRES // len(views)) for view in views]
        self.centres = [centre for centres in self._centres for centre in centres]
        ordered = np.sort(self._distances(sample), axis=0)
        self.squared_radii = ordered[(RING_SHARES * len(sample)).astype(int)]

    def rings(self, points: Array) -> Array:
        """For each row and centre, the smallest ball that holds the row."""
        return _rings(self._distances(points), self.squared_radii)

    def _distances(self, points: Array) -> Array:
        parts = [squared_distances(points, centres) for centres in self._centres]
        return parts[0] if len(parts) == 1 else np.hstack(parts)


def _largest(points: Array, distance_threshold: float, n: int) -> Array:
    labels = complete_linkage(points, _FINER * distance_threshold)
    clusters = Clusters.of(points, labels, np.zeros_like(labels))
    return np.asarray(clusters.centroids[np.argsort(-clusters.sizes, kind="stable")[:n]])


def squared_distances(points: Array, centres: Array) -> Array:
    """From each point to each centre, in as many first coordinates as the centres have."""
    return _distances(np.ascontiguousarray(points), np.ascontiguousarray(centres.T, np.float32))


@kernel
def _distances(points: Array, centres: Array) -> Array:
    out = np.zeros((len(points), centres.shape[1]), np.float32)
    for i in range(len(points)):
        for j in range(len(centres)):
            value = np.float32(points[i, j])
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
