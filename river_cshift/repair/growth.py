"""Whether a young model still gains from learning every row."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from river import base, tree

from .checkpoint import Checkpoint
from .updater import TrainingExample

_WORTHWHILE = 0.003  # gain in Brier score from twice the rows
_SHORTEST = 250
_COMPARED = 1_500  # rows at the end of each stage
_MATURE, _MATURE_TREE = 5_000, 100_000  # rows before which a flat stage may be only a pause


class Growth:
    """Each time the rows double, compares the model with a copy from half as many rows ago."""

    def __init__(self, model: Any, warm_up: int) -> None:
        self.growing = True
        self._n, self._ends_at, self._flat = 0, max(warm_up, _SHORTEST), 0
        while self._ends_at >= 4 * _COMPARED:
            self._ends_at //= 2
        self._warm_up, self._hope = warm_up, 0.0
        # A lone tree does not change at all between two splits, and then gains in a burst.
        self._pauses = isinstance(base.unwrap_estimator(model), tree.HoeffdingTreeClassifier)
        self._mature = _MATURE_TREE if self._pauses and warm_up < 10_000 else _MATURE
        self._checkpoint: Checkpoint | None = None

    def interrupt(self) -> None:
        """Stop once the model is mature, since what it gains after a shift is not growth."""
        if self._n >= max(self._mature, self._warm_up):
            self.growing, self._checkpoint = False, None

    def add(
        self,
        model: Any,
        example: TrainingExample,
        now: dict[Any, float],
        kwargs: dict[str, Any],
        lead: float,
    ) -> bool:
        """Take in a row that the model has not learned yet. Returns whether a stage has ended.

        What corrections already add, their `lead`, counts against the gain.
        """
        left = self._ends_at - self._n - 1
        if self._checkpoint is None and 2 * left <= self._ends_at:
            self._checkpoint = Checkpoint(model, self._n)
        if self._checkpoint is not None and left < min(self._ends_at / 4, _COMPARED):
            self._checkpoint.add(example, now, kwargs)
        self._n += 1
        if left > 0 or self._checkpoint is None:
            return False
        gains = np.array(self._checkpoint.gains)
        net = gains.mean() + gains.std() / math.sqrt(len(gains)) - 0.75 * max(lead, 0)
        self._hope = max(net, self._hope / 4)
        self._flat = self._flat + 1 if self._hope < _WORTHWHILE else 0
        settled = self._flat >= (1 if self._n >= self._mature else math.inf if self._pauses else 2)
        self.growing = not settled or 2 * self._n <= self._warm_up
        self._ends_at *= 2
        self._checkpoint = Checkpoint(model, self._n) if self.growing else None
        return True
