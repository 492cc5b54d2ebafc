"""Turns the engine's snapshots into alarms, events and reports."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..data.batch import FAVOURABLE, Batch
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
from ..data.table import Table
from ..data.times import show_time
from ..data.view import View
from ..engine import Snapshot
from ..events import Events
from ..harm.findings import Finding, Look
from ..harm.ranking import MonitorState
from ..harm.timeline import Timeline
from .drifts import drifts
from .model import Alarm, Cluster, Region, Report, Shift, Step, plain
from .rates import by_attribute, group_rates, known, overall_accuracy, shown
from .recent import Bare, Latest
from .regions import describe, describe_clusters
from .shifts import kinds_of_shift
from .trail import ClusterTrail, DayTrail, rows_to_date
from .verdict import RECENT, Facts, judge

_KEPT_ALARMS = 20
_TOLD = 3  # clusters in the summary of an alarm of the published algorithm
_NAMED = 20  # columns in a note


class Reporter:
    """Keeps the alarms as they were reported, and the traces of the past that a report draws.

    `bare` counts the model's own decisions, where corrections can make others be served.
    """

    def __init__(
        self, schema: Schema, view: View, events: Events, bare: Timeline | None = None
    ) -> None:
        self.schema, self.view, self.events = schema, view, events
        self.alarms: list[Alarm] = []
        self.bare, self.days, self.trail = bare, DayTrail(), ClusterTrail()

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A state saved without the traces begins them now.
        self.__dict__.update({"bare": None, "days": DayTrail(), "trail": ClusterTrail()} | state)

    def trace(
        self, batch: Batch[Table], look: Look, state: Callable[[], MonitorState | None], row: int
    ) -> None:
        """Keep what the plots need of a chunk."""
        if self.bare is not None and len(batch):
            self.bare.add(batch.replace(decision=batch.model_decision), self.schema.shape[1], row)
        self.days.note(batch.position[batch.is_new], batch.time[batch.is_new], self.schema.zone)
        self.trail.note(state, row, look.alarm or bool(look.cleared))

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
                    summary = _summary(alarm_row, harmful, alarm.shifts)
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
        if snapshot.state is None or snapshot.ranking is None:
            return ()
        return describe_clusters(snapshot.state, snapshot.ranking, self.view, snapshot.row)

    def report(
        self, snapshot: Snapshot, ledger: dict[str, int], settings: dict[str, str]
    ) -> Report:
        harm, timeline, row, schema = snapshot.harm, snapshot.timeline, snapshot.row, self.schema
        criterion, groups = harm.criterion, schema.groups.values
        alarm = self.alarms[-1] if snapshot.look.alarm else None
        regions, axes = (alarm.regions, alarm.axes) if alarm else self._regions(snapshot)
        before, after = _sides(timeline, len(groups))
        lasting = {each.row: [f.words for f in each.findings] for each in snapshot.open_alarms}
        found = () if snapshot.state is None else drifts(snapshot.state)
        facts = Facts(
            harm,
            row,
            before,
            after,
            *timeline.recent(row, RECENT, len(groups)),
            unlabelled=row - timeline.labelled_at,
            unmatched=ledger["unmatched"],
            open=[
                _left(a, lasting.get(a.row, []))
                for a in self.alarms
                if a is alarm or a.row in lasting
            ],
            harm_before=bool(self.alarms),
            warning=snapshot.look.warning,
            changes=found,
            doubts=schema.doubts() if row else [],
            grouped=bool(schema.names),
            unwatched=snapshot.unwatched,
        )
        verdict, summary, notes = judge(facts)
        limits = {"max_gap": harm.max_gap, "min_ratio": harm.min_ratio}
        comparable = like_for_like(before, after)
        favourable = str(schema.classes.labels.get(FAVOURABLE, schema.classes.favourable))
        served = self._figures(timeline, row, criterion)
        report = Report(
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
            accuracy=served.accuracy,
            gap=served.gap,
            groups=group_rates(comparable[None], after[None], groups, schema.names, criterion)[0],
            attributes=by_attribute(comparable, after, groups, schema.names, criterion),
            timeline=served.timeline,
            events=tuple(self.events.latest),
            labels={"received": int((before + after)[:, LABELS].sum()), **ledger},
            corrections=(),
            settings=settings,
            changes=found,
            favourable=favourable,
            favourable_decision=favourable,
            latest=served.latest,
            bare=self._bare(timeline, row, criterion),
            cluster_history=self.trail.until(snapshot.state, row),
        )
        return dataclasses.replace(report, dates=self.days.dates(rows_to_date(report)))

    def _bare(self, served: Timeline, row: int, criterion: str) -> Bare | None:
        """None unless it has counted the same rows, which a converted model's has not."""
        if self.bare is None:
            return None
        own, all_ = (support(t.steps.sum(axis=(0, 1)), "selection") for t in (self.bare, served))
        return self._figures(self.bare, row, criterion) if own == all_ else None

    def _figures(self, timeline: Timeline, row: int, criterion: str) -> Bare:
        groups, latest = self.schema.groups.values, None
        before, after = _sides(timeline, len(groups))
        recent, n_rows = timeline.recent(row, RECENT, len(groups))
        if n_rows:
            then, naming = like_for_like(before, recent), (groups, self.schema.names, criterion)
            latest = Latest(
                row - n_rows + 1,
                n_rows,
                overall_accuracy(then[None], recent[None])[0],
                known_gap(recent, criterion),
                group_rates(then[None], recent[None], *naming)[0] if self.schema.names else (),
                by_attribute(then, recent, *naming),
            )
        return Bare(
            overall_accuracy(like_for_like(before, after)[None], after[None])[0],
            (known_gap(before, criterion), known_gap(after, criterion)),
            latest,
            _steps(timeline, row, criterion, before, after),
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
        if snapshot.ranking is None or snapshot.encoder is None:
            return (), ("", "")
        return describe(
            snapshot.ranking, snapshot.encoder, self.view, self.schema, snapshot.harm.criterion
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
        state, findings = snapshot.state, snapshot.look.raised
        if state is None or snapshot.encoder is None:
            n_rows = snapshot.ranking.totals[0] if snapshot.ranking else 0
            return n_rows, snapshot.row - n_rows + 1, ()
        since = findings[0].since
        recent = state.history[state.history.position >= since]
        times = recent.time[~np.isnan(recent.time)]
        began = show_time(times.min(), self.schema.zone) if len(times) else since + 1
        return (
            snapshot.row - since,
            began,
            kinds_of_shift(snapshot.encoder, [state.reference, recent], findings),
        )

    def _record_alarm(self, snapshot: Snapshot) -> None:
        row, (regions, axes) = snapshot.row, self._regions(snapshot)
        harmful = tuple(region for region in regions if region.harm)
        n_rows, since, shifts = self._onset(snapshot)
        summary = _summary(row, harmful, shifts)
        self.alarms.append(Alarm(row, n_rows, summary, harmful, regions, axes, shifts, since=since))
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


def _summary(row: int, harmful: tuple[Region, ...], shifts: tuple[Shift, ...]) -> str:
    """An alarm in words: every harm that a test has shown, and what lies behind a gap."""
    told = [r for k, r in enumerate(harmful) if k < _TOLD or r.p_value is not None]
    more = f"; and {len(harmful) - len(told)} more" if len(harmful) > len(told) else ""
    unfair = any(region.harm == "fairness" for region in told)
    cause = "".join(
        f" Likely cause: {s.detail}" for s in shifts if unfair and s.kind == "correlation"
    )
    findings = "; ".join(str(region.finding) for region in told)
    return f"Harm found at row {row:,}: {findings}{more}.{cause}"


def _left(alarm: Alarm, lasting: list[str | None]) -> Alarm:
    """An alarm whose summary tells only the harms that have not gone, if it is known which."""
    left = tuple(region for region in alarm.harmful if region.finding in lasting)
    if not left or None in lasting:
        return alarm
    return dataclasses.replace(alarm, summary=_summary(alarm.row, left, alarm.shifts))


def _sides(timeline: Timeline, n_groups: int) -> tuple[Array, Array]:
    """The counts of the reference, and of all rows since."""
    return widen(timeline.reference, n_groups), widen(timeline.since_reference, n_groups)


def _steps(
    timeline: Timeline, row: int, criterion: str, before: Array, after: Array
) -> tuple[Step, ...]:
    steps = widen(timeline.steps[: -(-row // timeline.stride)].copy(), len(after))
    ends = np.minimum((np.arange(len(steps)) + 1) * timeline.stride, row)
    totals = shown(steps, np.where((ends <= timeline.warm_up)[:, None, None], before, after)).sum(
        axis=1
    )
    accuracy = np.where(support(totals, "accuracy") >= MIN_ROWS, rate(totals, "accuracy"), np.nan)
    gaps = gap(steps, criterion, MIN_COMPARED)
    labels = totals[:, LABELS].astype(int).tolist()
    return tuple(map(Step, ends.tolist(), labels, map(known, accuracy), map(known, gaps), steps))
