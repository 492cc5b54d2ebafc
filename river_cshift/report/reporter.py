"""Turns the engine's snapshots into alarms, events and reports."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from ..data.batch import FAVOURABLE
from ..data.counts import (
    LABELS,
    MIN_COMPARED,
    MIN_ROWS,
    Array,
    gap,
    known_gap,
    like_for_like,
    rate,
    support,
    widen,
)
from ..data.feature import RARE
from ..data.schema import Schema
from ..data.times import show_time
from ..data.view import View
from ..engine import Snapshot
from ..events import Events
from ..harm.findings import Finding, Look
from .drifts import drifts
from .model import Alarm, Cluster, Region, Report, Shift, Step, plain
from .rates import by_attribute, group_rates, known, overall_accuracy, shown
from .regions import describe, describe_clusters
from .shifts import kinds_of_shift
from .verdict import RECENT, Facts, judge

_KEPT_ALARMS = 20
_TOLD = 3  # findings in an alarm's summary
_NAMED = 20  # columns in a note


class Reporter:
    """Keeps the alarms as they were reported."""

    def __init__(self, schema: Schema, view: View, events: Events) -> None:
        self.schema, self.view, self.events = schema, view, events
        self.alarms: list[Alarm] = []

    def note(self, look: Look, snapshot: Callable[[list[Finding]], Snapshot], row: int) -> None:
        """Take in what a chunk showed."""
        for alarm_row in look.cleared:
            self._close(alarm_row, row)
            message = f"the harm found at row {alarm_row:,} has cleared"
            self.events.add(row, "recovery", message, {"alarm_row": alarm_row}, {}, {})
        for alarm_row, finding in look.joined:
            more = self._regions(snapshot([finding]))[0][:1]
            for k, alarm in enumerate(self.alarms):
                if alarm.row == alarm_row and more[0].finding not in (
                    r.finding for r in alarm.harmful
                ):
                    harmful, regions = alarm.harmful + more, more + alarm.regions
                    summary = _summary(alarm_row, harmful)
                    self.alarms[k] = dataclasses.replace(
                        alarm, summary=summary, harmful=harmful, regions=regions
                    )
        if look.alarm:
            self._record_alarm(snapshot(look.raised))

    def note_acceptance(self, closed: list[int], row: int) -> None:
        for alarm_row in closed:
            self._close(alarm_row, row)
        message = (
            f"the present state is accepted as the reference; open alarms closed: {len(closed)}"
        )
        self.events.add(row, "accept", message, {"alarm_rows": closed}, {}, {})

    def clusters(self, snapshot: Snapshot) -> tuple[Cluster, ...]:
        if snapshot.scene is None or snapshot.survey is None:
            return ()
        return describe_clusters(snapshot.scene, snapshot.survey, self.view, snapshot.row)

    def report(
        self, snapshot: Snapshot, ledger: dict[str, int], settings: dict[str, str]
    ) -> Report:
        harm, timeline, row, schema = snapshot.harm, snapshot.timeline, snapshot.row, self.schema
        criterion, groups = harm.criterion, schema.groups.values
        alarm = self.alarms[-1] if snapshot.look.alarm else None
        regions, axes = (alarm.regions, alarm.axes) if alarm else self._regions(snapshot)
        before, after = (
            widen(c, len(groups)) for c in (timeline.reference, timeline.since_reference)
        )
        open_rows = {each.row for each in snapshot.open_alarms}
        found = () if snapshot.scene is None else drifts(snapshot.scene)
        facts = Facts(
            harm,
            row,
            before,
            after,
            *timeline.recent(row, RECENT, len(groups)),
            unlabelled=row - timeline.labelled_at,
            unmatched=ledger["unmatched"],
            open=[each for each in self.alarms if each is alarm or each.row in open_rows],
            harm_before=bool(self.alarms),
            warning=snapshot.look.warning,
            changes=found,
            doubts=schema.doubts() if row else [],
            grouped=bool(schema.names),
        )
        verdict, summary, notes = judge(facts)
        limits = {"max_gap": harm.max_gap, "min_ratio": harm.min_ratio}
        comparable = like_for_like(before, after)
        favourable = str(schema.classes.labels.get(FAVOURABLE, schema.classes.favourable))
        return Report(
            verdict=verdict,
            summary=summary,
            notes=(*notes, *self._input_notes(snapshot, ledger.pop("reused"))),
            rows=row,
            warm_up=timeline.warm_up,
            criterion=criterion,
            limits={name: limit for name, limit in limits.items() if limit is not None},
            regions=regions,
            harmful=alarm.harmful if alarm else (),
            shifts=alarm.shifts if alarm else (),
            axes=axes,
            alarms=tuple(self.alarms),
            n_alarms=self.events.counts["alarm"],
            accuracy=overall_accuracy(comparable[None], after[None])[0],
            gap=(known_gap(before, criterion), known_gap(after, criterion)),
            groups=group_rates(comparable[None], after[None], groups, schema.names, criterion)[0],
            attributes=by_attribute(comparable, after, groups, schema.names, criterion),
            timeline=_steps(snapshot, before, after),
            events=tuple(self.events.latest),
            labels={"received": int((before + after)[:, LABELS].sum()), **ledger},
            corrections=(),
            settings=settings,
            changes=found,
            favourable=favourable,
            favourable_decision=favourable,
        )

    def _input_notes(self, snapshot: Snapshot, reused: int) -> Iterator[str]:
        if reused:
            yield f"{reused:,} decisions had the id of a different one, and were counted as new."
        if snapshot.encoder is None:
            return
        used, left_out = snapshot.encoder.names, defaultdict(list)
        for name, reason in snapshot.encoder.left_out.items():
            left_out[reason].append(name)
        for reason, names in left_out.items():
            # The names of rare features are often words from someone's text.
            which = ", ".join(map(repr, names[:_NAMED])) + " and more" * (len(names) > _NAMED)
            yield (
                f"Left out of regions as {reason}: {len(names):,} columns."
                if reason == RARE
                else f"Left out of regions as {reason}: {which}."
            )
        if lacking := [
            n for n in self.view.names or () if n not in (*used, *snapshot.encoder.left_out)
        ]:
            yield f"Regions could not use the features {', '.join(map(repr, lacking))}."
        if not used:
            yield "No feature could make regions, so only all rows were checked."

    def _regions(self, snapshot: Snapshot) -> tuple[tuple[Region, ...], tuple[str, str]]:
        if snapshot.survey is None or snapshot.encoder is None:
            return (), ("", "")
        return describe(
            snapshot.survey, snapshot.encoder, self.view, self.schema, snapshot.harm.criterion
        )

    def _close(self, alarm_row: int, row: int) -> None:
        self.alarms = [
            dataclasses.replace(a, cleared_at=row)
            if a.row == alarm_row and a.cleared_at is None
            else a
            for a in self.alarms
        ]

    def _onset(self, snapshot: Snapshot) -> tuple[int, int | str, tuple[Shift, ...]]:
        """An alarm's rows, when its harm began, and the kinds of shift since."""
        scene, findings = snapshot.scene, snapshot.look.raised
        if scene is None or snapshot.encoder is None:
            n_rows = snapshot.survey.totals[0] if snapshot.survey else 0
            return n_rows, snapshot.row - n_rows + 1, ()
        since = findings[0].since
        recent = scene.history[scene.history.position >= since]
        times = recent.time[~np.isnan(recent.time)]
        began = show_time(times.min(), self.schema.zone) if len(times) else since + 1
        return (
            snapshot.row - since,
            began,
            kinds_of_shift(snapshot.encoder, [scene.reference, recent], findings),
        )

    def _record_alarm(self, snapshot: Snapshot) -> None:
        row, (regions, axes) = snapshot.row, self._regions(snapshot)
        harmful = tuple(region for region in regions if region.harm)
        n_rows, since, shifts = self._onset(snapshot)
        self.alarms.append(
            Alarm(row, n_rows, _summary(row, harmful), harmful, regions, axes, shifts, since=since)
        )
        open_rows = {each.row for each in snapshot.open_alarms}
        self.alarms[1 : 1 - _KEPT_ALARMS] = [
            a for a in self.alarms[1 : 1 - _KEPT_ALARMS] if a.row in open_rows
        ]
        worst = harmful[0]
        rates = {"accuracy": worst.accuracy} | {
            f"{name}[{group.name}]": change
            for group in worst.groups
            for name, change in group.rates.items()
        }
        self.events.add(
            row,
            "alarm",
            str(worst.finding),
            {
                "rows": n_rows,
                "since": since,
                "regions": plain(harmful[:5]),
                "shifts": plain(shifts),
            },
            {name: change.before.value for name, change in rates.items()},
            {name: change.after.value for name, change in rates.items()},
        )


