"""Distances from encoded rows to a set of centres."""

from __future__ import annotations

import numpy as np

from .._kernel import kernel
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
        return np.asarray(self.squared_distances(rows).argmin(axis=1))


@kernel
def _distances(numbers: Array, bins: Array, one_hot: Array, centres: Array, norms: Array) -> Array:
    out = np.zeros((len(bins), len(norms)), np.float32)
    for i in range(len(bins)):
        own = np.float32(0)
        for j in range(len(one_hot)):
            numeric = j < numbers.shape[1]
            coordinate = j if numeric else one_hot[j, bins[i, j]]
            if coordinate >= 0:
                value = np.float32(numbers[i, j] if numeric else 1)
                own += value * value
                for k in range(len(norms)):
                    out[i, k] += value * centres[coordinate, k]
        for k in range(len(norms)):
            out[i, k] = max(own + norms[k] - np.float32(2) * out[i, k], np.float32(0))
    return out


@kernel
def add_points(sums: Array, cluster: Array, numbers: Array, bins: Array, one_hot: Array) -> None:
    """Add each row's point to the sum of its cluster, unless that is -1."""
    for i in range(len(bins)):
        for j in range(len(one_hot) if cluster[i] >= 0 else 0):
            if j < numbers.shape[1]:
                sums[cluster[i], j] += numbers[i, j]
            elif one_hot[j, bins[i, j]] >= 0:
                sums[cluster[i], one_hot[j, bins[i, j]]] += 1
