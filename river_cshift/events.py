"""Alarms, repairs and rollbacks, for whoever subscribes."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_KEPT = 200


@dataclass(frozen=True)
class Event:
    """Something that happened. It holds only JSON values, and no individual's row.

    Attributes
    ----------
    number
        1 for a model's first event, 2 for its second, and so on.
    row
        How many rows had been seen.
    kind
        `"alarm"`, `"recovery"` (reported harm has cleared), `"accept"` (the user has accepted a new
        reference), `"repair"`, `"rollback"`, `"retire"` (a correction is no longer needed),
        `"proposal"` or `"rejection"`.
    message
        What happened, in a sentence.
    evidence
        Why.
    before, after
        The figures that it concerns.
    """

    number: int
    row: int
    kind: str
    message: str
    evidence: dict[str, Any]
    before: dict[str, Any]
    after: dict[str, Any]

    def __str__(self) -> str:
        return f"row {self.row:,}: {self.kind}: {self.message}"


class Events:
    """Keeps the latest events, and delivers each once the state behind it is complete."""

    def __init__(self) -> None:
        self.latest: deque[Event] = deque(maxlen=_KEPT)
        self.counts: Counter[str] = Counter()
        self.subscribers: list[Callable[[Event], object]] = []
        self.undelivered: deque[Event] = deque()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"subscribers": []}

    def add(self, row: int, kind: str, message: str, *details: dict[str, Any]) -> None:
        self.counts[kind] += 1
        event = Event(self.counts.total(), row, kind, message, *details)
        self.latest.append(event)
        self.undelivered.append(event)

    def deliver(self) -> None:
        """Call every subscriber, then raise the first error that any of them raised."""
        errors = []
        while self.undelivered:
            event = self.undelivered.popleft()
            for subscriber in list(self.subscribers):
                try:
                    subscriber(event)
                except Exception as error:
                    errors.append(error)
        if errors:
            errors[0].add_note(
                "A subscriber raised this. The rows are recorded: do not resend them."
            )
            raise errors[0]
