"""What was done to the model, from a report's events."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..events import Event
from .model import Report
from .recent import Bare

_WITHOUT_VERSION = ("proposal", "rejection", "accept")


@dataclass(frozen=True)
class Entry:
    """One event, or a run of versions that only refitted the corrections in force."""

    first: Event
    last: Event
    n: int

    @property
    def versions(self) -> str:
        first, last = (event.evidence.get("version", "") for event in (self.first, self.last))
        return f"{first} to {last}" if self.n > 1 else str(first)

    @property
    def what(self) -> str:
        if self.n > 1:
            return f"the corrections in force were refitted {self.n} times"
        parts = _parts(self.last)
        return "; ".join([part for part in parts if not _is_refit(part)] or parts)

    @property
    def is_refit(self) -> bool:
        return all(map(_is_refit, _parts(self.last))) and "version" in self.last.evidence


def _parts(event: Event) -> list[str]:
    return re.sub(r"^version \d+: ", "", event.message).split("; ")


def _is_refit(part: str) -> bool:
    return part.endswith(" is refitted")


def history(report: Report) -> list[Entry]:
    """The versions, proposals and acceptances among the report's events, oldest first."""
    entries: list[Entry] = []
    for event in report.events:
        if "version" in event.evidence or event.kind in (*_WITHOUT_VERSION, "repair", "rollback"):
            entry = Entry(event, event, 1)
            if entries and entry.is_refit and entries[-1].is_refit:
                run = entries.pop()
                entry = Entry(run.first, event, run.n + 1)
            entries.append(entry)
    return entries


def version(report: Report) -> int:
    """The number of the version that is served, as far as the events tell."""
    return int(max((event.evidence.get("version", 0) for event in report.events), default=0))


def bare_model(report: Report, baseline: Report | None) -> Report | Bare | None:
    """What to compare the served decisions with, or None if they are the model's own."""
    return baseline or (report.bare if report.corrections or version(report) else None)
