"""Runs rows through the monitoring stages, for the detector and both classifiers."""

from __future__ import annotations

import copy
import warnings
from typing import Any

import numpy as np

from ._checks import check_count, check_type
from .events import Events
from .harm.monitor import MAX_REFERENCE, Look, Monitor
from .harm.paper_monitor import PaperMonitor
from .harm.timeline import Timeline
from .report.reporter import Reporter
from .rows.buffer import Buffer, View
from .rows.chunk import NO_LABEL, Chunk
from .rows.intake import Intake
from .rows.table import Table
from .rows.values import Row
from .rows.waiting import Waiting
from .settings import Harm, Regions

MAX_CHUNK_SIZE = 100_000
_WARM_UP = 2_500
_KEPT_FEATURES = 64


class Observer:
    """Buffers decisions and labels, and looks for harm whenever a chunk is `due`."""

    def __init__(
        self,
        intake: Intake,
        chunk_size: int,
        warm_up: int | None,
        regions: Regions | None,
        harm: Harm | None,
        published: bool,
        max_waiting: int,
        seed: int | None,
    ) -> None:
        check_count("chunk_size", chunk_size, 1, MAX_CHUNK_SIZE)
        warm_up = min(_WARM_UP, 10 * chunk_size) if warm_up is None else warm_up
        check_count("warm_up", warm_up, 1, 10**12)
        check_count("max_waiting", max_waiting, 1, 10**8)
        check_count("seed", 0 if seed is None else seed, 0, 2**64)
        check_type("regions", regions, Regions)
        check_type("harm", harm, Harm)
        regions, harm = regions or Regions(), harm or Harm()
        self.intake, self.chunk_size, self.warm_up = intake, chunk_size, warm_up
        # A transformer learns during warm-up, which must not change the user's own.
        self.view = View(copy.deepcopy(regions.features), intake.names)
        self.waiting, self.events = Waiting(max_waiting), Events()
        self.monitor = (
            PaperMonitor(harm, regions.distance_threshold)
            if published
            else Monitor(harm, warm_up, regions.distance_threshold, seed)
        )
        self.timeline = Timeline(chunk_size, warm_up)
        self.reporter = Reporter(self.monitor, self.timeline, intake, self.view, self.events)
        self.look = Look()
        self.n_chunks = 0
        self.due = False
        self._buffer = Buffer()
        self._reference: list[Chunk] | None = []
        self._closed_at = 0
        self._closes_at = self._next_close()

    def see(self, row: Row, group: Any) -> Row:
        """What to record of a row. Raises if the user's transformer cannot take it."""
        if self.view.plain:
            return row
        if self.view.transformer is not None and self.intake.n_rows < self.warm_up:
            if hasattr(self.view.transformer, "learn_one"):
                self.view.transformer.learn_one(row)
            self.view(row, group)
            return _Untransformed(row)
        return self.view(row, group)

    def decide(self, seen: Row, group: int, predicted: int, label: int, weight: float) -> int:
        """Record a decision, with its label if that is known, and return its position."""
        position = self.intake.n_rows
        self.intake.n_rows = position + 1
        if predicted != NO_LABEL:  # an untrained model decides nothing
            buffer = self._buffer
            buffer.rows.append(seen)
            buffer.marks += (position, group, predicted, label, weight, 1)
        if position + 1 >= self._closes_at:
            self.due = True
        return position

    def label(
        self, seen: Row, position: int, group: int, predicted: int, label: int, weight: float
    ) -> None:
        """Record the label of an earlier decision."""
        if predicted != NO_LABEL:
            self._buffer.rows.append(seen)
            self._buffer.marks += (position, group, predicted, label, weight, 0)
        # Labels alone close a chunk too, so that they are examined while no decisions come.
        if self._reference is None and len(self._buffer.rows) > 2 * self.chunk_size:
            self.due = True

    def wait(self, row: Row, id: Any, decision: tuple[int, int, int, float]) -> None:
        """Keep a decision's position, group, class and weight until its label comes."""
        large = len(row) > _KEPT_FEATURES or not self.view.plain
        self.waiting.put(row, decision[1], id, decision, at_once=large and id is None)

    def decide_many(self, table: Table, group: Any, predicted: Any, label: Any) -> int:
        """Record as many of these decisions as the chunk has room for, and return how many."""
        start = self.intake.n_rows
        n = min(len(table), self._closes_at - start)
        ones = np.ones(n)
        marks = [np.arange(start, start + n), group[:n], predicted[:n], label[:n], ones, ones]
        part, decided = Chunk(table[:n], np.column_stack(marks)), predicted[:n] != NO_LABEL
        if decided.any():
            self._buffer.add_part(part if decided.all() else part[decided], self.monitor.features)
        self.intake.n_rows += n
        self.due = self.intake.n_rows >= self._closes_at
        return n

    def close(self) -> Look | None:
        """Close the chunk, and return what it showed: None if it is empty or part of warm-up."""
        rows, look, self.due = self.intake.n_rows, None, False
        moved = rows > self._closed_at or bool(self._buffer)
        since, self._closed_at = min(self._closed_at, rows - self.chunk_size), rows
        self._closes_at = self._next_close()
        if self.view.transformer is not None and self._reference is not None:
            self._buffer.rows[:] = [
                self.view(row, None) if isinstance(row, _Untransformed) else row
                for row in self._buffer.rows
            ]
        n_groups = len(self.intake.groups)
        if self._buffer:
            chunk = self._buffer.take(self.monitor.features)
            self.timeline.add(chunk.marks, n_groups)
            if self._reference is None:
                self.look = look = self.monitor.update(chunk, n_groups, rows)
            else:
                self._reference.append(chunk)
                while sum(map(len, self._reference[1:])) >= 2 * MAX_REFERENCE:
                    del self._reference[0]
        if moved:
            self.reporter.note(look, rows, since)
            self.n_chunks += 1
        if self._reference and rows >= self.warm_up:
            self._start(Chunk.concat(self._reference), n_groups)
        return look

    def _start(self, reference: Chunk, n_groups: int) -> None:
        self.monitor.start(reference, n_groups)
        self._reference = None
        for doubt in self.intake.doubts():
            warnings.warn(f"{doubt}, so fairness cannot be checked", stacklevel=6)

    def _next_close(self) -> int:
        left = self.warm_up - self._closed_at
        return self._closed_at + (min(left, MAX_REFERENCE) if left > 0 else self.chunk_size)


class _Untransformed(dict[Any, Any]):
    """A warm-up row, to be transformed once the transformer has finished learning."""
