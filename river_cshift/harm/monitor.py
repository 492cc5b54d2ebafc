"""The default search for harm: cluster model, evidence by region, alarms."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from ..cluster.model import ClusterModel
from ..data.batch import FAVOURABLE, Batch
from ..data.counts import CRITERIA, MIN_COMPARED
from ..data.encoder import Encoded, FeatureEncoder
from ..data.window import Window
from ..settings import Harm
from .alarms import Alarms
from .changes import HORIZON, Change
from .evidence import Evidence
from .findings import Finding, Look, OpenAlarm
from .logistic import Logistic
from .maturity import MaturityGate
from .measures import Measure, matched, tally
from .overall import OverallTests
from .ranking import MonitorState, RegionRanking
from .reference import MAX_REFERENCE, Reference
from .regions import BallFamily, BoxFamily, CellFamily, Family, contains
from .repeats import RepeatFilter
from .signals import DecisionSignal, ErrorSignal, GapSignal, Signal

HISTORY = 12_000  # rows that are kept to describe an alarm, and to take a new reference from

# Shares of the false-alarm rate: of mistakes by region, of gaps by region, of each overall test.
_ERRORS, _GAPS, _OVERALL = 0.5, 0.2, 0.1
_WARNING = math.log(20)  # a warning needs this much less evidence than an alarm
_FOLLOW_UP = 8.0  # nats short of the threshold, from which a young suspicion is looked at sooner
_ALLOWANCE = 1.0  # nats that confirming a change against its region's own past may cost
_FLAW = 18.0  # nats of that cost, from which a suspect is only a flaw of the null hypothesis
_MIN_EFFECT = 0.03  # a smaller loss in a region is not called harm
_SHOWN = 3.5  # standard errors that show a loss by the counts alone
_REGIONAL_SWING = 1.5  # a hard stretch costs most where the model is usually right
_GAP_GROUPS = 3  # the largest groups, whose gaps are also watched by region
_RECHECK = 250, 2_000  # rows before a harmless change is judged again: more as it gets older
_YOUNG = 1_000  # rows of a signal


class Monitor:
    """Keeps the cluster model and the evidence, and turns changes that do harm into alarms.

    Attributes
    ----------
    errors
        The evidence from the model's mistakes, once the reference has labels.
    gaps
        The evidence from how decisions go with groups.
    imitation
        An additive model of the reference's decisions.
    """

    def __init__(
        self,
        harm: Harm,
        distance_threshold: float | None,
        seed: int | None,
        warm_up: int,
        blind: bool,
        few_labels: bool,
    ) -> None:
        self.harm, self.distance_threshold = harm, distance_threshold
        self.blind, self.few_labels = blind, few_labels
        self.size = min(warm_up, HISTORY // 2)
        self.rng = np.random.default_rng(seed or 0)
        self.alarms, self.gate = Alarms(), MaturityGate()
        self.errors: Evidence | None = None
        self.gaps: list[Evidence] = []
        self.next_reference: tuple[int, int] | None = None
        self.row, self._forgets = 0, False

    @property
    def evidence(self) -> list[Evidence]:
        return self.gaps if self.errors is None else [self.errors, *self.gaps]

    @property
    def open_alarms(self) -> list[OpenAlarm]:
        return self.alarms.open

    @property
    def unwatched(self) -> list[str]:
        """What keeps harm from being seen for now."""
        reasons = []
        if self.next_reference is not None and self.next_reference[1] > self.row:
            reasons.append(f"the reference is being refilled until row {self.next_reference[1]:,}")
        if self.gate.is_blocked:
            held = sum(map(len, self.gate.held))
            reasons.append(f"{held:,} late labels are held until their cohorts are mature")
        return reasons

    def start(
        self, encoder: FeatureEncoder, rows: Batch[Encoded], shape: tuple[int, int], row: int
    ) -> None:
        """Begin, with the rows until `row` as the reference. `shape` counts classes and groups."""
        self.encoder, self.shape, self.row = encoder, shape, row
        self.repeats = RepeatFilter(rows)
        rows = self.gate(self.repeats(rows), row)
        self.gate = self.gate.after(rows, row)
        self.reference = Reference(rows, max(row - MAX_REFERENCE, 0), row)
        features = rows[rows.is_new].features
        self.clusters = ClusterModel(encoder, features, self.distance_threshold, row)
        self.families: list[Family] = [BoxFamily(encoder, features, self.rng, self.few_labels)]
        self.families.append(CellFamily(self.clusters))
        if encoder.n_numbers > 1:
            self.families.append(BallFamily(self.clusters, features))
        self.history = Window(HISTORY, rows)
        self.history.append(rows)
        self._rebuild(rows[:0])

    def update(self, batch: Batch[Encoded], shape: tuple[int, int], row: int, last: bool) -> Look:
        """Look at a chunk that ends at `row`, and may be the `last` for now."""
        self.shape, self.row, look = shape, row, Look()
        batch = self.gate(self.repeats(batch), row)
        self.history.append(batch)
        if batch.is_new.any():
            moves = self.clusters.update(batch[batch.is_new].features, row)
            recent = self.history.features(1_000)
            for family in self.families:
                family.update(moves, recent)
            for evidence in self.evidence if moves.born or moves.merged else ():
                evidence.carry(moves)
        if len(batch):
            for finding in self.alarms.follow(batch, shape, look):
                self.overall.restart(limit=finding.measure.limit is not None)
                if finding.change is not None:
                    finding.change.reported, finding.change.cleared_at = False, row

        if self.next_reference is not None and self._can_refill(*self.next_reference):
            self.reference = Reference(self.history.last(), *self.next_reference)
            self.errors = None if self._forgets else self.errors
            self.next_reference, self.gaps, self._forgets = None, [], False
            self._rebuild(batch)
        elif self.reference.add(batch) or (
            self.errors is None and self.reference.can_borrow(self.history.last())
        ):
            self.reference.settle(self.history.last())
            self._rebuild(batch)
        else:
            self._feed(batch, self.evidence)
        findings = self._regional_findings(look)
        if self.next_reference is None:
            self._raise([*findings, *self._overall_findings(look, last, findings)], look)
        return look

    def accept(self, repairs: bool) -> list[int]:
        """Take the present state as the reference. Returns the rows of the alarms that close.

        The established changes are forgotten, unless `repairs` rest on them.
        """
        self._forgets = not repairs
        since = max((finding.since for finding in self.alarms.findings), default=0)
        pending = self.next_reference[0] if self.next_reference else 0
        start = max(since, self.row - self.size, pending, self.reference.start)
        self.next_reference = start, max(start + self.size, self.row)
        for evidence in self.evidence:
            for change in evidence.changes:
                change.reported, change.cleared_at = False, self.next_reference[1]
        closed, self.alarms.open = [alarm.row for alarm in self.alarms.open], []
        return closed

    def renew(self) -> None:
        """Take the latest rows as the reference, because the model has improved, if all is well."""
        if not self.alarms.open and not any(evidence.changes for evidence in self.evidence):
            self.next_reference = self.row - self.size, self.row

    def state(self) -> MonitorState:
        rows = self.reference.rows, self.history.last()
        return MonitorState(
            *rows, self.clusters, self.imitation, self.evidence, self.alarms.findings
        )

    def rank(self, findings: list[Finding], since: int, n_groups: int) -> RegionRanking:
        criterion, weight = self.harm.criterion, self.harm.fairness_weight
        return self.state().rank(findings, since, n_groups, criterion, weight)

    def _can_refill(self, start: int, end: int) -> bool:
        """Whether a reference is due. One whose decisions have left the history waits for more."""
        if self.row < end:
            return False
        rows = self.history.last()
        held = (rows.is_new & (rows.position >= start) & (rows.position < end)).sum()
        if held < min(MIN_COMPARED, (end - start) / 2):
            self.next_reference = self.row, self.row + self.size
            return False
        return True

    def _rebuild(self, batch: Batch[Encoded]) -> None:
        """Fit what depends on the reference, and replay the rows since, which end with `batch`.

        Evidence that holds changes is kept, since corrections rest on them.
        """
        rows, fresh = self.reference.rows, []
        # The first test comes soon, since the reference itself may break a limit.
        self.overall, self._suspected = OverallTests(self.harm, rows, *self.shape), True
        decisions = rows[rows.is_new]
        self.imitation = Logistic(self.encoder, (2.0,), 1.0)
        approved = decisions.model_decision == FAVOURABLE
        self.imitation.learn(np.ones((len(approved), 1)), decisions.features, approved)
        if self.reference.has_labels and not (self.errors and self.errors.changes):
            signal = ErrorSignal(self.encoder, rows[rows.labelled], self.imitation)
            self.errors = Evidence(signal, self.families, rows, self.rng)
            fresh.append(self.errors)
        if not any(evidence.changes for evidence in self.gaps):
            self.gaps = [
                Evidence(s, self.families, rows, self.rng) for s in self._gap_signals(rows)
            ]
            fresh += self.gaps
        later = self.history.last()
        later = later[later.position >= self.reference.end]
        for first in range(0, len(later), 1_000):
            self._feed(later[first : first + 1_000], fresh)
        kept = [each for each in self.evidence if each not in fresh]
        self._weigh_rows(self.reference.untouched(batch), kept)

    def _gap_signals(self, rows: Batch[Encoded]) -> list[Signal]:
        signals: list[Signal] = []
        kinds = (GapSignal,) if self.blind else (GapSignal, DecisionSignal)
        for rate in CRITERIA[self.harm.criterion]:
            sizes = np.bincount(rows.group[rows.counts_towards(rate)], minlength=2)[1:]
            largest = np.argsort(-sizes, kind="stable")
            largest = largest[sizes[largest] >= MIN_COMPARED][:-1]  # the last is the others' mirror
            groups = (largest[:_GAP_GROUPS] + 1).tolist()
            signals += [kind(self.encoder, rows, rate, g) for kind in kinds for g in groups]
        return signals

    def _feed(self, batch: Batch[Encoded], evidence: list[Evidence]) -> None:
        if len(later := self.reference.untouched(batch)):
            self.overall.add(later, *self.shape)
            self._weigh_rows(later, evidence)

    def _weigh_rows(self, batch: Batch[Encoded], evidence: list[Evidence]) -> None:
        if not len(batch) or not evidence:
            return
        members = [family.regions.members(batch.features) for family in self.families]
        for each in evidence:
            each.update(batch, members)

    def _threshold(self, evidence: Evidence) -> float:
        """The log-odds that a steady stream reaches with its share of the false-alarm rate."""
        share = _ERRORS if evidence is self.errors else _GAPS / len(self.gaps)
        return math.log(self.harm.horizon / HORIZON / (share * self.harm.false_alarm_rate))

    def _regional_findings(self, look: Look) -> list[Finding]:
        """Establish the changes that the odds now show, and find which changes do harm."""
        findings = []
        for evidence in self.evidence:
            self._judge_suspect(evidence, look)
            for change in evidence.changes:
                age = self.row - max(change.since, change.cleared_at)
                due = self.row >= change.checked_at + np.clip(age / 4, *_RECHECK)
                if not change.reported and due and not self.next_reference:
                    findings += self._harm_of(evidence, change)
        return findings

    def _judge_suspect(self, evidence: Evidence, look: Look) -> None:
        """Act on a signal's best suspect."""
        suspect, threshold = evidence.suspect, self._threshold(evidence)
        if suspect is None or suspect.posterior.total < threshold - _FOLLOW_UP:
            return
        odds = suspect.posterior.total
        if odds >= threshold - _WARNING:
            rows = self.history.last()
            odds = evidence.confirmed_odds(suspect, rows[rows.is_new]) + _ALLOWANCE
        if min(odds, suspect.posterior.total) >= threshold:
            change = evidence.establish(suspect)
            if change.broad and evidence is self.errors:
                look.shift = change.since
        elif odds < min(suspect.posterior.total, threshold) - _FLAW:
            evidence.dismiss(suspect)
        else:
            look.suspicious |= suspect.length < _YOUNG and odds >= threshold - _FOLLOW_UP
            rhythmic = self._swing(evidence.signal.measure, self.row) > 0
            look.warning |= odds >= threshold - _WARNING and not rhythmic

    def _harm_of(self, evidence: Evidence, change: Change) -> list[Finding]:
        """A finding, if a change has made its signal's measure worse."""
        change.checked_at, measure = self.row, evidence.signal.measure
        past, recent = self.reference.rows, self.history.last()
        region = change.posterior.typical(recent[-3_000:].features)
        since = max(change.since, change.cleared_at, self.reference.end)
        recent = recent[recent.position >= since]
        everywhere = contains(region, self.history.features(2_000)).mean() > 0.7
        if not everywhere:
            past, recent = (rows[contains(region, rows.features)] for rows in (past, recent))
        before, after = tally(past, *self.shape), tally(recent, *self.shape)
        has_past = measure.rates(before)[1][measure.group] >= MIN_COMPARED / 3
        standard = before if has_past else tally(self.reference.rows, *self.shape)
        (was, doubt), (now, spread) = map(measure.level, (matched(standard, after), after))
        swing = self._swing(measure, since)
        # Few labels give loose counts, but a change towards mistakes is itself the evidence.
        # Beside another change it is not: it may only take back what that one claimed.
        alone = len(evidence.changes) == 1
        enough = evidence is self.errors and alone
        enough &= not (change.broad or change.cleared_at or swing)
        needed = 0 if enough else swing + _SHOWN * math.sqrt(doubt + spread)
        if now - was < max(needed, _MIN_EFFECT) or not measure.rates(after)[1][measure.group]:
            return []
        change.reported = True
        nats = change.log_odds - math.log(self.harm.horizon / HORIZON)
        onsets = since, max(change.earliest, change.cleared_at)
        shape = None if everywhere else region
        return [Finding(measure, shape, *onsets, nats, before, after, standard, change)]

    def _swing(self, measure: Measure, since: int) -> float:
        """How much worse the reference's rhythm can make a region, from position `since`."""
        swings = self.overall.rhythm.swings(measure, self.shape[1], self.row - since)
        return _REGIONAL_SWING * float(swings[measure.group])

    def _overall_findings(self, look: Look, last: bool, regional: list[Finding]) -> list[Finding]:
        needed, findings = -math.log(_OVERALL * self.harm.false_alarm_rate), list[Finding]()
        if not self.overall.is_due(last, self._suspected or look.warning or bool(regional)):
            return findings
        self._suspected = False
        for finding in self.overall.test():
            self._suspected |= needed - 1.5 * _WARNING <= finding.nats < needed
            if finding.nats >= needed:
                findings.append(finding)
            elif finding.nats >= needed - _WARNING and not self.alarms.explains(finding):
                look.warning = True
        return sorted(findings, key=lambda finding: -finding.nats)

    def _raise(self, findings: list[Finding], look: Look) -> None:
        for finding in findings:
            finding.measure, rows = _worse_off(finding), self.history.last()
            kind = "selection" if finding.measure.rate == "selection" else "accuracy"
            finding.until = int(rows.position[rows.counts_towards(kind)].max(initial=0))
            self.alarms.add(finding, self.history.features(2_000), self.row, look)
        look.warning &= not look.alarm


def _worse_off(finding: Finding) -> Measure:
    """Two groups make one gap, which is named after the one that it goes against."""
    measure = finding.measure
    if not measure.between_groups or finding.after.shape[2] != 3 or not measure.group:
        return measure
    rates = measure.rates(finding.after)[0][1:3]
    return dataclasses.replace(measure, group=int(rates.argmin()) + 1)
