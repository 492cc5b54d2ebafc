"""Exact complete linkage at a distance threshold, in memory linear in the rows.

A nearest-neighbour chain merges reciprocal neighbours. A cluster with no neighbour within the
threshold is final. The search for a neighbour prunes with a lower bound: the largest squared
distance between two clusters is at least their mean squared distance, which is that of their
centroids plus both variances.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._intrinsics import lowest_bit
from .._kernel import inlined, kernel
from ..data.counts import Array
from .blocks import WIDTH, box_bounds, build_blocks, centroid_bounds, place
from .farthest import farthest, farthest_of_few

_FLOAT32_ERROR = 2.0**-22


def complete_linkage(X: Any, distance_threshold: float) -> Array:
    """Cluster rows so that no two in a cluster are more than `distance_threshold` apart.

    The partition is that of SciPy's `fcluster(linkage(X, "complete"), distance_threshold,
    "distance")`, except that tied distances may be merged in another order.

    Parameters
    ----------
    X
        A 2-D array of finite numbers, one row a point.
    distance_threshold
        The largest Euclidean diameter that a cluster may have.

    Returns
    -------
    One label a row, numbered from 0 in order of first appearance.

    Examples
    --------
    >>> from river_cshift.cluster import complete_linkage
    >>> complete_linkage([[0.0], [5.0], [1.0], [2.5], [5.5]], distance_threshold=2)
    array([0, 1, 0, 2, 1])
    """
    X = np.asarray(X, dtype=float)
    if X.ndim != 2:
        raise ValueError(f"X must be a 2-D array, got {X.ndim} dimension(s)")
    if not distance_threshold >= 0:
        raise ValueError(f"distance_threshold must be 0 or more, got {distance_threshold!r}")
    if not X.size:
        return np.zeros(len(X), np.int64)
    largest = max(X.max(), -X.min())
    if not math.isfinite(largest):
        raise ValueError("X holds NaN or infinity")
    # A power of two changes no digit, and keeps the squares within range.
    unit = 2.0 ** min(20 - math.frexp(largest)[1], 1000)
    X = np.multiply(X, unit, order="C")
    sample = np.sort(X[:: len(X) // 16 + 1], axis=0)
    threshold = min(float(distance_threshold) * unit, 1e15)
    return _link(X, X - sample[len(sample) // 2], _largest_square(threshold))


def _largest_square(threshold: float) -> float:
    """The largest float whose root is within `threshold`, so that the boundary is SciPy's."""
    square = threshold * threshold
    while math.sqrt(math.nextafter(square, math.inf)) <= threshold:
        square = math.nextafter(square, math.inf)
    return square


@kernel
def _link(X: Array, centroid: Array, limit: float) -> Array:
    n, d = X.shape
    origin = X[0] - centroid[0]
    variance, size = np.zeros(n), np.ones(n, np.int64)
    # A cluster is named after its first member; members form a linked list.
    following, last, parent = np.full(n, -1), np.arange(n), np.arange(n)
    active, slot = np.ones(n, np.bool_), np.zeros(n, np.int64)
    chain, link = np.empty(n, np.int64), np.empty(n)
    candidates, bounds = np.empty(n, np.int64), np.empty(n, np.float32)
    query, block_bounds = np.zeros(d + d % 2, np.float32), np.empty(n // WIDTH + 1, np.float32)
    near = np.empty(WIDTH, np.float32)
    rows, scratch, terms = np.empty(n, np.int64), np.empty(n * d), np.empty((3, n))
    # Clusters only grow apart, so a distance once seen stays a lower bound.
    pairs = np.full(4096 if n < 2_000 else 65536, -1)
    apart_by = np.empty(len(pairs))

    ids, centres, spreads, low, high = build_blocks(centroid, variance, active, slot)
    n_active = n_indexed = n
    depth = cursor = 0
    while n_active:
        if 2 * n_active < n_indexed and n_indexed > 2 * WIDTH:
            ids, centres, spreads, low, high = build_blocks(centroid, variance, active, slot)
            n_indexed, cursor = n_active, 0
        if not depth:
            while ids[cursor] < 0 or not active[ids[cursor]]:
                cursor = (cursor + 1) % len(ids)
            chain[0], depth = ids[cursor], 1
        a = chain[depth - 1]
        # On a tie the previous link wins, which ends the chain.
        nearest, best = (chain[depth - 2], link[depth - 1]) if depth > 1 else (-1, limit)

        norm = 0.0
        for j in range(d):
            query[j] = centroid[a, j]
            norm += centroid[a, j] ** 2
        error = _FLOAT32_ERROR * math.sqrt(norm) + 1e-8
        home = slot[a] // WIDTH
        # The cluster's own block goes first: a near neighbour there prunes most of the rest.
        for at_home in (True, False):
            if nearest >= 0 and best == 0:
                break
            reach = _reach(best, variance[a], error, d)
            if not at_home:
                box_bounds(low, high, query, block_bounds)
                block_bounds[home] = np.inf
            found = 0
            for block in range(home if at_home else 0, home + 1 if at_home else len(centres)):
                if not at_home and block_bounds[block] > reach:
                    continue
                close = centroid_bounds(centres, spreads, block, query, reach, near)
                while close:
                    k = lowest_bit(close)
                    close &= close - np.uint64(1)
                    candidates[found], bounds[found] = ids[block * WIDTH + k], near[k]
                    found += candidates[found] != a
            # The likeliest candidate goes first; the rest need only beat it.
            first = 0
            for k in range(found):
                first = k if bounds[k] < bounds[first] else first
            for k in range(-1 if found else 0, found):
                if k == first or bounds[first if k < 0 else k] > reach:
                    continue
                b = candidates[first if k < 0 else k]
                if nearest >= 0 and best == 0:
                    break
                if depth > 1 and b == chain[depth - 2]:
                    continue
                pair = min(a, b) * n + max(a, b)
                entry = (pair * 2654435761 >> 8) & len(pairs) - 1
                if pairs[entry] == pair and apart_by[entry] > best:
                    continue
                if size[a] * size[b] <= 4 * (size[a] + size[b]):
                    distance = farthest_of_few(X, following, a, b, best)
                else:
                    distance = farthest(
                        X, following, size, centroid, origin, a, b, best, rows, scratch, terms
                    )
                pairs[entry], apart_by[entry] = pair, distance
                if distance < best or (distance == best and nearest < 0):
                    nearest, best = b, distance
                    reach = _reach(best, variance[a], error, d)

        if nearest >= 0 and (depth == 1 or nearest != chain[depth - 2]):
            chain[depth], link[depth] = nearest, best
            depth += 1
            continue
        if nearest >= 0:
            depth -= 1
            if size[a] > size[nearest]:  # the larger keeps its name, and its known distances
                a, nearest = nearest, a
            parent[a] = nearest
            if best > 0:  # a duplicate adds nothing to its cluster's shape
                share = size[a] / (size[a] + size[nearest])
                apart = 0.0
                for j in range(d):
                    step = centroid[a, j] - centroid[nearest, j]
                    centroid[nearest, j] += share * step
                    apart += step * step
                variance[nearest] += share * (variance[a] - variance[nearest] + (1 - share) * apart)
                size[nearest] += size[a]
                following[last[nearest]], last[nearest] = a, last[a]
                place(centres, spreads, low, high, slot[nearest], centroid, variance, nearest)
        depth -= 1
        active[a] = False
        spreads[slot[a]] = np.inf
        n_active -= 1
    return _number(parent)


@inlined
def _reach(best: float, variance: float, error: float, d: int) -> float:
    """The largest float32 bound that a cluster within `best` could show, rounding allowed for."""
    room = math.sqrt(max(best - variance, 0.0) + 1e-9 * best)
    return np.float32((room + error) ** 2 * (1 + (d + 16) * _FLOAT32_ERROR))  # type: ignore[return-value]


@kernel
def _number(parent: Array) -> Array:
    labels, numbers = np.empty(len(parent), np.int64), np.full(len(parent), -1)
    count = 0
    for i in range(len(parent)):
        root = i
        while parent[root] != root:
            parent[root] = parent[parent[root]]
            root = parent[root]
        if numbers[root] < 0:
            numbers[root] = count
            count += 1
        labels[i] = numbers[root]
    return labels
