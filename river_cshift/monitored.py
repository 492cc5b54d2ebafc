"""What the detector and both classifiers have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from river import base

from .events import Event
from .harm.monitor import Look
from .observer import Observer
from .report import Report


class Monitored(base.Base):
    """Alarms, the report and events."""

    _observer: Observer
    _drift_detected: bool

    @property
    def drift_detected(self) -> bool:
        """Whether the last call that brought a row or a label raised an alarm."""
        return self._drift_detected

    @property
    def warning_detected(self) -> bool:
        """Whether the last chunk showed signs of harm, too weak for an alarm."""
        return self._observer.look.warning

    @property
    def n_rows(self) -> int:
        """How many rows have been seen."""
        return self._observer.intake.n_rows

    @property
    def report(self) -> Report:
        """What was known at the end of the last chunk. `flush` brings it up to date."""
        cached = self.__dict__.get("_report")
        if cached is None or cached[0] != self._observer.n_chunks:
            waiting = self._observer.waiting
            labels = {
                "waiting": len(waiting),
                "expired": waiting.n_expired,
                "repeated": waiting.n_repeated,
                "unmatched": waiting.n_unmatched,
            }
            settings = {name: _line(getattr(self, name)) for name in self._get_params()} | {
                "warm_up": repr(self._observer.warm_up),
                "harm": _line(self._observer.monitor.harm),
            }
            cached = self._observer.n_chunks, self._build_report(labels, settings)
            self._report = cached
        return cached[1]

    @property
    def events(self) -> tuple[Event, ...]:
        """The last 200 events."""
        return tuple(self._observer.events.latest)

    def subscribe(self, subscriber: Callable[[Event], object]) -> None:
        """Call `subscriber` with each event from now on. Subscribers are not pickled."""
        if not callable(subscriber):
            raise TypeError(f"subscriber must be callable, got {subscriber!r}")
        self._observer.events.subscribers.append(subscriber)

    def flush(self) -> None:
        """Examine the rows that wait for their chunk to fill. A classifier also learns them."""
        self._drift_detected = False
        self.__dict__.pop("_report", None)
        self._settle(force=True)

    def _settle(self, force: bool = False) -> None:
        """Do what has fallen due or, with `force`, all that waits."""
        if force or self._observer.due:
            self._close()
            self._observer.events.deliver()

    def _close(self) -> Look | None:
        look = self._observer.close()
        self._drift_detected |= look is not None and look.alarm
        return look

    def _build_report(self, labels: dict[str, int], settings: dict[str, str]) -> Report:
        return self._observer.reporter.report(labels, settings, ())

    def __getstate__(self) -> dict[str, Any]:
        # Caches are left out, so that reading a model never changes what is saved.
        return {k: v for k, v in self.__dict__.items() if k not in ("_report", "_memo")}


def _line(value: Any) -> str:
    return " ".join(repr(value).split())
