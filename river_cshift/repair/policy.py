"""What is served: the model's score, passed through each correction in force."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..data.batch import FAVOURABLE, Batch
from ..data.counts import Array
from ..data.encoder import Encoded


class Postprocessor(Protocol):
    """A correction of the model's scores. It never changes, and never reads the group."""

    @property
    def key(self) -> Hashable:
        """Is the same for a correction and for its later fits."""

    @property
    def name(self) -> str:
        """What it is and where it applies, such as "the local correction where age < 30"."""

    @property
    def description(self) -> str:
        """What it does, in a sentence."""

    def __call__(self, rows: Encoded, log_odds: Array, rival: Array) -> tuple[Array, Array]:
        """The favourable class's new log-odds, and the number of the likeliest other class."""


@dataclass(frozen=True)
class Policy:
    """Corrections in the order in which they apply, and the log-odds that are favourable."""

    corrections: tuple[Postprocessor, ...] = ()
    boundary: float = 0.0

    def apply(self, rows: Encoded, log_odds: Array, rival: Array) -> tuple[Array, Array]:
        for correction in self.corrections:
            log_odds, rival = correction(rows, log_odds, rival)
        return log_odds, rival

    def scores(self, batch: Batch[Encoded]) -> tuple[Array, Array]:
        """What `apply` makes of recorded rows."""
        rival = np.where(batch.model_decision == FAVOURABLE, 0, batch.model_decision)
        return self.apply(batch.features, batch.score, rival)

    def decisions(self, batch: Batch[Encoded]) -> Array:
        """The decisions that recorded rows would get."""
        return self.decide(batch.score, batch.model_decision, *self.scores(batch))

    def decide(self, own_score: Any, own_decision: Any, log_odds: Any, rival: Any) -> Array:
        """Decisions by corrected scores. A score that no correction has moved keeps its own."""
        corrected = np.where(log_odds >= self.boundary, FAVOURABLE, rival)
        return np.where(log_odds == own_score, own_decision, corrected).astype(np.int32)

    def get(self, key: Hashable) -> Postprocessor | None:
        return next((c for c in self.corrections if c.key == key), None)

    def then(self, *corrections: Postprocessor) -> Policy:
        return Policy((*self.corrections, *corrections), self.boundary)
