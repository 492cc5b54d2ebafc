"""The one loop: a batch goes in, and what happened comes out.

batch → cluster model → evidence by region → alarms
                                           → rows to label and learn → corrections
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from .data.batch import Batch
from .data.counts import Array
from .data.encoder import Encoded, FeatureEncoder
from .data.table import Table
from .harm.evidence import Evidence
from .harm.findings import Finding, Look, OpenAlarm
from .harm.ranking import MonitorState, RegionRanking
from .harm.reference import MAX_REFERENCE
from .harm.timeline import Timeline
from .repair.stage import Repairer
from .settings import Harm

Shape = tuple[int, int]  # how many classes, and how many groups


class HarmSearch(Protocol):
    """A way of finding harm: the default `Monitor`, or the published `ChunkMonitor`."""

    harm: Harm

    @property
    def errors(self) -> Evidence | None:
        """The evidence that steers labels and local corrections, if there is any."""

    @property
    def open_alarms(self) -> Sequence[OpenAlarm]: ...

    @property
    def unwatched(self) -> Sequence[str]:
        """What keeps harm from being seen for now."""

    def start(
        self, encoder: FeatureEncoder, rows: Batch[Encoded], shape: Shape, row: int
    ) -> None: ...

    def update(self, batch: Batch[Encoded], shape: Shape, row: int, last: bool) -> Look: ...

    def accept(self, repairs: bool) -> list[int]: ...

    def renew(self) -> None: ...

    def state(self) -> MonitorState | None: ...

    def rank(self, findings: list[Finding], since: int, n_groups: int) -> RegionRanking | None: ...


@dataclass(frozen=True)
class Outcome:
    """What a batch showed, and the positions and weights of its rows that are to be learned."""

    look: Look = field(default_factory=Look)
    positions: Array = field(default_factory=lambda: np.zeros(0, int))
    weights: Array = field(default_factory=lambda: np.zeros(0))


@dataclass(frozen=True)
class Snapshot:
    """What a report is made from. It is valid until the engine's next batch."""

    harm: Harm
    row: int
    look: Look
    timeline: Timeline
    encoder: FeatureEncoder | None
    open_alarms: Sequence[OpenAlarm]
    state: MonitorState | None
    ranking: RegionRanking | None
    unwatched: Sequence[str]


class Engine:
    """Gathers the reference, and then passes each batch to the search for harm and to repair.

    Attributes
    ----------
    encoder
        Is fitted on the reference. A repair stage that acts during warm-up gets earlier fits too.
    """

    def __init__(
        self,
        monitor: HarmSearch,
        repairer: Repairer | None,
        chunk_size: int,
        warm_up: int,
        max_reference: int = MAX_REFERENCE,
    ) -> None:
        self.monitor, self.repairer = monitor, repairer
        self.chunk_size, self.warm_up, self.max_reference = chunk_size, warm_up, max_reference
        self.timeline = Timeline(chunk_size, warm_up)
        self.encoder: FeatureEncoder | None = None
        self.gathered: list[Batch[Table]] | None = []
        self.look, self.shape = Look(), (2, 1)
        self.row = self.n_batches = self._since = self._fitted_on = 0

    @property
    def started(self) -> bool:
        return self.gathered is None

    def update(self, batch: Batch[Table], shape: Shape, row: int, last: bool = False) -> Outcome:
        """Take a batch that ends when `row` decisions have been made, or is the `last` for now."""
        self._since, self.row, self.shape = min(self.row, row - self.chunk_size), row, shape
        self.n_batches += 1
        if len(batch):
            self.timeline.add(batch, shape[1], row)
        if self.repairer is not None:
            self.repairer.observe(batch)
        if self.gathered is not None:
            self._gather(self.gathered, batch)
            return Outcome()
        assert self.encoder is not None
        self.encoder.learn_levels(batch.features)
        rows = batch.with_features(self.encoder.encode(batch.features))
        self.look = self.monitor.update(rows, shape, row, last)
        if self.repairer is None or not len(rows):
            return Outcome(self.look)
        self.repairer.update(rows, self.look, self.monitor.errors, shape, row)
        weights = self.repairer.select(rows, self.look)
        return Outcome(self.look, rows.position[weights > 0], weights[weights > 0])

    def accept(self) -> list[int]:
        """Take the present state as the reference, and return the rows of the alarms that close."""
        self.look = Look()
        return self.monitor.accept(repairs=self.repairer is not None)

    def renew(self) -> None:
        """Take the latest rows as the reference, because the model has improved."""
        if self.started:
            self.monitor.renew()

    def state(self) -> MonitorState | None:
        """The clusters and the open findings, without the cost of a ranking."""
        return self.monitor.state() if self.started else None

    def snapshot(self, findings: list[Finding] | None = None, rows: int = 0) -> Snapshot:
        """The state now, with a ranking of the last chunk, of so many `rows` or of `findings`."""
        state = ranking = None
        if self.started:
            findings = self.look.raised if findings is None else findings
            since = min([self._since, self.row - rows, *(finding.since for finding in findings)])
            state = self.monitor.state()
            ranking = self.monitor.rank(findings, since, self.shape[1])
        encoder, monitor = self.encoder if self.started else None, self.monitor
        return Snapshot(
            monitor.harm,
            self.row,
            self.look,
            self.timeline,
            encoder,
            monitor.open_alarms,
            state,
            ranking,
            monitor.unwatched if self.started else (),
        )

    def _gather(self, gathered: list[Batch[Table]], batch: Batch[Table]) -> None:
        if len(batch):
            gathered.append(batch)
        while sum(map(len, gathered[1:])) >= self.max_reference:
            del gathered[0]
        n, repairer = sum(map(len, gathered)), self.repairer
        early = repairer is not None and repairer.needs_early_rows
        if not n or not (early or self.row >= self.warm_up):
            return
        if self.row < self.warm_up and n < 4 * self._fitted_on:
            assert self.encoder is not None and repairer is not None
            rows = batch.with_features(self.encoder.encode(batch.features))
            repairer.update(rows, Look(), None, self.shape, self.row)
            return
        whole = Batch.concat(gathered)
        whole = whole[whole.position >= whole.position.max() + 1 - self.max_reference]
        self.encoder, self._fitted_on = FeatureEncoder(whole[whole.is_new].features), n
        rows = whole.with_features(self.encoder.encode(whole.features))
        if self.row >= self.warm_up:
            self.gathered = None
            self.monitor.start(self.encoder, rows, self.shape, self.row)
        if repairer is not None:
            repairer.start(self.encoder, rows, self.shape, self.row, len(batch))
