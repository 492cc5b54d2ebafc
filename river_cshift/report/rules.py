"""Regions in the user's own words."""

from __future__ import annotations

from ..harm.shapes import Box
from ..rows.counts import Array
from ..rows.space import MISSING, OTHER, Feature, Space
from .rates import show


def exact_rule(box: Box) -> str:
    conditions = (_condition(feature, mask) for feature, mask in box.conditions)
    return " and ".join(conditions) or "all rows"


def rough_rule(space: Space, bins: Array, inside: Array) -> str:
    if inside.all():
        return "all rows"
    box = Box.around(space, bins, inside)
    return f"roughly {exact_rule(box)}" if box.conditions else "no simple rule holds"


def _condition(feature: Feature, mask: int) -> str:
    name = feature.name
    if mask >> MISSING:
        return f"{name} is missing"
    if feature.codes is not None:
        chosen = [show(v) for v, code in feature.codes.items() if mask >> code & 1]
        rest = [show(v) for v, code in feature.codes.items() if not mask >> code & 1]
        if 0 < len(rest) < len(chosen) and (mask >> OTHER & 1 or len(chosen) > 3):
            return f"{name} is not {' or '.join(rest)}"
        return f"{name} is {' or '.join(chosen + ['new or rare'] * (mask >> OTHER & 1))}"
    first, last = (mask & -mask).bit_length() - 1, mask.bit_length() - 1
    low = feature.cuts[first - 1] if first > 0 else None
    high = feature.cuts[last] if last < len(feature.cuts) else None
    if low is None:
        return f"{name} is present" if high is None else f"{name} < {show(high)}"
    return f"{name} ≥ {show(low)}" if high is None else f"{show(low)} ≤ {name} < {show(high)}"
