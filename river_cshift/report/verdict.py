"""The verdict, in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..data.counts import (
    CRITERIA,
    FN,
    LABELS,
    MIN_COMPARED,
    REFUSED,
    TN,
    Array,
    known_gap,
    rate,
    support,
)
from ..harm.measures import Limit
from ..settings import Harm
from .model import HARM, NO_HARM, NOT_ENOUGH_DATA, WARNING, Alarm, Drift

RECENT = 2_000  # rows
MIN_TESTED = 100


@dataclass(frozen=True)
class Facts:
    """What a verdict rests on.

    Attributes
    ----------
    before, after, recent
        Counts by group: of the first reference, of all rows since, and of the last `recent_rows`.
    unlabelled
        How many rows have passed since a label last found its decision.
    doubts
        Signs that an argument names something that the rows do not have.
    grouped
        Whether a sensitive attribute was named.
    unwatched
        What keeps the search from seeing harm for now.
    """

    harm: Harm
    rows: int
    before: Array
    after: Array
    recent: Array
    recent_rows: int
    unlabelled: int
    unmatched: int
    open: Sequence[Alarm]
    harm_before: bool
    warning: bool
    changes: Sequence[Drift]
    doubts: Sequence[str]
    grouped: bool
    unwatched: Sequence[str] = ()


def judge(facts: Facts) -> tuple[str, str, tuple[str, ...]]:
    """The verdict, its summary and the notes."""
    tested = int(support(facts.after.sum(axis=0), "selection"))
    blind = next(iter(facts.doubts), None) or _blind_spot(facts)
    notes = tuple(_notes(facts, blind)) if tested >= MIN_TESTED else ()
    warnings = list(_warnings(facts)) if tested >= MIN_TESTED else []
    if facts.open:
        summary = " ".join(alarm.summary for alarm in facts.open[::-1])
        if facts.open[-1].row != facts.rows:
            summary += (
                " It has not cleared since." if len(facts.open) == 1 else " None has cleared."
            )
        unchecked = [f"Not checked: {blind}."] if blind else []
        return HARM, summary, (*notes, *unchecked, *_unwatched(facts), *_faults(facts))
    if tested < MIN_TESTED:
        summary = f"{tested:,} rows since the reference, and {MIN_TESTED} are needed"
        return NOT_ENOUGH_DATA, f"Not enough data: {summary}.", notes
    if blind:
        return NOT_ENOUGH_DATA, f"Not enough data: {blind}.", (*notes, *warnings)
    if warnings:
        return WARNING, f"Warning at row {facts.rows:,}: {' '.join(warnings)}", notes
    if facts.harm_before:
        return NO_HARM, "No harm now, though harm was found earlier.", notes
    summary = f"No harm found in the {tested:,} rows since the reference."
    if facts.before[:, LABELS].sum() < MIN_COMPARED <= facts.after[:, LABELS].sum():
        summary += " Accuracy is held only to the first labels that came."
    return NO_HARM, summary, notes


def is_over_the_limit(counts: Array, harm: Harm) -> bool:
    """Whether the groups' rates break a limit, however few rows show it."""
    limit, names = Limit(harm.max_gap, harm.min_ratio), CRITERIA[harm.criterion]
    return any(
        limit.is_broken(rate(counts, n)[1:][support(counts, n)[1:] >= MIN_COMPARED]) for n in names
    )


def _warnings(facts: Facts) -> Iterator[str]:
    if facts.warning:
        yield "There are signs of harm, too weak for an alarm."
    if is_over_the_limit(facts.after, facts.harm):
        yield "Groups differ by more than the limit since the reference, though no alarm is open."
    yield from _unwatched(facts)
    yield from _faults(facts)


def _unwatched(facts: Facts) -> Iterator[str]:
    yield from (f"Harm may go unseen: {reason}." for reason in facts.unwatched)
    received = (facts.before + facts.after)[:, LABELS].sum()
    if facts.unlabelled >= min(RECENT, facts.rows) and facts.unmatched >= MIN_COMPARED:
        yield f"Accuracy is unwatched: {facts.unmatched:,} labels have found no decision."
    elif facts.unlabelled >= RECENT and received >= MIN_COMPARED:
        yield f"Accuracy is unwatched: no label has come in the last {facts.unlabelled:,} rows."


def _faults(facts: Facts) -> Iterator[str]:
    return (f"The input {change.detail}" for change in facts.changes[:3] if change.fault)


def unfit_for_fairness(counts: Array, criterion: str) -> str | None:
    """Why fairness cannot be judged from these counts, if it cannot."""
    needed = f"two known groups with at least {MIN_COMPARED} rows each"
    everyone = counts.sum(axis=0)
    if criterion != "demographic_parity":
        needed += " for every label compared"
        if (everyone[REFUSED] and not everyone[TN] + everyone[FN]) and everyone[LABELS]:
            return "only selected rows have labels, so error rates cannot be compared"
    return f"fairness needs {needed}" if known_gap(counts, criterion) is None else None


def _blind_spot(facts: Facts) -> str | None:
    """Why fairness cannot be judged or, where it is not asked for, accuracy."""
    if not facts.grouped:
        few = facts.after[:, LABELS].sum() < MIN_COMPARED
        return f"accuracy needs at least {MIN_COMPARED} labels" if few else None
    if reason := unfit_for_fairness(facts.after, facts.harm.criterion):
        return reason
    if (
        facts.recent_rows >= RECENT / 2
        and np.count_nonzero(support(facts.recent, "selection")[1:]) < 2
    ):
        return f"the last {facts.recent_rows:,} rows hold no decisions on two known groups"
    return None


def _notes(facts: Facts, blind: str | None) -> Iterator[str]:
    before, after = facts.before.sum(axis=0), facts.after.sum(axis=0)
    if not facts.grouped:
        yield "Fairness was not checked: no sensitive attribute is named."
    if after[LABELS] < MIN_COMPARED:
        yield "Accuracy was not checked: there are too few labels."
    elif before[LABELS] < MIN_COMPARED:
        yield "The reference had too few labels, so accuracy is held to the first that came."
    sizes = support(facts.after, CRITERIA[facts.harm.criterion][0])[1:]
    if not blind and (small := int((sizes < MIN_COMPARED).sum())):
        yield f"{small} of {len(sizes)} groups have too few rows to be judged."
