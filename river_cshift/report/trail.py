"""Small, bounded records of the past that only a report needs. They hold no rows."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Iterable

import numpy as np

from ..data.counts import MIN_ROWS, Array
from ..data.times import show_time
from ..harm.ranking import MonitorState
from .model import Report
from .recent import ClusterStep

_STEPS = 48  # of the cluster model: about as many as a plot can tell apart
_FIRST_STRIDE = 1_000  # rows, in which the clusters move little
_SAMPLED = 1_000  # recent rows that show how much of each cluster is harmed
_DAYS, _DAYS_A_CHUNK = 2_048, 128
_DAY = 86_400


class ClusterTrail:
    """The cluster model every so many rows. When the steps run out, every other one is dropped."""

    def __init__(self) -> None:
        self.steps: list[ClusterStep] = []
        self.stride, self.due = _FIRST_STRIDE, 0

    def note(self, state: Callable[[], MonitorState | None], row: int, eventful: bool) -> None:
        if (row < self.due and not eventful) or (now := state()) is None:
            return
        self.steps, self.due = list(self.until(now, row)), row + self.stride
        if len(self.steps) >= _STEPS:
            # Of each pair the more harmed stays, so that a short alarm is not lost.
            pairs = zip(self.steps[::2], self.steps[1::2], strict=True)
            self.steps = [max(pair, key=lambda s: sum(s.harmed) + s.everywhere) for pair in pairs]
            self.stride = max(self.stride, row // (_STEPS // 2))

    def until(self, state: MonitorState | None, row: int) -> tuple[ClusterStep, ...]:
        """The steps, ending with the present one."""
        if state is None:
            return ()
        return (*(step for step in self.steps if step.row < row), _cluster_step(state, row))


def _cluster_step(state: MonitorState, row: int) -> ClusterStep:
    model, harmed = state.clusters, np.zeros(len(state.clusters.ids))
    local = [finding for finding in state.open if finding.region is not None]
    if local and len(rows := state.history[-_SAMPLED:].features):
        inside = np.any([finding.inside(rows) for finding in local], axis=0)
        slot = model.centroids.nearest(rows)
        hit, sizes = (np.bincount(s, minlength=len(harmed)) for s in (slot[inside], slot))
        harmed = np.where(sizes >= MIN_ROWS, hit / np.maximum(sizes, 1), 0)
    used = np.flatnonzero((model.ids > 0) & (model.sizes >= MIN_ROWS))
    return ClusterStep(
        row,
        tuple(model.ids[used].tolist()),
        tuple((model.sizes[used] / model.sizes[used].sum()).round(3).tolist()),
        tuple(harmed[used].round(2).tolist()),
        len(local) < len(state.open),
    )


class DayTrail:
    """The row at which each day began. When there are too many, older days are thinned."""

    def __init__(self) -> None:
        self.rows: list[int] = []
        self.days: list[int] = []

    def note(self, positions: Array, times: Array, zone: float) -> None:
        timed = ~np.isnan(times)
        if not timed.any():
            return
        days = ((times[timed] + (0 if math.isnan(zone) else zone)) // _DAY).astype(np.int64)
        new = np.flatnonzero(np.diff(days, prepend=self.days[-1:] or days[:1] - 1))
        new = new[:: -(len(new) // _DAYS_A_CHUNK + 1)][::-1]
        self.rows += (positions[timed][new] + 1).tolist()
        self.days += days[new].tolist()
        if len(self.rows) > _DAYS:
            del self.rows[1 : _DAYS // 2 : 2], self.days[1 : _DAYS // 2 : 2]

    def dates(self, rows: Iterable[int]) -> dict[int, str]:
        """The ISO 8601 dates of some rows, counted from 1."""
        found = {row: bisect.bisect_right(self.rows, row) for row in rows}
        return {r: show_time(self.days[k - 1] * _DAY, math.nan)[:10] for r, k in found.items() if k}


def rows_to_date(report: Report) -> list[int]:
    """The rows that a report mentions."""
    rows = {1, report.warm_up, report.latest.start if report.latest else 0, report.rows}
    rows |= {each.row for each in report.timeline} | {each.row for each in report.events}
    for alarm in report.alarms:
        rows |= {alarm.start, alarm.row, alarm.cleared_at or 0}
    return sorted(row for row in rows if 0 < row <= report.rows)
