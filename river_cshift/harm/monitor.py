"""The life of a reference: gather it, test against it, and replace it after an alarm."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from ..rows.chunk import POSITION, SERVED, Chunk
from ..rows.counts import CRITERIA
from ..settings import Harm
from .baseline import Baseline
from .inquiry import Finding
from .limit import Limit
from .locate import locate
from .sample import Sample
from .shapes import Box
from .standing import Standing
from .survey import Survey, survey

MAX_REFERENCE = 20_000
WARNING_MARGIN = math.log(500)  # the correction is cautious, so warnings are still rare
_AFTER_ALARM = 500  # rows that start a new reference; nothing is tested meanwhile
_AFTER_RECOVERY = 2_000
_MAX_STANDING = 4


@dataclass(frozen=True)
class Look:
    """What one chunk showed.

    `findings` are those behind an alarm or a warning, and `cleared` the rows of the earlier alarms
    whose harm has gone.
    """

    alarm: bool = False
    warning: bool = False
    findings: list[Finding] = field(default_factory=list)
    cleared: list[int] = field(default_factory=list)


class Monitor:
    def __init__(
        self, harm: Harm, warm_up: int, distance_threshold: float | None, seed: int | None
    ) -> None:
        self.harm, self.distance_threshold = harm, distance_threshold
        self.size = min(warm_up, MAX_REFERENCE)
        self.baseline: Baseline | None = None
        self.standing: list[Standing] = []
        self.search_decisions = True
        limited = harm.max_gap is not None or harm.min_ratio is not None
        names = CRITERIA[harm.criterion] if limited else ()
        self.limits = {name: Limit(harm.max_gap, harm.min_ratio) for name in names}
        self._rng = np.random.default_rng(seed or 0)
        self._gathered: list[Chunk] = []
        self._needed = 0
        self._paused = False

    def start(self, reference: Chunk, n_groups: int) -> Baseline:
        served = np.flatnonzero(reference.marks[:, SERVED])
        reference = reference[served[-MAX_REFERENCE:][0] :]
        self.baseline = Baseline(reference, self.size, self.harm.criterion, self.distance_threshold)
        self._gathered, self._needed, self._paused = [], 0, False
        return self.baseline

    def renew(self, rows: int = _AFTER_RECOVERY) -> None:
        """Gather a new reference from the next rows, while the present one stays in use."""
        if not self._paused:
            self._gathered, self._needed = [], min(rows, self.size)

    def update(self, chunk: Chunk, n_groups: int, row: int) -> Look:
        """Look at a chunk that ends when `row` rows have been seen."""
        if self._needed and sum(c.marks[:, SERVED].sum() for c in self._gathered) >= self._needed:
            self.start(Chunk.concat(self._gathered), n_groups).seal()
        assert self.baseline is not None
        if self._needed and (self._gathered or chunk.marks[:, SERVED].any()):
            self._gathered.append(chunk)
        n_new = self.baseline.add(self.baseline.encode(chunk))
        if self._paused:
            return Look()

        cleared = [harm.row for harm in self.standing if harm.has_cleared(chunk, n_groups)]
        if cleared:
            self.standing = [harm for harm in self.standing if harm.row not in cleared]
            self.renew()  # a reference taken during the harm would hide its return
        harm = self.harm
        alpha = harm.false_alarm_rate * min(max(n_new.values()) / harm.horizon, 1)
        rates = ("accuracy", *CRITERIA[harm.criterion])
        alpha /= len(rates) + len(self.limits)
        if not alpha:
            return Look(cleared=cleared)
        needed = -math.log(alpha)
        findings = [
            finding
            for name in rates
            if n_new[name]
            for finding in self.baseline.inquiry(name, n_groups).run(
                n_new[name], search=name == "accuracy" or self.search_decisions
            )
            if finding.nats >= needed - WARNING_MARGIN
        ]
        findings.sort(key=lambda finding: -finding.nats)
        was_breached = {limit.breached_at for limit in self.limits.values()} - {0}
        breaches = self._breaches(n_groups, alpha, row)
        cleared += [at for at in was_breached if not self.still_stands(at)]
        if not findings or findings[0].nats < needed:
            return Look(bool(breaches), bool(findings), breaches or findings[:1], cleared)

        located = []
        for name in dict.fromkeys(f.rate for f in findings if f.nats >= needed):
            inquiry = self.baseline.inquiry(name, n_groups)
            alarm = next(finding for finding in findings if finding.rate == name)
            located += locate(inquiry, alarm, needed - WARNING_MARGIN, self._rng)
        standing = Standing(located[0], self.baseline.watches[located[0].rate], n_groups, row)
        self.standing = [*self.standing, standing][-_MAX_STANDING:]
        self.renew(_AFTER_ALARM)
        self._paused = True
        return Look(True, False, located + breaches, cleared)

    @property
    def features(self) -> tuple[Hashable, ...]:
        return () if self.baseline is None else self.baseline.space.names

    def still_stands(self, alarm_row: int) -> bool:
        """Whether the harm behind an alarm is still followed, and has not cleared."""
        rows = [limit.breached_at for limit in self.limits.values()]
        return alarm_row in rows or any(harm.row == alarm_row for harm in self.standing)

    def examined(self, look: Look, since: int) -> tuple[Sample, Sample]:
        """The reference, and the rows behind `look` or else those from position `since`."""
        assert self.baseline is not None
        if look.findings:
            recent = (self.baseline.watches[f.rate].recent(f.length) for f in look.findings)
            since = int(min(rows.sample.marks[:, POSITION].min(initial=since) for rows in recent))
        return self.baseline.rows(), self.baseline.rows(since)

    def survey(self, look: Look, since: int, n_groups: int) -> Survey | None:
        assert self.baseline is not None
        past, now = self.examined(look, since)
        if not len(now):
            return None
        return survey(self.baseline, past, now, look.findings, look.alarm, self.harm, n_groups)

    def _breaches(self, n_groups: int, alpha: float, row: int) -> list[Finding]:
        assert self.baseline is not None
        breaches = []
        for name, limit in self.limits.items():
            if breach := limit.newly_breached(self.baseline.watches[name], n_groups, alpha, row):
                everywhere = Box.everywhere(self.baseline.space)
                breaches.append(Finding(name, everywhere, *breach, -math.log(alpha), limit=True))
        return breaches