def _summary(row: int, harmful: tuple[Region, ...]) -> str:
    """An alarm in a sentence. Each kind of harm is told before a second of any."""
    first = {region.harm: region for region in harmful[::-1]}.values()
    told = [region for k, region in enumerate(harmful) if k < _TOLD or region in first]
    more = f"; and {len(harmful) - len(told)} more" if len(harmful) > len(told) else ""
    return f"Harm found at row {row:,}: {'; '.join(str(region.finding) for region in told)}{more}."


def _steps(snapshot: Snapshot, before: Array, after: Array) -> tuple[Step, ...]:
    timeline, row = snapshot.timeline, snapshot.row
    steps = widen(timeline.steps[: -(-row // timeline.stride)].copy(), len(after))
    ends = np.minimum((np.arange(len(steps)) + 1) * timeline.stride, row)
    totals = shown(steps, np.where((ends <= timeline.warm_up)[:, None, None], before, after)).sum(
        axis=1
    )
    accuracy = np.where(support(totals, "accuracy") >= MIN_ROWS, rate(totals, "accuracy"), np.nan)
    gaps = gap(steps, snapshot.harm.criterion, MIN_COMPARED)
    labels = totals[:, LABELS].astype(int).tolist()
    return tuple(map(Step, ends.tolist(), labels, map(known, accuracy), map(known, gaps), steps))
