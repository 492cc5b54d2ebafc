"""When the wrapped model learns a labelled row: at once, at its chunk's end, or never."""

from __future__ import annotations

import math
import random
from typing import Any

from ..data.counts import Array
from ..data.values import Row
from ..settings import Repair
from .checkpoint import Checkpoint
from .growth import Growth
from .stage import Repairer
from .updater import ModelUpdater, TrainingExample

_MAX_IMPORTANCE_WEIGHT = 3.0
_GUARDED = 6  # while every row is learned, the guard checks one in so many
_TRIAL = 2_000, 10_000  # rows: a checkpoint outlives an alarm by the first, and lasts the second
_ROLLBACK_TOLERANCE = 0.1  # a growing model dips, as after a split, and is not rolled back for it

# A row as the model was shown it, its label, group and given weight, and the keywords for learning
# it; then the model's probabilities, and the keywords that it was given for those.
Labelled = tuple[Row, Any, Any, float, dict[str, Any], dict[Any, float], dict[str, Any]]


class Learner:
    """Updates the wrapped model, retrains it after an alarm, and undoes learning that hurts.

    Parameters
    ----------
    until
        The position from which the model learns nothing.
    sees_all
        Whether every label comes, so that the rows to learn are chosen among them.

    Attributes
    ----------
    held
        The rows that wait for `release`, by position.
    holds_from
        The position from which rows are to be held. It is infinite while every row is learned.
    """

    follows_need = True  # whether it learns every row while it grows, and while the stream drifts

    def __init__(
        self,
        model: Any,
        repair: Repair,
        repairer: Repairer,
        rng: random.Random,
        warm_up: int,
        until: float,
        sees_all: bool,
    ) -> None:
        self.repair, self.repairer, self.warm_up, self.until = repair, repairer, warm_up, until
        self.updater = ModelUpdater(model, repair, rng)
        self.sees_all, follows_need = sees_all, sees_all and self.follows_need
        self.growth = Growth(model, warm_up) if follows_need and until > warm_up else None
        self.follows_drift = follows_need and repair.share is None
        self.held: dict[int, Labelled] = {}
        self.checkpoint: Checkpoint | None = None
        self.has_grown = self.retrain_due = self._was_untrained = False
        self._alarm_at = self._trained_at = 0
        self.plan()

    @property
    def model(self) -> Any:
        return self.updater.model

    @property
    def learns_all(self) -> bool:
        growing = self.growth is not None and self.growth.growing
        return growing or (self.follows_drift and self.repairer.drift.left > 0)

    def plan(self) -> None:
        """Decide whether the next rows are held, or each learned at once."""
        self.holds_from = self.warm_up if self.sees_all and not self.learns_all else math.inf

    def add(self, labelled: Labelled, position: int, fair: float, importance: float | None) -> None:
        """Learn a row at once, with its `fair` weight and, if it was sampled, its `importance`."""
        if self.growth is not None and self.growth.growing:
            example, lead = _example(labelled, fair), self.repairer.lead
            if self.growth.add(self.model, example, *labelled[-2:], lead):
                self.has_grown |= position >= 2 * self.warm_up - 1
                self.plan()
            importance = None
        guarded = importance is not None or not position % _GUARDED
        self._learn(labelled, fair, importance or 1.0, guarded)

    def release(self, positions: Array, weights: Array, alarm: bool, row: int) -> None:
        """At a chunk's end, learn the held rows that were selected, each with its weight."""
        for labelled, weight in self._selected(positions, weights):
            self._learn(labelled, 1.0, weight, guarded=True)
        if self.growth is not None and self.repairer.shifted_at == row:
            self.growth.interrupt()
        self.plan()
        if alarm:
            self._alarm_at, self.retrain_due = row, bool(self.updater.memory)
        # With late labels, the reference was decided by a model that had learned next to nothing.
        if row <= self.warm_up < self.until:
            self._was_untrained = 4 * self.updater.n_learned < row
        elif self._was_untrained and 4 * self.updater.n_learned >= 3 * self.warm_up:
            self._was_untrained, self._trained_at = False, row
        if self._trained_at and row >= self._trained_at + self.warm_up:
            self.has_grown, self._trained_at = True, 0
        self.repairer.drift.in_full = self.learns_all or row <= self.warm_up
        if self.repair.guard and self.warm_up <= row < self.until:
            self._guard(row)

    def update(self, chunk_ended: bool, row: int) -> None:
        """Give the model what is queued. It may raise, so this comes last."""
        if self.retrain_due:
            self.retrain_due, old = False, self.model
            self.updater.retrain()
            n = len(self.updater.memory)
            message = f"the model was retrained on {n:,} rows"
            self.repairer.versions.record("repair", message, row, ({"rows": n}, {}, {}), old)
        self.updater.update(chunk_ended)

    def _selected(self, positions: Array, weights: Array) -> list[tuple[Labelled, float]]:
        """The selected rows, with their weights. The others are let go."""
        held, self.held = self.held, {}
        pairs = zip(positions.tolist(), weights.tolist(), strict=True)
        return [(held[position], weight) for position, weight in pairs if position in held]

    def _learn(self, labelled: Labelled, fair: float, importance: float, guarded: bool) -> None:
        if guarded and self.checkpoint is not None:
            self.checkpoint.add(_example(labelled, fair * importance), *labelled[-2:])
        self.updater.add(_example(labelled, fair * min(importance, _MAX_IMPORTANCE_WEIGHT)))

    def _guard(self, row: int) -> None:
        checkpoint = self.checkpoint
        if checkpoint is not None:
            if checkpoint.is_better_by(_ROLLBACK_TOLERANCE * self.learns_all):
                old, self.updater.model = self.model, checkpoint.model
                message = (
                    f"what the model learned since row {checkpoint.row:,} did worse, and is undone"
                )
                self.repairer.versions.record("rollback", message, row, checkpoint.details(), old)
            elif row - max(checkpoint.row, self._alarm_at) < _TRIAL[0]:
                return  # the model's own learning may have caused the alarm
            elif checkpoint.z >= 2:
                self.repairer.drift.prolong()
            elif checkpoint.row > self._alarm_at and row - checkpoint.row < _TRIAL[1]:
                return
        self.checkpoint = Checkpoint(self.model, row)


class PublishedLearner(Learner):
    """Learns each chunk's selected rows with exactly their weights, and has no guard."""

    follows_need = False

    def release(self, positions: Array, weights: Array, alarm: bool, row: int) -> None:
        for labelled, weight in self._selected(positions, weights):
            self.updater.add(_example(labelled, weight))
            self.retrain_due = bool(self.updater.memory)


def _example(labelled: Labelled, weight: float) -> TrainingExample:
    row, y, group, given, kwargs, _, _ = labelled
    return TrainingExample(row, y, group, given, given * weight, kwargs)
