"""`audit`: monitor the decisions in a log."""

from __future__ import annotations

import pandas as pd

from ..detector import CShiftDetector
from ..report.html import FOUR_FIFTHS
from ..report.rates import MIN_COMPARED
from .exits import InputError
from .log import Log
from .options import AuditOptions, Criterion
from .task import Task, shared_settings


class Audit(Task):
    title = "Audit of logged decisions"
    batch_cells = 500_000

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        options = log.source.options
        assert isinstance(options, AuditOptions)
        if log.label is None and options.criterion is not Criterion.demographic_parity:
            raise InputError(f"--criterion {options.criterion} compares errors: it needs --label")
        self.limited = options.max_gap is not None or options.min_ratio is not None
        self.undecided = 0
        self.model = CShiftDetector(**shared_settings(log, options.max_gap))

    def feed(self, batch: pd.DataFrame) -> None:
        labels = None if self.label is None else batch[self.label]
        self.undecided += int(batch[self.prediction].isna().sum())
        self.model.update_many(batch[self.inputs], labels, batch[self.prediction])

    def findings(self) -> list[str]:
        report, found = self.model.report, []
        if self.undecided:
            found.append(f"Rows left out because they have no prediction: {self.undecided:,}.")
        if (best := report.accuracy.before.high) is not None and best < 0.5:
            found.append(
                "Most predictions in the reference disagree with the labels. Check that the "
                "favourable label and the favourable prediction mean the same thing."
            )
        return found

    def table(self) -> list[str]:
        # A gap that was there from the start raises no alarm, and must not pass for fairness.
        groups = self.model.report.groups
        compared = [g for g in groups if g.group is not None and g.rows >= MIN_COMPARED]
        ratios = [(g.impact_ratio, g.name) for g in compared if g.impact_ratio is not None]
        if self.limited or not ratios or min(ratios)[0] >= FOUR_FIFTHS:
            return []
        ratio, name = min(ratios)
        return [
            f"Mind the gap: {name} gets favourable decisions at {ratio:.2f} of the highest rate.",
            f"Only change raises an alarm. To test a limit, pass --min-ratio {FOUR_FIFTHS}.",
        ]
