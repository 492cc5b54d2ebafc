"""The repair stage: from a chunk and its evidence to the rows to learn and the policy to serve."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..data.batch import Batch
from ..data.counts import Array
from ..data.encoder import Encoded, FeatureEncoder
from ..data.window import Window
from ..events import Events
from ..harm.changes import Change
from ..harm.evidence import Evidence
from ..harm.findings import Look
from ..settings import Harm, Repair
from .calibrator import GlobalCalibrator, Recalibration
from .drift import DriftTracker
from .local import LocalCorrection, is_strong
from .policy import Policy, Postprocessor
from .population import PopulationShift
from .reweighing import RunningWeights, row_weights
from .selector import Selector
from .threshold import ThresholdOptimizer, ThresholdShift
from .versions import Comparison, Versions

_RECENT = 4_000  # rows on which policies are compared
_COMPARED = 1_000  # or so many, where nobody has to judge a repair before it is served
_TUNED = 400  # rows on which the selector's chances are set
_REVISE = 250  # rows between two revisions of the policy
# The shares of decisions that a new fit must change to be worth a version: after a change and in
# calm, and for a local fit.
_WORTH_A_VERSION, _WORTH_A_LOCAL_VERSION = (0.008, 0.025), 0.002
_AFTER_A_SHIFT = 8_000  # rows for which labels go to the boundary
_RELEARNING = 0.006  # lead of the overall correction from which labels go to the boundary
_MOST = 0.5  # of the rows
_LEAST_ALLOWANCE = 0.002  # of accuracy, that keeping to the named criterion may always cost


class Repairer:
    """What every repair stage has. By itself it repairs nothing, as in monitoring only.

    Attributes
    ----------
    boundary
        The log-odds from which a decision is favourable.
    has_candidates
        Whether labelled rows are waiting to be chosen for learning.
    readable
        The features that corrections may read.
    """

    needs_early_rows = False
    changed_at = 0  # the position of the latest change's onset
    shifted_at = 0  # the row at which the population, or its outcomes, last shifted; 0 if never

    def __init__(self, repair: Repair, harm: Harm, selector: Selector, events: Events) -> None:
        self.repair, self.criterion = repair, harm.criterion
        self.reweighs = repair.reweigh and harm.criterion == "demographic_parity"
        self.weights, self.selector = RunningWeights(), selector
        self.versions = Versions(events, repair.approval == "manual")
        self.drift, self.has_candidates = DriftTracker(), False
        self.boundary, self.readable = 0.0, set[Any]()
        self.recent: Window | None = None

    def start(
        self,
        encoder: FeatureEncoder,
        rows: Batch[Encoded],
        shape: tuple[int, int],
        row: int,
        n_new: int,
    ) -> None:
        """Begin again with a new encoding, from the rows so far, of which the last are new."""
        self.encoder, self.shape, self.recent = encoder, shape, Window(_RECENT, rows)
        self.drift.start()
        self.recent.append(rows)

    def observe(self, batch: Batch[Any]) -> None:
        """Count a chunk's labels for the weights, before or after it is encoded."""
        labels = batch[batch.labelled]
        self.weights.update(labels.group, labels.label, labels.weight, int(batch.is_new.sum()))

    def update(
        self,
        batch: Batch[Encoded],
        look: Look,
        errors: Evidence | None,
        shape: tuple[int, int],
        row: int,
    ) -> None:
        assert self.recent is not None
        self.shape = shape
        self.recent.append(batch)
        self._correct(batch, look, errors, row)
        if self.has_candidates or self.selector.asks:
            rows = self.recent.last(_TUNED)
            if len(rows := rows[rows.is_new]):
                relearning = self._is_relearning(row)
                self.selector.tune(errors, rows.features, rows.score, self.boundary, relearning)

    def select(self, batch: Batch[Encoded], look: Look) -> Array:
        """Each row's weight for learning, beyond the caller's own. Most get 0."""
        weights = np.zeros(len(batch))
        if self.has_candidates:
            labels = np.flatnonzero(batch.labelled)
            chances = self.selector.chances(batch.features[labels], batch.score[labels])
            picked = self.selector.pick_many(chances)
            weights[labels[picked]] = self.selector.budget / chances[picked]
            weights *= self._fairness_weights(batch)
        return weights

    @property
    def lead(self) -> float:
        """What the corrections add to the model's Brier score."""
        return 0.0

    def fairness_weight(self, group: int, label: int) -> float:
        return self.weights.of(group, label) if self.reweighs else 1.0

    def compare(self, policy: Policy) -> Comparison:
        """The live policy beside another, on the recent rows since the stream last changed."""
        assert self.recent is not None
        rows = self.recent.last(_RECENT if self.versions.manual else _COMPARED)
        latest = rows.position.max(initial=0) + 1 - _REVISE
        rows = rows[rows.position >= min(self.changed_at, latest)]
        return Comparison.of(self.versions.live, policy, rows, self.shape[1])

    def details(self, policy: Policy) -> tuple[dict[str, Any], ...]:
        return self.compare(policy).details(self.criterion)

    def notes(self) -> list[str]:
        return []

    def _correct(
        self, batch: Batch[Encoded], look: Look, errors: Evidence | None, row: int
    ) -> None:
        """Bring the corrections up to date with a chunk."""

    def _is_relearning(self, row: int) -> bool:
        """Whether the score is being relearned, so that rows near the boundary are worth most."""
        return False

    def _fairness_weights(self, batch: Batch[Encoded]) -> Array:
        return (
            self.weights.of_many(batch.group, batch.label) if self.reweighs else np.ones(len(batch))
        )


