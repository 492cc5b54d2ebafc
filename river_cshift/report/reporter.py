"""Turns what the monitor sees into events and reports."""

from __future__ import annotations

import dataclasses

import numpy as np

from ..events import Events
from ..harm.monitor import Look, Monitor
from ..harm.paper_monitor import PaperMonitor
from ..harm.timeline import Timeline
from ..rows.buffer import View
from ..rows.counts import LABELS, gap, rate, support, widen
from ..rows.intake import Intake
from .model import Alarm, Region, Report, Shift, Step, plain
from .rates import MIN_COMPARED, MIN_ROWS, by_attribute, changes, group_rates, known, known_gap
from .regions import describe
from .shifts import kinds_of_shift
from .verdict import RECENT, Totals, describe_harm, judge

_KEPT_ALARMS = 20


class Reporter:
    def __init__(
        self,
        monitor: Monitor | PaperMonitor,
        timeline: Timeline,
        intake: Intake,
        view: View,
        events: Events,
    ) -> None:
        self.monitor, self.timeline, self.groups = monitor, timeline, intake.groups
        self.intake = intake
        self.view, self.events, self.criterion = view, events, monitor.harm.criterion
        self.alarms: list[Alarm] = []
        self._look: Look | None = None
        self._rows = self._since = 0

    def note(self, look: Look | None, rows: int, since: int) -> None:
        """Take in a chunk's outcome: `look` is None during warm-up."""
        self._look, self._rows, self._since = look, rows, since
        if look is None:
            return
        for k, alarm in enumerate(self.alarms):
            if alarm.row in look.cleared and not self.monitor.still_stands(alarm.row):
                self.alarms[k] = dataclasses.replace(alarm, cleared_at=rows)
                message = f"the harm found at row {alarm.row:,} has cleared"
                self.events.add(rows, "recovery", message, {"alarm_row": alarm.row}, {}, {})
        if look.alarm:
            self._record_alarm(look)

    def report(
        self,
        labels: dict[str, int],
        settings: dict[str, str],
        corrections: tuple[str, ...],
    ) -> Report:
        look, values, attributes = self._look or Look(), self.groups.values, self.view.sensitive
        alarm = self.alarms[-1] if look.alarm else None
        regions, axes = (alarm.regions, alarm.axes) if alarm else self._regions()
        before = widen(self.timeline.reference, len(values))
        after = widen(self.timeline.since_reference, len(values))
        standing = [a for a in self.alarms if a is alarm or self.monitor.still_stands(a.row)]
        doubts = self.intake.doubts() if self._rows else []
        totals = Totals(before, after, *self.timeline.recent(self._rows, RECENT, len(values)))
        verdict, summary, notes = judge(
            standing, bool(self.alarms), look.warning, self._rows, totals, self.monitor.harm, doubts
        )
        if self._look is not None:
            notes += self._unused_features()
        limits = {"max_gap": self.monitor.harm.max_gap, "min_ratio": self.monitor.harm.min_ratio}
        return Report(
            verdict=verdict,
            summary=summary,
            notes=notes,
            rows=self._rows,
            warm_up=self.timeline.warm_up,
            criterion=self.criterion,
            limits={name: limit for name, limit in limits.items() if limit is not None},
            regions=regions,
            harmful=alarm.harmful if alarm else (),
            shifts=alarm.shifts if alarm else (),
            axes=axes,
            alarms=tuple(self.alarms),
            n_alarms=self.events.counts["alarm"],
            accuracy=changes(before.sum(axis=0)[None], after.sum(axis=0)[None], "accuracy")[0],
            gap=(known_gap(before, self.criterion), known_gap(after, self.criterion)),
            groups=group_rates(before[None], after[None], values, attributes, self.criterion)[0],
            attributes=by_attribute(before, after, values, attributes, self.criterion),
            timeline=self._steps(),
            events=tuple(self.events.latest),
            labels={"received": int((before + after)[:, LABELS].sum()), **labels},
            corrections=corrections,
            settings=settings,
        )

    def _unused_features(self) -> tuple[str, ...]:
        used = self.monitor.features
        if unused := [name for name in self.view.names or () if name not in used]:
            return (f"Regions could not use the features {', '.join(map(repr, unused))}.",)
        return () if used else ("No feature could make regions, so only all rows were checked.",)

    def _regions(self) -> tuple[tuple[Region, ...], tuple[str, str]]:
        look, n_groups = self._look, len(self.groups)
        survey = None if look is None else self.monitor.survey(look, self._since, n_groups)
        if survey is None:
            return (), ("", "")
        return describe(survey, self.view, self.groups, self.criterion)

    def _shifts(self, look: Look) -> tuple[Shift, ...]:
        if not isinstance(self.monitor, Monitor):
            return ()
        before, after = self.monitor.examined(look, self._since)
        was, now = (
            np.any([finding.shape.holds(rows.values) for finding in look.findings], axis=0)
            for rows in (before, after)
        )
        return kinds_of_shift(look.findings[0].shape.space, before, after, (was, now))

    def _record_alarm(self, look: Look) -> None:
        regions, axes = self._regions()
        harmful, shifts = tuple(region for region in regions if region.harm), self._shifts(look)
        worst = harmful[0]
        message = describe_harm(worst, self.criterion)
        summary = f"Harm found at row {self._rows:,}: {message}."
        n_rows = round(worst.rows / worst.share) if worst.share else 0
        self.alarms.append(Alarm(self._rows, n_rows, summary, harmful, regions, axes, shifts))
        if len(self.alarms) > _KEPT_ALARMS:
            del self.alarms[1]
        rates = {"accuracy": worst.accuracy} | {
            f"{name}[{group.name}]": change
            for group in worst.groups
            for name, change in group.rates.items()
        }
        self.events.add(
            self._rows,
            "alarm",
            message,
            {"rows": n_rows, "regions": plain(harmful[:5]), "shifts": plain(shifts)},
            {name: change.before.value for name, change in rates.items()},
            {name: change.after.value for name, change in rates.items()},
        )

    def _steps(self) -> tuple[Step, ...]:
        stride = self.timeline.stride
        steps = self.timeline.steps[: -(-self._rows // stride)].copy()
        totals = steps.sum(axis=1)
        accuracy = np.where(
            support(totals, "accuracy") >= MIN_ROWS, rate(totals, "accuracy"), np.nan
        )
        gaps = gap(steps, self.criterion, MIN_COMPARED)
        return tuple(
            Step(
                min((k + 1) * stride, self._rows),
                int(n),
                known(accuracy[k]),
                known(gaps[k]),
                steps[k],
            )
            for k, n in enumerate(totals[:, LABELS])
        )
