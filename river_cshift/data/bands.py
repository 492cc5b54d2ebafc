"""A numeric sensitive attribute as a few named bands."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from .feature import as_number
from .groups import is_unknown


def band_names(cuts: Sequence[float]) -> list[str]:
    """The names of the bands that rising `cuts` make.

    >>> band_names([25, 60])
    ['under 25', '25 to under 60', '60 and over']
    """
    between = [f"{low:g} to under {high:g}" for low, high in itertools.pairwise(cuts)]
    return [f"under {cuts[0]:g}", *between, f"{cuts[-1]:g} and over"]


def read_bands(
    bands: Any, attributes: Sequence[Hashable]
) -> dict[Any, tuple[list[float], list[str]]]:
    """Check a `bands` argument, and return each attribute's cuts and the names of its bands."""
    if not isinstance(bands, Mapping):
        raise TypeError(f"bands must be a dict such as {{'age': [25, 60]}}, got {bands!r}")
    read = {}
    for name, given in bands.items():
        if name not in attributes:
            raise ValueError(f"bands: {name!r} is not a sensitive attribute")
        several = hasattr(given, "__iter__") and not isinstance(given, str)
        cuts = sorted(set(map(as_number, given if several else [given])))
        if not cuts or any(map(math.isnan, cuts)):
            raise ValueError(f"bands: the cuts of {name!r} must be finite numbers, got {given!r}")
        read[name] = cuts, band_names(cuts)
    return read


def banded(group: Any, attributes: Sequence[Hashable], bands: Mapping[Any, Any]) -> Any:
    """A group, or an intersection, with each number replaced by its band."""
    parts = list(group) if len(attributes) > 1 else [group]
    for k, name in enumerate(attributes):
        if name in bands and not is_unknown(parts[k]):
            if math.isnan(number := as_number(parts[k])):
                raise ValueError(f"{name!r} has bands, so it must be a number or None")
            cuts, names = bands[name]
            parts[k] = names[bisect.bisect_right(cuts, number)]
    return tuple(parts) if len(attributes) > 1 else parts[0]
