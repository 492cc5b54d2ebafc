"""Counts for each period of the calendar. They do not depend on how the rows were chunked."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..data.batch import FAVOURABLE, Batch
from ..data.counts import N_CELLS, Array, widen
from ..data.encoder import FeatureEncoder
from ..data.table import Table
from ..data.times import read_time
from ..events import Event
from ..harm.reference import MAX_REFERENCE
from .calendar import first_days
from .histograms import N_CLASSES, UNFAVOURABLE, input_classes, score_edges
from .model import Alarm

MAX_PERIODS = 1_200  # three years of days; beyond it the oldest are dropped
_ROUNDING = 1e-3  # seconds that a time may lose as text


@dataclass
class Tally:
    """One period's counts, or the reference's.

    Attributes
    ----------
    groups, scores, inputs
        The table of counts, the histogram of scores, and each input's histogram.
    tested
        How many of its decisions, and of its labels, lie past the reference.
    first, last, latest
        The least and the greatest position of its decisions, and their latest time.
    alarms
        The rows of the closed alarms whose harm was open in it.
    """

    groups: Array = field(default_factory=lambda: np.zeros((1, N_CELLS)))
    scores: Array | None = None
    inputs: Array | None = None
    tested: Array = field(default_factory=lambda: np.zeros(2, np.int64))
    first: float = math.inf
    last: int = -1
    latest: float = -math.inf
    alarms: list[int] = field(default_factory=list)

    def meets(self, alarm: Alarm, end: float) -> bool:
        """Whether it has rows from an alarm's `since` until the position `end`."""
        if self.last < alarm.row - alarm.rows or self.first >= end:
            return False
        if not isinstance(alarm.since, str):
            return True
        return self.latest + _ROUNDING >= read_time(alarm.since)[0]


