"""Old boxes, balls and cells as regions."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from ...data.counts import Array
from ...data.encoder import Encoded, FeatureEncoder
from ...harm.ranking import Area
from ...harm.regions import Boxes
from ...harm.regions.base import pack
from .features import decode, old_bins, old_order

_ANY = 2**32 - 1  # the mask of a feature that a box says nothing about


@dataclass(frozen=True, eq=False)
class ConvertedRegion:
    """The rows that are nearest to one of some `centres`, and within a radius of it."""

    encoder: FeatureEncoder
    centres: Array
    index: int = 0
    squared_radius: float = math.inf

    def members(self, rows: Encoded) -> Array:
        points = self.encoder.points(rows)[:, : self.centres.shape[1]]  # a ball may skip some
        distances = cdist(points, self.centres, "sqeuclidean")
        nearest = distances.argmin(axis=1) == self.index
        return pack((nearest & (distances[:, self.index] <= self.squared_radius))[:, None])


@dataclass(frozen=True, eq=False)
class RecodedRegion:
    """A region in its own `encoder`'s bins, for rows that the `source` has encoded."""

    region: Any
    source: FeatureEncoder

    def members(self, rows: Encoded) -> Array:
        own = self.region.encoder.encode(decode(self.source, rows))
        return np.asarray(self.region.members(own))


def region_of(shape: Any) -> Any:
    """A shape's region, or None if it holds all rows."""
    if hasattr(shape, "masks"):
        return box_of(shape) if (shape.masks != _ANY).any() else None
    if hasattr(shape, "centre"):
        return ConvertedRegion(shape.space, shape.centre[None], 0, float(shape.squared_radius))
    return ConvertedRegion(shape.space, shape.centroids, int(shape.index))


def area_of(shape: Any) -> Area:
    """What is carved out of a cell may have cuts of its own."""
    others = (region_of(o) or Boxes.everywhere(o.space) for o in getattr(shape, "carved", ()))
    carved: list[Any] = [RecodedRegion(other, shape.space) for other in others]
    return Area(region_of(shape), tuple(carved))


def box_of(box: Any) -> Boxes:
    encoder = box.space
    masks = {j: int(m) for j, m in zip(old_order(encoder), box.masks, strict=True) if m != _ANY}
    if not masks:
        return Boxes.everywhere(encoder)
    allowed = [mask >> old_bins(encoder.features[j]) & 1 for j, mask in masks.items()]
    return Boxes(encoder, np.array([list(masks)]), np.array([allowed], bool), np.zeros(1))
