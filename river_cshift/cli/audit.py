"""`audit`: monitor the decisions in a log."""

from __future__ import annotations

import pandas as pd

from ..detector import CShiftDetector
from ..report.html import FOUR_FIFTHS, ranked_impacts, show_ratio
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
        report = self.model.report
        if not (impacts := ranked_impacts(report)):
            return []
        worst = impacts[0]
        finding = (
            f"{worst.group.name} gets favourable decisions at {show_ratio(worst.value)} of the "
            "highest rate."
        )
        if worst.status == "above":
            return [f"Lowest impact ratio: {finding}"]
        lines = [f"Mind the gap: {finding}"]
        # Under another criterion, --min-ratio tests error rates and not this ratio.
        if report.criterion == Criterion.demographic_parity and "min_ratio" not in report.limits:
            unlimited = "" if report.limits else "Only change raises an alarm. "
            lines.append(f"{unlimited}To test this ratio, pass --min-ratio {FOUR_FIFTHS}.")
        return lines
