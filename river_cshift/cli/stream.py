"""The ledger's rows, as a task is fed them."""

from __future__ import annotations

import dataclasses
import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..report.model import Report
from . import groups
from .feed import OFFSET, ROW, SCORE, SECONDS
from .header import key
from .layout import Layout
from .ledger import of_tenant
from .log import with_favourable
from .options import AuditOptions
from .source import connect, fetch_frames

_LABEL, _PREDICTION = "\0label", "\0prediction"
_WARM_UP = 2_500  # with --id it cannot depend on the number of rows, as more may come
_NOTES = {
    "unmatched": "Outcomes that match no decision so far: {:,}.",
    "disagreeing": "Ids whose outcomes disagree: {:,}. The first outcome given for each counts.",
    "reused": "Ids that were given to different decisions: {:,}. The first decision counts.",
}


@dataclass
class Stream:
    """One tenant's rows. It holds no connection, so it can be sent to another process.

    Attributes
    ----------
    key
        Ties a saved model to this ledger.
    totals
        What has become of outcomes and ids, over all tenants.
    """

    options: AuditOptions
    path: Path
    key: str
    layout: Layout
    sensitive: list[str]
    file_rows: int
    totals: dict[str, int]
    notes: list[str]
    tenant: str | None = None

    def __post_init__(self) -> None:
        self.features, self.numbers = self.layout.features or [], self.layout.numbers
        self.label = self.options.label and _LABEL
        self.prediction: str | None = _PREDICTION
        counts = "count(*), count(*) filter (not late), count(label)"
        counts += ", count(*) filter (reference and not late)"
        self.rows, decisions, labels, reference = self._rows(self._select(counts))[0]
        self.waiting = decisions - labels if self.options.id and self.label else 0
        self.warm_up: int | None = reference or self.options.warm_up
        self.warm_up = self.warm_up or (_WARM_UP if self.options.id else None)

    def batches(self, start: int, cells: int, extras: bool) -> Iterator[pd.DataFrame]:
        """The rows from `start` on. A frame holds either decisions or late labels."""
        columns = {name: f"c{k}" for k, name in enumerate([*self.features, *self.sensitive])}
        categories = {name: "category" for name in columns if name not in self.numbers}
        columns |= {_LABEL: "label", _PREDICTION: "prediction", SCORE: "score"}
        columns[ROW] = "case when late then position else -1 end"
        if self.layout.dated:
            columns |= {SECONDS: "case when not reference then seconds end", OFFSET: "zone"}
        query = f"{self._select(', '.join(columns.values()))} offset {start:d}"
        with connect(self.path, read_only=True) as connection:
            for frame in fetch_frames(connection.execute(query), cells // len(columns)):
                frame = frame.set_axis(list(columns), axis=1).astype(categories)
                late = frame[ROW].to_numpy() >= 0
                for run in np.split(np.arange(len(late)), np.flatnonzero(np.diff(late)) + 1):
                    part = frame.iloc[run]
                    yield part if late[run[0]] else part.drop(columns=ROW)

    def tenants(self, by: str) -> dict[str | None, Stream]:
        # In order of arrival, so that a withheld name keeps its number.
        query = "select tenant, count(*) from stream group by 1 order by min(rowid)"
        declared = key(by) in map(key, self.options.category or ())
        names = groups.name_tenants(by, dict(self._rows(query)), declared)
        return {name: dataclasses.replace(self, tenant=value) for value, name in names.items()}

    def dates(self, rows: list[int]) -> dict[int, dt.date]:
        """The dates of some decisions, counted from 1."""
        if not self.layout.dated:
            return {}
        day = "make_timestamp((1e6 * (seconds + coalesce(zone, 0)))::bigint)::date"
        wanted = f"not late and not reference and position + 1 in ({', '.join(map(str, rows))})"
        return dict(sorted(self._rows(f"{self._select(f'position + 1, {day}')} and {wanted}")))

    def complete(self, report: Report) -> Report:
        counts = {name: self.totals[name] for name in ("unmatched", "repeated", "disagreeing")}
        labels = report.labels | counts | {"waiting": self.waiting}
        notes = [text.format(n) for name, text in _NOTES.items() if (n := self.totals[name])]
        report = dataclasses.replace(report, labels=labels, notes=(*report.notes, *notes))
        return with_favourable(report, self.layout)

    def _select(self, expressions: str) -> str:
        return f"select {expressions} from stream where {of_tenant(self.tenant)}"

    def _rows(self, query: str) -> list[Any]:
        with connect(self.path, read_only=True) as connection:
            return list(connection.execute(query).fetchall())
