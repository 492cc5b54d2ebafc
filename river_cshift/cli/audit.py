"""`audit`: monitor the decisions in a log."""

from __future__ import annotations

import pandas as pd

from ..detector import CShiftDetector
from ..report.calendar import Times
from ..report.impact import FOUR_FIFTHS, ranked_impacts, show_ratio
from .feed import OFFSET, ROW, SCORE, SECONDS, Feed
from .options import AuditOptions, Criterion
from .task import Task, shared_settings

_PERIODS_SHOWN = 12
_LINE = "{:<10} {:>10} {:>10} {:>10} {:>9}  {}"


class Audit(Task):
    title = "Audit of logged decisions"
    batch_cells = 500_000

    def __init__(self, log: Feed) -> None:
        super().__init__(log)
        options = log.options
        assert isinstance(options, AuditOptions)
        self.undecided = 0
        period = options.period.value if options.period else None
        self.model = CShiftDetector(**shared_settings(log, options.max_gap), period=period)

    def feed(self, batch: pd.DataFrame) -> None:
        rows = batch[self.inputs], batch.get(self.label), batch[self.prediction]
        extras = {"score": batch.get(SCORE)}
        if SECONDS in batch:
            extras["time"] = Times(batch[SECONDS].to_numpy(float), batch[OFFSET].to_numpy(float))
        if ROW in batch:
            self.model.add_labelled_rows(*rows, row=batch[ROW], **extras)
        else:
            self.undecided += int(batch[self.prediction].isna().sum())
            self.model.update_many(*rows, **extras)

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
        periods, impact = self._periods(), self._impact()
        return [*periods, "", *impact] if periods and impact else periods or impact

    def _periods(self) -> list[str]:
        periods = self.model.report.periods[-_PERIODS_SHOWN:]
        if not periods:
            return []
        lines = [_LINE.format("period", "rows", "labels", "selection", "accuracy", "verdict")]
        for p in periods:
            rates = (
                "-" if e.value is None else f"{e.value:.1%}" for e in (p.selection, p.accuracy)
            )
            lines.append(_LINE.format(p.name, f"{p.rows:,}", f"{p.labels:,}", *rates, p.verdict))
        return lines

    def _impact(self) -> list[str]:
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
