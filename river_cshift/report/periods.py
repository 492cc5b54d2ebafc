"""From each period's counts to its estimates and its verdict."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data.counts import LABELS, Array, like_for_like, support, widen
from ..data.schema import Schema
from ..settings import Harm
from . import calendar, histograms
from .histograms import Calibration, unknown
from .model import HARM, NO_HARM, NOT_ENOUGH_DATA, WARNING, Alarm, Change, Report
from .period import Period
from .rates import by_attribute, estimates, group_rates, overall_accuracy, proportions, shown
from .tally import MAX_PERIODS, PeriodCounter, Tally
from .verdict import MIN_TESTED, is_over_the_limit, unfit_for_fairness

ASSUMPTION = (
    "Expected accuracy assumes that each score still means what it did in the reference. Only "
    "labels can show that it does not, so it never clears an alarm."
)
_RATES = ("true_positive", "false_positive", "precision")
_TOTALS = {"selection": "selection", "accuracy": "accuracy", "precision": "precision"}
_TOTALS |= {"recall": "true_positive"}


def with_periods(report: Report, counter: PeriodCounter, schema: Schema, harm: Harm) -> Report:
    """The report with its periods, oldest first, and the notes that they need."""
    scores = counter.reference.scores
    calibration = None if scores is None else Calibration.fit(scores)
    spans = counter.spans(report.alarms, report.events)
    periods = tuple(
        _period(day, report, counter, schema, harm, calibration, spans)
        for day in sorted(counter.tallies)
    )
    notes = []
    if any(period.expected_accuracy.value is not None for period in periods):
        notes.append(ASSUMPTION)
    if counter.undated:
        notes.append(f"Decisions that have no time, and so no period: {counter.undated:,}.")
    if np.isfinite(counter.dropped):
        notes.append(f"Only the latest {MAX_PERIODS:,} periods are kept.")
    return dataclasses.replace(report, periods=periods, notes=(*report.notes, *notes))


def _period(
    day: int,
    report: Report,
    counter: PeriodCounter,
    schema: Schema,
    harm: Harm,
    calibration: Calibration | None,
    spans: list[tuple[Alarm, float]],
) -> Period:
    tally, reference, groups = counter.tallies[day], counter.reference, schema.groups.values
    counts = widen(tally.groups, len(groups))
    before = like_for_like(widen(reference.groups, len(groups)), counts)
    rows, labels = int(support(counts, "selection").sum()), int(counts[:, LABELS].sum())
    totals = shown(counts).sum(axis=0, keepdims=True)
    alarms = sorted(
        [*tally.alarms, *(alarm.row for alarm, end in spans if tally.meets(alarm, end))]
    )
    if alarms:
        verdict, summary = HARM, _harm(alarms, report)
    else:
        accuracy = overall_accuracy(before[None], counts[None])[0]
        verdict, summary = _judge(tally, counts, accuracy, report, schema, harm)

    auc = error = expected = score_stability = unknown(0)
    if (scores := tally.scores) is not None:
        auc = histograms.auc(scores)
        if reference.scores is not None:
            score_stability = histograms.score_stability(reference.scores, scores)
        if calibration is not None:
            error = calibration.error(scores)
            # Among more classes, the score does not say whether a refusal named the right one.
            expected = calibration.expected_accuracy(scores) if schema.shape[0] <= 2 else expected
    inputs = {}
    if counter.encoder and reference.inputs is not None and tally.inputs is not None:
        indexes = map(histograms.stability, reference.inputs, tally.inputs)
        inputs = dict(zip(map(str, counter.encoder.names), indexes, strict=True))
    naming = groups, schema.names, harm.criterion, _RATES
    overall: dict[str, Any] = {name: estimates(totals, rate)[0] for name, rate in _TOTALS.items()}
    return Period(
        *calendar.describe(day, counter.period),
        rows=rows,
        labels=labels,
        reference_rows=rows - int(tally.tested[0]),
        verdict=verdict,
        summary=summary,
        alarms=tuple(alarms),
        labels_in=proportions(np.array([labels / max(rows, labels, 1)]), np.array([rows]))[0],
        **overall,
        auc=auc,
        calibration=error,
        expected_accuracy=expected,
        groups=group_rates(before[None], counts[None], *naming)[0] if schema.names else (),
        attributes=by_attribute(before, counts, *naming),
        score_stability=score_stability,
        input_stability=inputs,
    )


def _harm(rows: list[int], report: Report) -> str:
    told = {alarm.row: alarm.summary for alarm in report.alarms}
    return " ".join(told.get(row, f"Harm found at row {row:,}.") for row in rows)


def _judge(
    tally: Tally, counts: Array, accuracy: Change, report: Report, schema: Schema, harm: Harm
) -> tuple[str, str]:
    """The verdict on a period in which no alarm was open."""
    rows, labels = tally.tested.tolist()
    if not rows:
        return NOT_ENOUGH_DATA, "Not tested: these rows are the reference."
    if rows < MIN_TESTED:
        return NOT_ENOUGH_DATA, f"Not enough data: {rows} rows, and {MIN_TESTED} are needed."
    if warnings := " ".join(_warnings(counts, accuracy, harm)):
        return WARNING, f"Warning: {warnings}"
    unfit = unfit_for_fairness(counts, harm.criterion) if schema.names else None
    if blind := next(iter(schema.doubts()), unfit):
        return NOT_ENOUGH_DATA, f"Not enough data: {blind}."
    if labels < MIN_TESTED:
        fair = " No alarm was open on fairness." if schema.names else ""
        needed = f"{labels} labels are in, and accuracy needs {MIN_TESTED}"
        return NOT_ENOUGH_DATA, f"Not enough data: {needed}.{fair}"
    if report.verdict == WARNING and tally.last == report.rows - 1:
        return WARNING, report.summary
    return NO_HARM, f"No harm found in {rows:,} rows, of which {labels:,} have their label."


def _warnings(counts: Array, accuracy: Change, harm: Harm) -> Iterator[str]:
    was, now = accuracy.before, accuracy.after
    if was.low is not None and now.high is not None and now.high < was.low:
        yield f"Accuracy is {now}, against {was} in the reference, though no alarm is open."
    if is_over_the_limit(counts, harm):
        yield "Groups differ by more than the limit, though no alarm is open."
