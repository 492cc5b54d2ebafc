"""The verdict, in plain words."""

from __future__ import annotations

from collections.abc import Sequence

from ..rows.counts import CRITERIA, Array, support
from .model import HARM, NO_HARM, NOT_ENOUGH_DATA, WARNING, Alarm, Region
from .rates import MIN_COMPARED, known_gap
from .text import RATE_NAMES

_MIN_TESTED = 100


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


def judge(
    standing: Sequence[Alarm],
    harm_before: bool,
    warning: bool,
    rows: int,
    before: Array,
    after: Array,
    criterion: str,
    doubts: Sequence[str],
) -> tuple[str, str, tuple[str, ...]]:
    """The verdict, its summary and the notes, from the counts of the reference and since."""
    labelled = [support(c.sum(axis=0), "accuracy") >= MIN_COMPARED for c in (before + after, after)]
    tested = int(support(after.sum(axis=0), "selection"))
    comparable = known_gap(after, criterion) is not None and not doubts
    notes = []
    if tested >= _MIN_TESTED and not all(labelled):
        notes.append("Accuracy was not checked: there are too few labels.")
    sizes = support(after, CRITERIA[criterion][0])[1:]
    if comparable and (small := int((sizes < MIN_COMPARED).sum())):
        notes.append(f"{small} of {len(sizes)} groups have too few rows to be judged.")
    reason = f"fairness needs two known groups with at least {MIN_COMPARED} rows each"
    reason += "" if criterion == "demographic_parity" else " for every label compared"
    reason = doubts[0] if doubts else reason

    if standing:
        last = standing[-1]
        summary = last.summary + ("" if last.row == rows else " It has not cleared since.")
        return HARM, summary, (*notes, *([] if comparable else [f"Not checked: {reason}."]))
    if tested < _MIN_TESTED:
        summary = (
            f"Not enough data: {tested:,} rows since the reference, and {_MIN_TESTED} are needed."
        )
        return NOT_ENOUGH_DATA, summary, tuple(notes)
    if warning:
        return WARNING, f"Warning at row {rows:,}: signs of harm, too weak for an alarm.", (*notes,)
    if not comparable:
        return NOT_ENOUGH_DATA, f"Not enough data: {reason}.", tuple(notes)
    if harm_before:
        return NO_HARM, "No harm now, though harm was found earlier.", tuple(notes)
    return NO_HARM, f"No harm found in the {tested:,} rows since the reference.", tuple(notes)
