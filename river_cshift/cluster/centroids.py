"""Distances from encoded rows to a set of centres."""

from __future__ import annotations

import math

import numpy as np

from .._kernel import inlined, kernel
from ..data.counts import Array
from ..data.encoder import Encoded


class Centroids:
    """Centres among an encoder's points. One that is not `in_use` is infinitely far from any row.

    Categories are looked up through `one_hot`, so their many coordinates cost no more than one.
    """

    def __init__(self, centres: Array, one_hot: Array, in_use: Array | bool = True) -> None:
        self.one_hot = one_hot
        self.coordinates = np.ascontiguousarray(centres.T, np.float32)
        self.norms = np.where(in_use, (centres**2).sum(axis=1), np.inf).astype(np.float32)

    def __len__(self) -> int:
        return len(self.norms)

    def squared_distances(self, rows: Encoded) -> Array:
        return _distances(rows.numbers, rows.bins, self.one_hot, self.coordinates, self.norms)

    def nearest(self, rows: Encoded) -> Array:
        return self.assign(rows)[0]

    def assign(self, rows: Encoded) -> tuple[Array, Array]:
        """Each row's nearest centre, and its distance from that."""
        return _assign(rows.numbers, rows.bins, self.one_hot, self.coordinates, self.norms)


@inlined
def _row_distances(
    out: Array, numbers: Array, bins: Array, i: int, one_hot: Array, centres: Array, norms: Array
) -> None:
    own = np.float32(0)
    for k in range(len(out)):
        out[k] = norms[k]
    for j in range(len(one_hot)):
        numeric = j < numbers.shape[1]
        coordinate = j if numeric else one_hot[j, bins[i, j]]
        if coordinate >= 0:
            value = np.float32(numbers[i, j] if numeric else 1)
            own += value * value
            for k in range(len(out)):
                out[k] -= (value + value) * centres[np.uint64(coordinate), k]
    for k in range(len(out)):
        out[k] = abs(out[k] + own)  # rounding can leave it just under 0


@kernel
def _distances(numbers: Array, bins: Array, one_hot: Array, centres: Array, norms: Array) -> Array:
    out = np.empty((len(bins), len(norms)), np.float32)
    for i in range(len(bins)):
        _row_distances(out[i], numbers, bins, i, one_hot, centres, norms)
    return out


@kernel
def _assign(
    numbers: Array, bins: Array, one_hot: Array, centres: Array, norms: Array
) -> tuple[Array, Array]:
    nearest, distance = np.empty(len(bins), np.int64), np.empty(len(bins))
    squares = np.empty(len(norms), np.float32)
    # Positive floats are ordered as their bits are, and a minimum of integers vectorises.
    bits = squares.view(np.int32)
    for i in range(len(bins)):
        _row_distances(squares, numbers, bins, i, one_hot, centres, norms)
        least = np.int64(2**63 - 1)
        for k in range(len(bits)):
            least = min(least, np.int64(bits[k]) << 32 | k)
        nearest[i] = least & 0xFFFFFFFF
        distance[i] = math.sqrt(squares[nearest[i]])
    return nearest, distance


@kernel
def add_points(sums: Array, cluster: Array, numbers: Array, bins: Array, one_hot: Array) -> None:
    """Add each row's point to the sum of its cluster, unless that is -1."""
    for i in range(len(bins)):
        for j in range(len(one_hot) if cluster[i] >= 0 else 0):
            if j < numbers.shape[1]:
                sums[cluster[i], j] += numbers[i, j]
            elif one_hot[j, bins[i, j]] >= 0:
                sums[cluster[i], one_hot[j, bins[i, j]]] += 1
