"""What a report says of one period."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .model import Estimate, GroupRates


@dataclass(frozen=True)
class Period:
    """The decisions of one day, week, month or quarter, with the labels that they have so far.

    An estimate's `value` is None when it is unknown. The reference is always the first one.

    Attributes
    ----------
    name, start
        Such as `"2026-07"`, and its first day.
    rows, labels, reference_rows
        Its decisions, how many of them have a label, and how many belong to the reference.
    verdict, summary
        As in a report. It is `"harm"` if the harm of an alarm was open in the period.
    alarms
        The `row` of each such alarm.
    labels_in
        The share of its decisions that have a label.
    selection, accuracy, recall, precision
        The last two are those of the favourable label.
    auc
        Of the score, for the favourable label.
    calibration
        The share of its labels that are favourable, less the share that the score led one to
        expect, once calibrated on the reference. Below 0, the score has become too hopeful.
    expected_accuracy
        The accuracy if each score still means what it did in the reference. It uses none of the
        later labels, cannot show a change in that meaning, and has no part in any verdict.
    groups, attributes
        As in a report: `before` is the reference, and `after` this period.
    score_stability, input_stability
        The population stability index against the reference: of the score, and of each input.
    """

    name: str
    start: str
    rows: int
    labels: int
    reference_rows: int
    verdict: str
    summary: str = field(repr=False)
    alarms: tuple[int, ...] = field(repr=False)
    labels_in: Estimate = field(repr=False)
    selection: Estimate = field(repr=False)
    accuracy: Estimate = field(repr=False)
    recall: Estimate = field(repr=False)
    precision: Estimate = field(repr=False)
    auc: Estimate = field(repr=False)
    calibration: Estimate = field(repr=False)
    expected_accuracy: Estimate = field(repr=False)
    groups: tuple[GroupRates, ...] = field(repr=False)
    attributes: dict[str, tuple[GroupRates, ...]] = field(repr=False)
    score_stability: Estimate = field(repr=False)
    input_stability: dict[str, Estimate] = field(repr=False)
