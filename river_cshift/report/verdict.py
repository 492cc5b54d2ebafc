"""The verdict, in plain words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..harm.limit import Limit
from ..harm.stats import interval
from ..rows.counts import CRITERIA, FN, LABELS, REFUSED, TN, Array, rate, support
from ..settings import Harm
from .model import HARM, NO_HARM, NOT_ENOUGH_DATA, WARNING, Alarm, Region
from .rates import MIN_COMPARED, known_gap
from .text import RATE_NAMES

RECENT = 2_000  # rows
_MIN_TESTED = 100
_SURE = 1e-3  # the tail of each of two intervals that must not overlap


def describe_harm(region: Region, criterion: str) -> str:
    """What is wrong in a region, as the rest of a sentence."""
    where = "" if region.rule == "all rows" else f" where {region.rule}"
    rates = " or ".join(RATE_NAMES[name] for name in CRITERIA[criterion])
    if region.harm == "limit":
        return f"the {rates} of {region.group} is below other groups' by more than the limit"
    if region.harm == "fairness":
        return f"the gap in {rates} between groups has widened{where}"
    named = (group.rates["accuracy"] for group in region.groups if group.name == region.group)
    change, whom = next(named, region.accuracy), f" for {region.group}" if region.group else ""
    if change.before.value is None or change.after.value is None:
        return f"accuracy{whom} is low{where}"
    return f"accuracy{whom} fell from {change.before.value:.0%} to {change.after.value:.0%}{where}"


@dataclass(frozen=True)
class Totals:
    """Counts by group: of the first reference, of all rows since, and of the latest of these."""

    before: Array
    after: Array
    recent: Array
    recent_rows: int


def judge(
    standing: Sequence[Alarm],
    harm_before: bool,
    warning: bool,
    rows: int,
    totals: Totals,
    harm: Harm,
    doubts: Sequence[str],
) -> tuple[str, str, tuple[str, ...]]:
    """The verdict, its summary and the notes."""
    tested = int(support(totals.after.sum(axis=0), "selection"))
    blind = doubts[0] if doubts else _blind_spot(totals, harm.criterion)
    notes = _notes(totals, harm.criterion, blind) if tested >= _MIN_TESTED else ()
    if standing:
        last = standing[-1]
        summary = last.summary + ("" if last.row == rows else " It has not cleared since.")
        breach = next((a for a in standing[:-1] if a.harmful[0].harm == "limit"), None)
        summary += f" {breach.summary}" if breach else ""
        return HARM, summary, (*notes, *([f"Not checked: {blind}."] if blind else []))
    if tested < _MIN_TESTED:
        summary = f"{tested:,} rows since the reference, and {_MIN_TESTED} are needed"
        return NOT_ENOUGH_DATA, f"Not enough data: {summary}.", notes
    if worse := _worse_than_at_first(totals, harm.criterion, harm_before):
        return HARM if harm_before else WARNING, f"{worse}.", notes
    if blind:
        return NOT_ENOUGH_DATA, f"Not enough data: {blind}.", notes
    if warning:
        return WARNING, f"Warning at row {rows:,}: signs of harm, too weak for an alarm.", notes
    if _over_the_limit(totals.after, harm):
        summary = "Warning: groups differ by more than the limit, on too few rows for an alarm."
        return WARNING, summary, notes
    if harm_before:
        return NO_HARM, "No harm now, though harm was found earlier.", notes
    return NO_HARM, f"No harm found in the {tested:,} rows since the reference.", notes


def _over_the_limit(counts: Array, harm: Harm) -> bool:
    limit = Limit(harm.max_gap, harm.min_ratio)
    for name in CRITERIA[harm.criterion]:
        rates = rate(counts, name)[1:][support(counts, name)[1:] >= MIN_COMPARED][None]
        if limit.over(rates, rates).any():
            return True
    return False


def _blind_spot(totals: Totals, criterion: str) -> str | None:
    """Why fairness cannot be judged, if it cannot."""
    needed = f"two known groups with at least {MIN_COMPARED} rows each"
    everyone = totals.after.sum(axis=0)
    if criterion != "demographic_parity":
        needed += " for every label compared"
        if (everyone[REFUSED] and not everyone[TN] + everyone[FN]) and everyone[LABELS]:
            return "only selected rows have labels, so error rates cannot be compared"
    if known_gap(totals.after, criterion) is None:
        return f"fairness needs {needed}"
    if (
        totals.recent_rows >= RECENT / 2
        and np.count_nonzero(support(totals.recent, "selection")[1:]) < 2
    ):
        return f"the last {totals.recent_rows:,} rows hold no decisions on two known groups"
    return None


def _notes(totals: Totals, criterion: str, blind: str | None) -> tuple[str, ...]:
    before, after, recent = (c.sum(axis=0) for c in (totals.before, totals.after, totals.recent))
    notes = []
    if after[LABELS] < MIN_COMPARED:
        notes.append("Accuracy was not checked: there are too few labels.")
    elif before[LABELS] < MIN_COMPARED:
        notes.append(
            "The reference had too few labels, so accuracy is held to the first that came."
        )
    elif not recent[LABELS]:
        notes.append(
            f"Accuracy was not checked in the last {totals.recent_rows:,} rows: no labels."
        )
    sizes = support(totals.after, CRITERIA[criterion][0])[1:]
    if not blind and (small := int((sizes < MIN_COMPARED).sum())):
        notes.append(f"{small} of {len(sizes)} groups have too few rows to be judged.")
    return tuple(notes)


def _worse_than_at_first(totals: Totals, criterion: str, harm_before: bool) -> str | None:
    """Harm that began while a new reference was gathered shows only against the first one."""
    counts = np.array([totals.before, totals.recent])
    low, high = interval(rate(counts.sum(1), "accuracy"), support(counts.sum(1), "accuracy"), _SURE)
    if high[1] < low[0]:
        was, now = rate(counts.sum(1), "accuracy")
        return f"Accuracy is {now:.0%}, down from {was:.0%} in the first reference"
    for name in CRITERIA[criterion] if harm_before and counts.shape[1] > 2 else ():
        low, high = interval(rate(counts, name)[:, 1:], support(counts, name)[:, 1:], _SURE)
        judged = support(counts[0], name)[1:] >= MIN_COMPARED
        if (
            judged.any()
            and low[1].max() - high[1].min() > high[0, judged].max() - low[0, judged].min()
        ):
            return (
                f"The gap in {RATE_NAMES[name]} between groups is wider than in the first reference"
            )
    return None
