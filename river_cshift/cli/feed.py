"""What a task is fed from: one file's `Log`, or the `Stream` that joins several."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterator, Mapping
from typing import Protocol

import pandas as pd

from ..report.model import Report
from .options import Options

# A batch's extra columns. No file's column has such a name.
SCORE, SECONDS, OFFSET = "\0score", "\0seconds", "\0offset"
ROW = "\0row"  # in a batch of late labels: the place of each one's decision


class Feed(Protocol):
    """Rows in order. `file_rows` is the span of the false-alarm rate, over all tenants."""

    features: list[str]
    numbers: list[str]
    sensitive: list[str]
    label: str | None
    prediction: str | None
    rows: int
    file_rows: int
    notes: list[str]

    @property
    def options(self) -> Options: ...

    @property
    def warm_up(self) -> int | None:
        """The length of the reference, if anything but the number of rows sets it."""

    def batches(self, start: int, cells: int, extras: bool) -> Iterator[pd.DataFrame]: ...

    def tenants(self, by: str) -> Mapping[str | None, Feed]: ...

    def dates(self, rows: list[int]) -> dict[int, dt.date]: ...

    def complete(self, report: Report) -> Report:
        """Add what the model cannot know."""
