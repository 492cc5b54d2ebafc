"""The shapes that a region can have. Each says which encoded rows it holds."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..cluster.atlas import squared_distances
from ..rows.counts import Array
from ..rows.space import MISSING, Feature, Space
from .scan import ANY, best_box, rows_in


class Shape(Protocol):
    @property
    def space(self) -> Space: ...

    def holds(self, values: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class Box:
    """Conditions on a few features. With none, it holds every row."""

    space: Space
    masks: Array

    @classmethod
    def everywhere(cls, space: Space) -> Box:
        return cls(space, np.full(len(space.features), ANY))

    @classmethod
    def around(cls, space: Space, bins: Array, inside: Array) -> Box:
        """The box that best matches the rows `inside`."""
        gain = (inside - inside.mean()).astype(np.float32)
        variance = np.full(len(inside), max(inside.var(), 1e-3), np.float32)
        _, masks = best_box(bins, space.n_bins, space.categorical, gain, variance, False, 2)
        return cls(space, masks).opened(bins)

    @property
    def conditions(self) -> list[tuple[Feature, int]]:
        pairs = zip(self.space.features, self.masks.tolist(), strict=True)
        return [(feature, mask) for feature, mask in pairs if mask != ANY]

    def holds(self, values: Array) -> Array:
        return self.holds_bins(self.space.bins(values))

    def holds_bins(self, bins: Array) -> Array:
        inside = np.zeros(len(bins), bool)
        inside[rows_in(bins, self.masks, np.empty(len(bins), np.uint64))] = True
        return inside

    def opened(self, bins: Array) -> Box:
        """The box without the conditions and bounds that keep out next to none of these rows."""
        masks, most = self.masks.copy(), 1.03 * self.holds_bins(bins).sum()
        for j in np.flatnonzero(masks != ANY):
            feature, mask = self.space.features[j], int(masks[j])
            widenings = [ANY]
            if feature.codes is None and not mask >> MISSING:
                widenings += [(mask & -mask) - 1, (1 << feature.n_bins) - (1 << mask.bit_length())]
            for wider in widenings:
                masks[j] = mask | wider
                if Box(self.space, masks).holds_bins(bins).sum() <= most:
                    mask |= wider
            masks[j] = mask
        return Box(self.space, masks)

    @property
    def price(self) -> float:
        """Nats that choosing this box costs: exp(-price) sums to at most 1 over all boxes."""
        conditions = self.conditions
        choices = (2 if len(conditions) == 2 else 4) * math.comb(len(self.masks), len(conditions))
        price = math.log(choices)
        for feature, mask in conditions:
            n, size = feature.n_bins, mask.bit_count()
            if mask >> MISSING:
                price += math.log(20)
            elif feature.codes is not None:
                price += math.log(math.comb(n, size) * 2**size / 0.95)
            elif mask & 0b11 or mask >> n - 2:  # open to one end
                price += math.log(4 * n / 0.6)
            else:
                price += math.log(math.comb(n - 3, 2) / 0.35)
        return price


@dataclass(frozen=True, eq=False)
class Ball:
    """The rows near a centre."""

    space: Space
    centre: Array
    squared_radius: float

    def holds(self, values: Array) -> Array:
        distances = squared_distances(self.space.points(values), self.centre[None])
        return np.asarray(distances[:, 0] <= self.squared_radius)


@dataclass(frozen=True, eq=False)
class Cell:
    """The rows nearest to one cluster's centroid, less those in `carved`."""

    space: Space
    centroids: Array
    index: int
    carved: tuple[Shape, ...] = ()

    def holds(self, values: Array) -> Array:
        inside = nearest(self.space.points(values), self.centroids) == self.index
        for shape in self.carved:
            inside &= ~shape.holds(values)
        return np.asarray(inside)


def nearest(points: Array, centroids: Array) -> Array:
    """Each point's nearest centroid."""
    starts = range(0, max(len(points), 1), 2_000)
    return np.concatenate(
        [squared_distances(points[i : i + 2_000], centroids).argmin(axis=1) for i in starts]
    )