class PublishedRepairer(Repairer):
    """Learns exactly the harmful clusters of each chunk, reweighed among themselves."""

    def select(self, batch: Batch[Encoded], look: Look) -> Array:
        weights = np.zeros(len(batch))
        if look.selected is not None and (chosen := look.selected & batch.labelled).any():
            rows = batch[chosen]
            weights[chosen] = row_weights(rows.group, rows.label) if self.repair.reweigh else 1
        return weights


class CorrectingRepairer(Repairer):
    """Corrects the score: overall, within each established change, and for fairness.

    Attributes
    ----------
    frozen
        Whether the model's score is taken to be as its owner wants it, until it has shifted.
    """

    def __init__(
        self,
        repair: Repair,
        harm: Harm,
        selector: Selector,
        events: Events,
        max_gap: float | None,
        frozen: bool,
    ) -> None:
        super().__init__(repair, harm, selector, events)
        self.max_gap, self.frozen = max_gap, frozen
        self.optimizer = (
            ThresholdOptimizer(max_gap, harm.criterion) if max_gap or repair.reweigh else None
        )
        self.candidate, self.needs_early_rows = Policy(), not self.versions.manual
        self.out_of_reach: dict[int, int] = {}  # changes in hidden features, with their last fit
        self._fits: dict[int, int] = {}
        self._revised_at = self._last_change = 0

    def start(
        self,
        encoder: FeatureEncoder,
        rows: Batch[Encoded],
        shape: tuple[int, int],
        row: int,
        n_new: int,
    ) -> None:
        super().start(encoder, rows, shape, row, n_new)
        self._refit(rows[: len(rows) - n_new], [])
        self._learn(rows[len(rows) - n_new :], [], replay=False)
        self.candidate = Policy((), self.boundary)
        self.versions.held = False  # what was served reads rows of another encoding
        self._revise([], None, row)
        self.versions.forget()

    def _correct(
        self, batch: Batch[Encoded], look: Look, errors: Evidence | None, row: int
    ) -> None:
        assert self.recent is not None
        changes = [c for c in (errors.changes if errors else ()) if not c.broad]
        if self.population.update(batch[batch.is_new].features) or look.shift is not None:
            if not self.shifted_at or row > self.shifted_at + _AFTER_A_SHIFT / 8:
                self.calibrator.expect_shift()
            self.shifted_at = row
        if (self.hidden != self._hidden_now()).any():
            self._refit(self.recent.last(), changes)
        else:
            self._learn(batch, changes, replay=False)
        self.drift.update(batch, self._fairness_weights(batch))
        newest = max((change.number for change in changes), default=0)
        model_is_off = look.shift is not None or newest > self._last_change
        self.versions.held &= not model_is_off  # an alarm may come from the rollback itself
        if look.alarm or model_is_off:
            self._last_change, self._revised_at = newest, -_REVISE
            onsets = [f.since for f in look.raised] + [c.since for c in changes]
            self.changed_at = max([self.changed_at, look.shift or 0, *onsets])
        if row >= self._revised_at + _REVISE:
            self._revise(changes, errors, row)

    def _is_relearning(self, row: int) -> bool:
        return 0 < self.shifted_at > row - _AFTER_A_SHIFT or self.lead > _RELEARNING

    @property
    def lead(self) -> float:
        return self.calibrator.lead if self.candidate.get(Recalibration.key) else 0.0

    def notes(self) -> list[str]:
        notes = []
        if self.optimizer is not None and self.max_gap and self.optimizer.gaps[1] > self.max_gap:
            notes.append(
                f"The limit of {self.max_gap:g} cannot be met from the features without giving up "
                f"the model's decisions; the nearest gap is {self.optimizer.gaps[1]:.3f}."
            )
        named = self.repair.features or ()
        if self.recent is not None and (
            unused := [n for n in named if n not in self.encoder.names]
        ):
            notes.append(f"Repair could not use the features {', '.join(map(repr, unused))}.")
        if self.out_of_reach:
            names = ", ".join(
                repr(n) for n, h in zip(self.encoder.names, self.hidden, strict=True) if h
            )
            notes.append(
                f"A harm lies in features that repair may not use, since the model does not read "
                f"them ({names}). To allow one, name it in Repair(features=)."
            )
        return notes

    def _hidden_now(self) -> Array:
        return np.array([name not in self.readable for name in self.encoder.names], bool)

    def _refit(self, rows: Batch[Encoded], changes: list[Change]) -> None:
        """Learn from scratch, with the features that may be read now."""
        self.hidden, self._fits = self._hidden_now(), {}
        self.calibrator = GlobalCalibrator(self.encoder, self.hidden)
        self.population = PopulationShift(self.calibrator.logistic.steps, rows.features)
        if self.optimizer is not None:
            self.optimizer.start(self.encoder, self.hidden, rows)
        for first in range(0, len(rows), 500):
            self._learn(rows[first : first + 500], changes, replay=True)

    def _learn(self, batch: Batch[Encoded], changes: list[Change], replay: bool) -> None:
        if self.optimizer is not None:
            # A miss can be made up later only if each new fit is served at once.
            unsteered = self.versions.manual or self.versions.held
            self.optimizer.add(batch, self.shape[1], replay or unsteered)
        if self.repair.corrections and self.shape[0] <= 2 and batch.labelled.any():
            labels = batch[batch.labelled]
            weight = labels.training_weight * self._fairness_weights(labels)
            for change in changes:  # a local change must not bend the scores elsewhere
                if is_strong(change):
                    weight = weight * (change.posterior.chance(labels.features) < 0.2)
            self.calibrator.learn(labels, weight, int(batch.is_new.sum()), self.boundary)

    def _revise(self, changes: list[Change], errors: Evidence | None, row: int) -> None:
        """Bring the candidate up to date, and serve or propose it if it is not what is served."""
        assert self.recent is not None
        self._revised_at, policy, rows = row, Policy((), self.boundary), self.recent.last(1_000)
        allowed = (
            self.repair.corrections and self.shape[0] <= 2 and (self.shifted_at or not self.frozen)
        )
        if allowed and self.calibrator.is_better:
            fit = self.calibrator.correction(rows.features[-_REVISE:])
            calm = (
                not self.drift.left and row > max(self.shifted_at, self.changed_at) + _AFTER_A_SHIFT
            )
            policy = self._with(policy, fit, rows, _WORTH_A_VERSION[calm])
        allowance = self.calibrator.lead if policy.corrections else 0
        self.out_of_reach = {c.number: f for c in changes if (f := self.out_of_reach.get(c.number))}
        for change in changes if errors and self.repair.corrections else ():
            if change.posterior.total < 0:  # later labels have made it less likely than not
                continue
            # A model that learns follows a change in most rows sooner than a correction can.
            if not self.frozen and change.posterior.chance(rows.features).mean() > _MOST:
                continue
            corrected = self._with_local(policy, change, errors, rows)
            local: Any = corrected.get(change.number)
            latest = rows[rows.labelled & (rows.position >= change.since)][-_REVISE:]
            if local is not None and not local.does_harm(policy, latest):
                policy = corrected
        if self.optimizer is not None:
            if not (self.reweighs or self.frozen):
                allowance = max(allowance, _LEAST_ALLOWANCE)
            old: Any = self.candidate.get(ThresholdShift.key)
            if (self.max_gap or allowance > 0) and (
                shift := self.optimizer.fit(policy, old, allowance)
            ):
                policy = policy.then(shift)
        self.candidate, versions = policy, self.versions
        if policy.corrections == versions.live.corrections:
            versions.live, versions.proposed = policy, None
        elif not versions.held:
            offer = versions.propose if versions.manual else versions.release
            if versions.proposed is None or versions.proposed.corrections != policy.corrections:
                offer(policy, row, self.details(policy))

    def _with_local(
        self, policy: Policy, change: Change, errors: Any, rows: Batch[Encoded]
    ) -> Policy:
        old = self.candidate.get(change.number)
        if self._fits.get(change.number) == change.fitted_at:
            return policy if old is None else policy.then(old)
        self._fits = {c.number: f for c in errors.changes if (f := self._fits.get(c.number))}
        self._fits[change.number] = change.fitted_at
        labels = errors.window.last(errors.window.n_seen - change.start)
        fit = LocalCorrection.of(change, self.encoder, self.hidden, rows, labels, self.shape[0])
        self.out_of_reach.pop(change.number, None)
        if fit is None:
            self.out_of_reach[change.number] = change.fitted_at
            return policy
        if not fit.improves(policy, labels):
            return policy
        return self._with(policy, fit, rows, _WORTH_A_LOCAL_VERSION)

    def _with(
        self, policy: Policy, fit: Postprocessor, rows: Batch[Encoded], worth: float
    ) -> Policy:
        """The policy with a new fit, unless the last one, or none, decides much the same."""
        old = self.candidate.get(fit.key)
        kept, fitted = policy if old is None else policy.then(old), policy.then(fit)
        return fitted if np.mean(kept.decisions(rows) != fitted.decisions(rows)) >= worth else kept
