"""Comparing the repaired model with its last checkpoint, on rows chosen at random."""

from __future__ import annotations

import copy
import math
from typing import Any

_Z = 2.5
_MIN_DISAGREEMENTS = 8


class Trial:
    """A checkpoint, and how it and the present state have done on the same later rows."""

    def __init__(self, state: Any, row: int, keep: Any) -> None:
        """Copy `state`, which goes on sharing `keep` with the original."""
        self.state, self.row = copy.deepcopy(state, {id(keep): keep}), row
        self.n = self._disagreements = 0
        self._total = self._old = self._new = self._squares = 0.0

    def add(self, old_right: bool, new_right: bool, weight: float) -> None:
        self.n += 1
        self._total += weight
        self._old += weight * old_right
        self._new += weight * new_right
        if old_right != new_right:
            self._disagreements += 1
            self._squares += weight * weight

    @property
    def z(self) -> float:
        return (self._new - self._old) / math.sqrt(self._squares or 1)

    @property
    def loss(self) -> float:
        return (self._old - self._new) / (self._total or 1)

    @property
    def verdict(self) -> int:
        """1 if the present state is clearly better, -1 if it is clearly worse, and else 0."""
        if self._disagreements < _MIN_DISAGREEMENTS or abs(self.z) < _Z:
            return 0
        return 1 if self.z > 0 else -1

    def details(self) -> tuple[dict[str, Any], ...]:
        """An event's evidence, before and after."""
        old, new = (right / self._total if self.n else None for right in (self._old, self._new))
        evidence = {"since_row": self.row, "labels": self.n, "z": round(self.z, 2)}
        return evidence, {"accuracy": old}, {"accuracy": new}
