"""What the detector and both classifiers have in common."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable
from typing import Any, Self

from river import base

from ._checks import check_count, check_type
from .data.batch import Batch
from .data.buffer import Buffer
from .data.schema import Schema
from .data.table import Table
from .data.view import View
from .engine import Engine, Outcome
from .events import Event, Events
from .harm.monitor import Monitor
from .harm.published import ChunkMonitor
from .harm.timeline import Timeline
from .repair.stage import Repairer
from .report import Cluster, Report
from .report.reporter import Reporter
from .settings import Harm, Regions, Repair

MAX_CHUNK_SIZE = 100_000
_WARM_UP = 2_500
_SPELLING_ROWS = 10
_CLUSTER_ROWS = 2_000  # over which `clusters` are scored
_SETTINGS = {"regions": Regions, "harm": Harm, "repair": Repair}


class Monitored(base.Base):
    """Feeds an engine, and shows its alarms, clusters, report and events."""

    chunk_size: int
    warm_up: int | None
    regions: Regions | None
    harm: Harm | None
    max_waiting: int
    seed: int | None

    def _check_settings(self) -> int:
        """Check the arguments that all three classes take, and return the length of warm-up."""
        check_count("chunk_size", self.chunk_size, 1, MAX_CHUNK_SIZE)
        warm_up = min(_WARM_UP, 10 * self.chunk_size) if self.warm_up is None else self.warm_up
        check_count("warm_up", warm_up, 1, 10**12)
        check_count("max_waiting", self.max_waiting, 1, 10**8)
        check_count("seed", self.seed or 0, 0, 2**64)
        for name, kind in _SETTINGS.items():
            check_type(name, getattr(self, name, None), kind)
        self._events, self._lock = Events(), threading.RLock()
        self._drift_detected = False
        return warm_up

    def _assemble(
        self,
        schema: Schema,
        warm_up: int,
        harm: Harm,
        published: bool,
        repairer: Repairer | None = None,
        look_every: int = MAX_CHUNK_SIZE,
        blind: bool = False,
        few_labels: bool = False,
    ) -> None:
        regions = self.regions or Regions()
        view, threshold = View(regions.features, schema.names), regions.distance_threshold
        monitor = (
            ChunkMonitor(harm, threshold)
            if published
            else Monitor(harm, threshold, self.seed, warm_up, blind, few_labels)
        )
        self._schema, self._engine = schema, Engine(monitor, repairer, self.chunk_size, warm_up)
        step = min(self.chunk_size, look_every)
        self._buffer = Buffer(view, step, warm_up, self.max_waiting, repairer is not None)
        bare = None if repairer is None else Timeline(self.chunk_size, warm_up)
        self._reporter = Reporter(schema, view, self._events, bare)

    @property
    def drift_detected(self) -> bool:
        """Whether the last call that brought a row or a label raised an alarm."""
        return self._drift_detected

    @property
    def warning_detected(self) -> bool:
        """Whether the last chunk showed signs of harm, too weak for an alarm."""
        return self._engine.look.warning

    @property
    def n_rows(self) -> int:
        """How many rows have been seen."""
        return self._buffer.n_rows

    @property
    def report(self) -> Report:
        """What was known at the end of the last chunk. `flush` brings it up to date."""
        with self._lock:
            now = self._engine.n_batches, self._events.counts.total()
            cached = self.__dict__.get("_report")
            if cached is None or cached[0] != now:
                settings = {name: _line(getattr(self, name)) for name in self._get_params()}
                snapshot = self._engine.snapshot()
                settings |= {"warm_up": repr(self._engine.warm_up), "harm": _line(snapshot.harm)}
                report = self._reporter.report(snapshot, self._buffer.ledger(), settings)
                cached = self._report = now, self._complete(report)
            return cached[1]

    @property
    def clusters(self) -> tuple[Cluster, ...]:
        """The cluster model at the end of the last chunk, worst first. It is empty in warm-up."""
        with self._lock:
            return self._reporter.clusters(self._engine.snapshot([], _CLUSTER_ROWS))

    @property
    def events(self) -> tuple[Event, ...]:
        """The last 200 events."""
        return tuple(self._events.latest)

    def subscribe(self, subscriber: Callable[[Event], object]) -> None:
        """Call `subscriber` with each event from now on. Subscribers are not saved."""
        if not callable(subscriber):
            raise TypeError(f"subscriber must be callable, got {subscriber!r}")
        self._events.subscribers.append(subscriber)

    def flush(self) -> None:
        """Examine the rows that wait for their chunk to fill. A classifier also learns them."""
        with self._lock:
            self._drift_detected = False
            self.__dict__.pop("_report", None)
            self._settle(force=True)

    def accept_reference(self) -> None:
        """Accept the present state as normal. Open alarms close, and an event says so.

        The rows since the last harm began become the reference. If they are fewer than `warm_up`,
        the next rows complete it, and are not tested.
        """
        with self._lock:
            self.flush()
            if not self._engine.started:
                raise ValueError("there is no reference to replace until warm-up has ended")
            self._reporter.note_acceptance(self._engine.accept(), self.n_rows)
            self._events.deliver()

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A fresh copy. A dict among `new_params` changes those settings of that argument."""
        params = dict(new_params or {})
        for name, value in params.items():
            own = getattr(self, name, None)
            if isinstance(value, dict) and (name in _SETTINGS or isinstance(own, base.Base)):
                params[name] = (_SETTINGS[name]() if own is None else own).clone(value)
            elif name in _SETTINGS and isinstance(value, tuple) and value[0] is _SETTINGS[name]:
                params[name] = value[0](**value[1])
        return super().clone(params, include_attributes)

    def _read(self, x: Any) -> tuple[dict[Any, Any], Any, bool]:
        read = self._schema.read(x)
        if self._buffer.n_rows < _SPELLING_ROWS:
            self._schema.check_names(x)
        return read

    def _settle(self, force: bool = False) -> None:
        """Do what has fallen due or, with `force`, all that waits."""
        if force or self._buffer.due:
            self._close(force)
            self._events.deliver()

    def _close(self, last: bool = False) -> Outcome | None:
        """Pass the buffer's rows to the engine, if there are any."""
        return self._examine(self._buffer.take(), last) if self._buffer.has_news else None

    def _examine(self, batch: Batch[Table], last: bool = False) -> Outcome:
        buffer, engine = self._buffer, self._engine
        was_started = engine.started
        outcome = engine.update(self._observe(batch), self._schema.shape, buffer.n_rows, last)
        self._drift_detected |= outcome.look.alarm
        if outcome.look.suspicious:
            buffer.close_soon()
        self._reporter.note(outcome.look, engine.snapshot, buffer.n_rows)
        self._reporter.trace(batch, outcome.look, engine.state, buffer.n_rows)
        if engine.started and not was_started:
            buffer.keep = engine.encoder.names if engine.encoder else ()
            for doubt in self._schema.doubts():
                warnings.warn(f"{doubt}, so fairness cannot be checked", stacklevel=6)
        return outcome

    def _observe(self, batch: Batch[Table]) -> Batch[Table]:
        """Let a subclass count a chunk's rows on their way to the engine."""
        return batch

    def _complete(self, report: Report) -> Report:
        """Add what only a subclass knows."""
        return report

    def __getstate__(self) -> dict[str, Any]:
        # Caches are left out, so that reading a model never changes what is saved.
        return {k: v for k, v in self.__dict__.items() if k not in ("_report", "_memo", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.RLock())


def _line(value: Any) -> str:
    return " ".join(repr(value).split())
