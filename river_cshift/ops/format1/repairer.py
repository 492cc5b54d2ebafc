"""A repair stage that serves what version 0.1.0 did, until its own candidate can take over."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Hashable
from typing import Any, cast

import numpy as np

from ...data.batch import Batch
from ...data.counts import LABELS, N_CELLS, RIGHT, widen
from ...data.encoder import Encoded, FeatureEncoder
from ...harm.evidence import Evidence
from ...harm.findings import Look
from ...repair.policy import Policy
from ...repair.stage import CorrectingRepairer
from ...repair.threshold import ThresholdOptimizer, ThresholdShift
from .corrections import ConvertedCorrection

_LABELS = 500  # that are needed to compare accuracies
_UNSTEERED = 1_000  # rows for which the old threshold stands under a limit
_HALF_LIFE = 2_000  # labels
_LONGEST_HALF_LIFE = 20_000  # rows, where labels are few


class ConvertedRepairer(CorrectingRepairer):
    """Fits its candidate as usual, but holds it back while what was converted is `in_force`.

    Attributes
    ----------
    counts
        For what is served and for the candidate, fading counts by group of the rows since.
    read_by_model
        The features that move the model's score. The wrapper keeps this set up to date.
    steering
        Holds the limit over the converted scores, as `optimizer` does over the candidate's.
    """

    steering: ThresholdOptimizer | None = None

    def take_over(
        self, correction: ConvertedCorrection | None, row: int, read_by_model: set[Hashable]
    ) -> None:
        self.converted_at, self.read_by_model, self.in_force = row, read_by_model, True
        self.counts = np.zeros((2, 1, N_CELLS))
        if correction is not None:
            self.versions.number, self.versions.live = 1, Policy((correction,), self.boundary)

    @property
    def converted(self) -> ConvertedCorrection | None:
        live = self.versions.live.corrections
        return next((c for c in live if isinstance(c, ConvertedCorrection)), None)

    def start(self, encoder: FeatureEncoder, *args: Any, **kwargs: Any) -> None:
        if self.converted is not None:
            correction = dataclasses.replace(self.converted, source=encoder)
            self.versions.live = Policy((correction,), self.versions.live.boundary)
        self.steering = None
        super().start(encoder, *args, **kwargs)

    def update(
        self,
        batch: Batch[Encoded],
        look: Look,
        errors: Evidence | None,
        shape: tuple[int, int],
        row: int,
    ) -> None:
        if self.in_force:
            self._count(batch[batch.position >= self.converted_at], shape[1])
            self.in_force = not (self._has_changed(look, errors) or self._is_outdone())
        super().update(batch, look, errors, shape, row)
        if self.in_force and self.max_gap and row >= self.converted_at + _UNSTEERED:
            self._hold_limit(batch, row)

    def details(self, policy: Policy) -> tuple[dict[str, Any], ...]:
        """Until the first chunk, there may be no rows with scores to compare policies on."""
        return super().details(policy) if self.recent else ({"rows": 0, "labels": 0}, {}, {})

    def notes(self) -> list[str]:
        used = [] if self.converted is None else self.converted.features
        if not (unread := [name for name in used if name not in self.read_by_model]):
            return super().notes()
        note = (
            "The correction from version 0.1.0 uses features that the model does not read "
            f"({', '.join(map(repr, unread))}). It stays until it retires; rollback() removes it."
        )
        return [note, *super().notes()]

    def _revise(self, *args: Any, **kwargs: Any) -> None:
        held = self.versions.held
        self.versions.held |= self.in_force
        super()._revise(*args, **kwargs)
        self.versions.held = held

    def _count(self, rows: Batch[Encoded], n_groups: int) -> None:
        """The candidate decides these rows before it learns them."""
        sides = rows, rows.replace(decision=self.candidate.decisions(rows))
        age = max(rows.labelled.sum() / _HALF_LIFE, rows.is_new.sum() / _LONGEST_HALF_LIFE)
        self.counts = widen(self.counts, n_groups) * 0.5**age
        self.counts += [side.count(n_groups)[0] for side in sides]

    def _has_changed(self, look: Look, errors: Evidence | None) -> bool:
        """Whether a change has begun since. The harm that a patch makes up for is not new."""
        if any(finding.since >= self.converted_at for finding in look.raised):
            return True
        assert self.recent is not None
        rows, converted = self.recent.last().features, self.converted
        for change in errors.changes if errors else ():
            if change.since >= self.converted_at:
                chances = change.posterior.chance(rows)
                if converted is None or 2 * chances @ converted.patched(rows) <= chances.sum():
                    return True
        return False

    def _is_outdone(self) -> bool:
        served, candidate = self.counts
        if served[:, LABELS].sum() < _LABELS:
            return False
        return self.converted is None or served[:, RIGHT].sum() <= candidate[:, RIGHT].sum()

    def _hold_limit(self, batch: Batch[Encoded], row: int) -> None:
        """A fixed threshold cannot hold a limit for long, so fit one over the converted scores."""
        live = self.versions.live
        if self.converted is None or (scores := self.converted.without_shift()) is None:
            self.in_force = False
            return
        if self.steering is None:
            assert self.optimizer is not None
            self.steering = copy.deepcopy(self.optimizer, {id(self.encoder): self.encoder})
        else:
            self.steering.add(batch, self.shape[1], False)
        policy, old = Policy((scores,), self.boundary), live.get(ThresholdShift.key)
        if shift := self.steering.fit(policy, cast(ThresholdShift, old), 0):
            policy = policy.then(shift)
        if policy.corrections != live.corrections and not self.versions.held:
            self.versions.release(policy, row, self.details(policy))
