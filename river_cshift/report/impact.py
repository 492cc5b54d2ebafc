"""Impact ratios, and how sure it is that one is under four fifths."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..data.counts import MIN_COMPARED
from ..harm.measures import ROUNDING
from .model import GroupRates, Report
from .period import Period
from .recent import Latest

FOUR_FIFTHS = 0.8


@dataclass(frozen=True)
class Impact:
    """A group's impact ratio, between the extremes that the two rates' intervals allow."""

    group: GroupRates
    highest: GroupRates
    value: float
    low: float
    high: float

    @property
    def status(self) -> str:
        if self.group.rows < MIN_COMPARED:
            return "small"
        if not _under_four_fifths(self.value):
            return "above"
        return "below" if _under_four_fifths(self.high) else "unsure"


def _under_four_fifths(ratio: float) -> bool:
    return ratio < FOUR_FIFTHS - ROUNDING


def impact_of(group: GroupRates, groups: Sequence[GroupRates]) -> Impact | None:
    """None unless there is another group to compare with: alone, a group would look fair."""
    compared = [g for g in groups if g.group is not None and g.rows >= MIN_COMPARED]
    if group.impact_ratio is None or all(g is group for g in compared):
        return None
    highest = max(compared, key=lambda g: g.impact_ratio or 0)
    own, top = (g.rates["selection"].after for g in (group, highest))
    if own.low is None or own.high is None or not top.low or not top.high:
        return None
    return Impact(group, highest, group.impact_ratio, own.low / top.high, own.high / top.low)


def ranked_impacts(figures: Report | Latest | Period) -> list[Impact]:
    """The groups that can be judged: those surely under four fifths first, and then the lowest."""
    tables = (*figures.attributes.values(), figures.groups)
    impacts = (impact_of(g, groups) for groups in tables for g in groups if g.group is not None)
    judged = [impact for impact in impacts if impact and impact.status != "small"]
    return sorted(judged, key=lambda impact: (impact.status != "below", impact.value))


def show_ratio(value: float) -> str:
    """A ratio to two places. One under four fifths is never rounded up to it."""
    return f"{min(value, FOUR_FIFTHS - 0.01) if _under_four_fifths(value) else value:.2f}"
