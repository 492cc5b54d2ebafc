"""The event log: one line of JSON for each event, only ever appended."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path

from ..events import Event
from .store import StrPath, check_format

FORMAT = 1
_START = b'{"format": '


class EventLog:
    """A subscriber that appends one model's events to a JSON Lines file.

    Each line holds `format` and the event's fields, and is on disk when the call returns. An event
    that is already there is not written again, so a model may be restored and fed the same rows.
    Only one process may write to a log at a time.

    Parameters
    ----------
    path
        The file, which is made if need be. Half a line left by a killed process is removed.

    Attributes
    ----------
    last
        The number of the last event in the log, or 0.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        self.last = size = 0
        for event, length in _entries(self.path):
            self.last, size = event.number, size + length
        if size < self.path.stat().st_size:
            os.truncate(self.path, size)

    def __call__(self, event: Event) -> None:
        line = _encode(event)
        if event.number <= self.last:
            if line not in map(_encode, read_events(self.path)):
                raise ValueError(
                    f"{self.path} holds another event {event.number}, so it was written by another "
                    "model or from other rows; give each its own log"
                )
            return
        with open(self.path, "ab", buffering=0) as file:
            size, rest = file.tell(), line
            try:
                while rest:
                    rest = rest[file.write(rest) :]
                os.fsync(file.fileno())
            except OSError:  # after a full disk, the next event must still start a line
                file.truncate(size)
                raise
        self.last = event.number


def read_events(path: StrPath) -> Iterator[Event]:
    """The events in a log, oldest first. It is safe to read a log while it is being written."""
    return (event for event, _ in _entries(path))


def _encode(event: Event) -> bytes:
    record = {"format": FORMAT, **dataclasses.asdict(event)}
    return json.dumps(record, allow_nan=False).encode() + b"\n"


def _entries(path: StrPath) -> Iterator[tuple[Event, int]]:
    """Each whole line's event, and its length in bytes."""
    with open(path, "rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n") and _START.startswith(line[: len(_START)]):
                return
            try:
                record = json.loads(line) if line.startswith(_START) else {}
            except ValueError:
                record = {}
            if record:
                check_format(path, record, FORMAT)
            try:
                event = Event(*(record[field.name] for field in dataclasses.fields(Event)))
            except (KeyError, TypeError):
                raise ValueError(f"line {number} of {path} is not an event") from None
            yield event, len(line)
