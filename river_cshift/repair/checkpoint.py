"""Champion and challenger: an earlier copy of the wrapped model beside the present one."""

from __future__ import annotations

import copy
import math
from typing import Any

from .models import predict
from .updater import TrainingExample

_Z = 2.5
_MIN_DISAGREEMENTS = 8


class Checkpoint:
    """A copy of a model, and how it and the model have done on the same later rows.

    Attributes
    ----------
    gains
        For each row, by how much the model's Brier score was better than the copy's.
    """

    def __init__(self, model: Any, row: int) -> None:
        self.model, self.row = copy.deepcopy(model), row
        self.gains: list[float] = []
        self._disagreements = 0
        self._total = self._old = self._new = self._squares = 0.0

    def add(self, example: TrainingExample, now: dict[Any, float], kwargs: dict[str, Any]) -> None:
        """Score a row that the model, which gave the probabilities `now`, has not yet learned."""
        then, y, weight = predict(self.model, example.row, kwargs), example.y, example.weight
        self.gains.append(_brier(then, y) - _brier(now, y))
        old, new = (max(p, key=p.__getitem__, default=None) == y for p in (then, now))
        self._total += weight
        self._old += weight * old
        self._new += weight * new
        self._disagreements += old != new
        self._squares += (old != new) * weight * weight

    @property
    def z(self) -> float:
        return (self._new - self._old) / math.sqrt(self._squares or 1)

    def is_better_by(self, margin: float) -> bool:
        """Whether the copy is clearly more accurate than the model, by at least a margin."""
        sure = self._disagreements >= _MIN_DISAGREEMENTS and self.z < -_Z
        return sure and self._old - self._new > margin * self._total

    def details(self) -> tuple[dict[str, Any], ...]:
        """An event's evidence, before and after."""
        evidence = {"since_row": self.row, "labels": len(self.gains), "z": round(self.z, 2)}
        return (
            evidence,
            {"accuracy": self._old / self._total},
            {"accuracy": self._new / self._total},
        )


def _brier(probabilities: dict[Any, float], y: Any) -> float:
    return (1 - 2 * probabilities.get(y, 0) + sum(p * p for p in probabilities.values())) / 2
