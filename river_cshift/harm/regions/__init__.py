"""Families of regions. A new one implements the two protocols of `base`."""

from .base import Family, RegionSet, contains, most_like, spread, totals
from .boxes import Boxes, BoxFamily
from .clusters import BallFamily, Balls, CellFamily, Cells

__all__ = [
    "BallFamily",
    "Balls",
    "BoxFamily",
    "Boxes",
    "CellFamily",
    "Cells",
    "Family",
    "RegionSet",
    "contains",
    "most_like",
    "spread",
    "totals",
]
