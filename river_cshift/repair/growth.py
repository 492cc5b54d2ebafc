"""Whether a model still gains from learning every row."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np
from river import base

from .judge import Judge, Judgement
from .teacher import predict

_WORTHWHILE = 0.003  # gain in Brier score from twice the rows
_SHORTEST = 250
_COMPARED = 1_500


class Growth:
    """Each time the rows double, compares the model with a copy from half as many rows ago.

    What the corrections already add counts against the gain: the aim is to do as well as the bare
    model would on every row.
    """

    def __init__(self, warm_up: int) -> None:
        self.growing = True
        self._n, self._ends_at, self._flat = 0, max(warm_up, _SHORTEST), 0
        while self._ends_at >= 4 * _COMPARED:
            self._ends_at //= 2
        self._warm_up, self._hope = warm_up, 0.0
        self._copy: Any = None
        self._changes: list[tuple[float, float, int]] = []

    def add(self, judge: Judge, judged: Judgement, y: Any) -> bool:
        """Take in a row that the model has not learned yet. Returns whether a stage has ended."""
        left = self._ends_at - self._n - 1
        if self._copy is None and 2 * left <= self._ends_at:
            self._copy = copy.deepcopy(judge.model)
        if left < min(self._ends_at / 4, _COMPARED):
            y = judge.for_model(y)
            now, positive = _brier(judged.raw, y), int(y == judge.favourable)
            own, corrected = (
                1 / (1 + math.exp(min(-s, 30))) for s in (judged.log_odds, judged.score)
            )
            self._changes.append(
                (
                    _brier(predict(self._copy, judged.shown, judged.kwargs), y) - now,
                    (own - positive) ** 2 - (corrected - positive) ** 2,
                    ((corrected > 0.5) == positive) - ((own > 0.5) == positive),
                )
            )
        self._n += 1
        if left > 0:
            return False
        changes = np.array(self._changes)
        gain, *leads = changes.mean(axis=0)
        error = changes[:, 0].std() / math.sqrt(len(changes))
        net = gain + error - 0.75 * max(min(leads[0], leads[1] + 0.015), 0)
        self._hope = max(net, self._hope / 4)  # trees gain in bursts
        flat = self._hope < _WORTHWHILE
        self._flat = self._flat + 1 if flat else 0
        settled = self._flat >= 1 and self._n >= _maturity(judge.model, self._warm_up)
        settled |= self._flat >= 2 and _is(judge.model, "linear_model", "naive_bayes")
        settled |= self._flat >= 2 and not (changes[:, 0].any() or _is(judge.model, "tree"))
        self.growing = not settled or 2 * self._n <= self._warm_up
        self._ends_at *= 2
        self._copy, self._changes = copy.deepcopy(judge.model) if self.growing else None, []
        return True


def _maturity(model: Any, warm_up: int) -> int:
    """The rows before which a flat stage may be only a pause. A lone tree pauses between splits."""
    return 100_000 if _is(model, "tree") and warm_up < 10_000 else 5_000


def _is(model: Any, *families: str) -> bool:
    module = type(base.unwrap_estimator(model)).__module__
    return module.startswith(tuple(f"river.{family}." for family in families))


def _brier(probabilities: dict[Any, float], y: Any) -> float:
    return (1 - 2 * probabilities.get(y, 0) + sum(p * p for p in probabilities.values())) / 2