class PeriodCounter:
    """Counts each decision, and its label however late, in the period of the decision.

    Attributes
    ----------
    tallies
        By each period's first day.
    held
        The first rows, until there are enough to fix the histograms' bins.
    undated
        How many decisions past the reference had no time.
    labelled_to
        The position after the latest decision that has a label.
    open, marked
        At the last `mark`: the open alarms, and the rows of the closed ones.
    dropped
        The first day of the last period that was dropped.
    """

    def __init__(self, period: str, warm_up: int) -> None:
        self.period, self.warm_up = period, warm_up
        self.reference = Tally()
        self.tallies: dict[int, Tally] = {}
        self.held: list[tuple[Batch[Table], Array]] = []
        self.encoder: FeatureEncoder | None = None
        self.classes = np.zeros((0, 0), int)
        self.edges: Array | None = None
        self.undated = self.labelled_to = 0
        self.open: list[Alarm] = []
        self.marked: list[int] = []
        self.dropped = -math.inf

    def add(self, batch: Batch[Table], offsets: Array, n_groups: int, row: int) -> None:
        """Count a chunk that ends at `row`. `offsets` are those of its times from UTC."""
        if not len(batch):
            return
        clock, tested = batch.time + offsets, batch.position >= self.warm_up
        self.undated += int((np.isnan(clock) & tested & batch.is_new).sum())
        self.labelled_to = int((batch.position[batch.labelled] + 1).max(initial=self.labelled_to))
        for tally, index in self._split(batch, clock):
            rows = batch[index]
            tally.groups = widen(tally.groups, n_groups) + rows.count(n_groups)[0]
            tally.tested += (tested[index] & [rows.is_new, rows.labelled]).sum(axis=1)
            tally.first = min(tally.first, int(rows.position.min()))
            tally.last = max(tally.last, int(rows.position.max()))
            tally.latest = float(np.fmax.reduce(rows.time, initial=tally.latest))
        self.held.append((batch, clock))
        if self.encoder is None and row >= (size := min(self.warm_up, MAX_REFERENCE)):
            first = Batch.concat([rows for rows, _ in self.held])
            first = first[first.is_new & (first.position < size)]
            self.encoder = FeatureEncoder(first.features)
            self.classes = input_classes(self.encoder)
            self._fix_edges(first.score)
        while self.encoder is not None and self.held:
            self._add_histograms(self.encoder, *self.held.pop(0))
        for day in sorted(self.tallies)[:-MAX_PERIODS] if len(self.tallies) > MAX_PERIODS else ():
            del self.tallies[day]
            self.dropped = day

    def mark(self, alarms: Sequence[Alarm], events: Iterable[Event]) -> None:
        """Note the alarms that have closed in their periods, as a report keeps only the latest."""
        kept = {alarm.row for alarm in alarms}
        closed = [alarm for alarm in alarms if alarm.cleared_at is not None]
        gone = [alarm for alarm in self.open if alarm.row not in kept]
        for alarm, end in self.spans([*closed, *gone], events):
            for tally in self.tallies.values():
                tally.alarms += [alarm.row] * tally.meets(alarm, end)
        self.marked = [alarm.row for alarm in closed]
        self.open = [alarm for alarm in alarms if alarm.cleared_at is None]

    def spans(self, alarms: Sequence[Alarm], events: Iterable[Event]) -> list[tuple[Alarm, float]]:
        """The alarms that are not yet marked, each with the position at which its harm ends."""
        spans = []
        for alarm in (alarm for alarm in alarms if alarm.row not in self.marked):
            end = alarm.cleared_at or math.inf
            accepted = any(
                e.kind == "accept" and alarm.row in e.evidence["alarm_rows"] for e in events
            )
            # Late labels show a recovery long after it came, but no later than their own decisions.
            if (
                alarm.cleared_at
                and not accepted
                and {r.harm for r in alarm.harmful} == {"accuracy"}
            ):
                end = min(end, self.labelled_to)
            spans.append((alarm, end))
        return spans

    def _split(self, batch: Batch[Table], clock: Array) -> list[tuple[Tally, Array]]:
        """Each tally that a batch adds to, with the indexes of its rows."""
        dated = np.flatnonzero(~np.isnan(clock))
        days = first_days(clock[dated], self.period)
        parts = [(self.reference, np.flatnonzero(batch.position < self.warm_up))]
        for day in np.unique(days[days > self.dropped]).tolist():
            parts.append((self.tallies.setdefault(day, Tally()), dated[days == day]))
        return [(tally, index) for tally, index in parts if len(index)]

    def _fix_edges(self, scores: Array) -> None:
        if self.edges is None and len(known := scores[~np.isnan(scores)]):
            self.edges = score_edges(known)

    def _add_histograms(self, encoder: FeatureEncoder, batch: Batch[Table], clock: Array) -> None:
        self._fix_edges(batch.score)
        features = np.arange(len(encoder.names))
        classes = self.classes[features, encoder.encode(batch.features).bins]
        for tally, index in self._split(batch, clock):
            new = classes[index[batch.is_new[index]]]
            inputs = _histogram(features, new, (len(features), N_CLASSES))
            tally.inputs = inputs if tally.inputs is None else tally.inputs + inputs
            if self.edges is None:
                continue
            index = index[~np.isnan(batch.score[index])]
            bins = np.searchsorted(self.edges, batch.score[index], "right")
            new, labelled = batch.is_new[index], batch.labelled[index]
            selected, good = (c[index] == FAVOURABLE for c in (batch.decision, batch.label))
            kinds = np.r_[selected[new], UNFAVOURABLE + good[labelled]]
            scores = _histogram(kinds, np.r_[bins[new], bins[labelled]], (4, len(self.edges) + 1))
            tally.scores = scores if tally.scores is None else tally.scores + scores


def _histogram(rows: Array, columns: Array, shape: tuple[int, int]) -> Array:
    cells = (rows * shape[1] + columns).ravel()
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
