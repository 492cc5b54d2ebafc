"""The complete-linkage distance between two clusters."""

from __future__ import annotations

import math

import numpy as np

from .._kernel import inlined, kernel
from ..data.counts import Array


@inlined
def _squared(X: Array, a: int, b: int) -> float:
    total = 0.0
    for j in range(X.shape[1]):
        total += (X[a, j] - X[b, j]) ** 2
    return total


@inlined
def farthest_of_few(X: Array, following: Array, p: int, b: int, limit: float) -> float:
    """The largest squared distance between clusters `p` and `b`, or any above `limit`."""
    largest, q = 0.0, b
    while p >= 0 and largest <= limit:
        largest = max(largest, _squared(X, p, q))
        p, q = (p, following[q]) if following[q] >= 0 else (following[p], b)
    return largest


@kernel
def farthest(
    X: Array,
    following: Array,
    size: Array,
    centroid: Array,
    origin: Array,
    a: int,
    b: int,
    limit: float,
    rows: Array,
    scratch: Array,
    terms: Array,
) -> float:
    """The same between large clusters, skipping the rows that cannot be the farthest."""
    n_a, n_b, d = size[a], size[b], X.shape[1]
    largest = 0.0
    # For rows p and q of clusters with centroids P and Q, Cauchy-Schwarz gives
    # |p - q|² <= |p - Q|² + |q - P|² - |P - Q|² + 2 |p - P| |q - Q|.
    across_a, radius_a, pole = _survey(X, following, centroid, origin, a, b, 0, rows, terms)
    q = b
    while q >= 0:
        largest = max(largest, _squared(X, pole, q))
        if largest > limit:
            return largest
        q = following[q]
    across_b, radius_b, _ = _survey(X, following, centroid, origin, b, a, n_a, rows, terms)
    apart = _squared(centroid, a, b) - 1e-6 * (across_a + across_b) - 1e-8 * math.sqrt(largest)
    kept = 0
    for s in range(n_a, n_a + n_b):
        if terms[0, s] + across_a - apart + 2 * terms[1, s] * radius_a >= largest:
            rows[n_a + kept] = rows[s]
            kept += 1
    others, distances = scratch[: d * kept].reshape(d, kept), terms[2]
    for k in range(kept):
        for j in range(d):
            others[j, k] = X[rows[n_a + k], j]
    for s in range(n_a):
        if terms[0, s] + across_b - apart + 2 * terms[1, s] * radius_b < largest:
            continue
        for k in range(kept):
            distances[k] = 0
        for j in range(d):
            value = X[rows[s], j]
            for k in range(kept):
                distances[k] += (others[j, k] - value) ** 2
        for k in range(kept):
            # Recomputed one way, so that a pair's distance is the same from both sides.
            if distances[k] > largest * (1 - 1e-12):
                largest = max(largest, _squared(X, rows[s], rows[n_a + k]))
        if largest > limit:
            break
    return largest


@inlined
def _survey(
    X: Array,
    following: Array,
    centroid: Array,
    origin: Array,
    own: int,
    other: int,
    s: int,
    rows: Array,
    terms: Array,
) -> tuple[float, float, int]:
    """List a cluster's rows from position `s`, with their distances from both centroids."""
    across, radius, pole, p = -1.0, 0.0, own, own
    while p >= 0:
        to_other = to_own = 0.0
        for j in range(X.shape[1]):
            value = X[p, j] - origin[j]
            to_other += (value - centroid[other, j]) ** 2
            to_own += (value - centroid[own, j]) ** 2
        rows[s], terms[0, s], terms[1, s] = p, to_other, np.sqrt(to_own)
        radius = max(radius, terms[1, s])
        if to_other > across:
            across, pole = to_other, p
        p, s = following[p], s + 1
    return across, radius, pole
