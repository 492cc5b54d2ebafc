"""Giving rows to the wrapped model, with their weights taking effect."""

from __future__ import annotations

import copy
import inspect
import random
from collections import deque
from typing import Any, NamedTuple

from river import base

from ..data.values import Row
from ..settings import Repair
from .models import for_prediction, predict

_ATTEMPTS = 3
_MAX_TRIED = 10_000


class TrainingExample(NamedTuple):
    """A row to learn. `weight` includes the one that the caller has `given`."""

    row: Row
    y: Any
    group: Any
    given: float
    weight: float
    kwargs: dict[str, Any]


def honours_weights(model: Any) -> bool:
    """Whether the final step names `w`. One that only has **kwargs may swallow it, as ARF does."""
    final: Any = base.unwrap_estimator(model)
    return "w" in inspect.signature(final.learn_one).parameters


class ModelUpdater:
    """Queues examples and gives each to the model once, with its weight taking effect."""

    def __init__(self, model: Any, repair: Repair, rng: random.Random) -> None:
        self.model, self.rng = model, rng
        self.passes_w = (
            honours_weights(model) if repair.weights == "auto" else repair.weights == "w"
        )
        self.in_batches = hasattr(model, "learn_rows")
        self.queue: deque[TrainingExample] = deque()
        self.memory: deque[TrainingExample] = deque(
            maxlen=repair.memory * (repair.strategy == "retrain")
        )
        self.n_learned = 0
        self._tried: set[tuple[Any, type]] = set()
        self._failures = self._repeats = 0

    def try_on_a_copy(self, row: Row, y: Any, kwargs: dict[str, Any]) -> None:
        """Try a copy of the model on a new kind of value, which could leave it half updated."""
        kinds = {(k, type(v)) for k, v in row.items() if not isinstance(v, float | int)}
        if self.in_batches or kinds <= self._tried or len(self._tried) > _MAX_TRIED:
            return
        try:
            trial = copy.deepcopy(self.model)
            trial.learn_one(row, y, **kwargs)
            predict(trial, row, for_prediction(trial, kwargs))
        except Exception as error:
            raise self.refusal(row, error) from error
        self._tried |= kinds

    def refusal(self, row: Row, error: Exception) -> Exception:
        """The error to raise when the model fails on a row."""
        suspects = [
            f"{name!r} ({type(value).__name__})"
            for name, value in row.items()
            if not isinstance(value, float | int) and (name, type(value)) not in self._tried
        ]
        if not suspects:
            return error
        return TypeError(
            f"the wrapped model cannot take the feature {', '.join(suspects[:5])}: encode it in "
            f"the wrapped pipeline, or give None for a missing value ({type(error).__name__})"
        )

    def add(self, example: TrainingExample) -> None:
        if example.weight > 0:
            self.queue.append(example)
            self.memory.append(example)
            self.n_learned += 1

    def update(self, batch_due: bool = False) -> None:
        """Empty the queue. An example on which the model raises is tried again on the next call."""
        queue = self.queue
        while queue and (batch_due or not self.in_batches):
            size = len(queue) if self.in_batches else 1
            try:
                self._give(self.model, list(queue) if self.in_batches else [queue[0]])
            except Exception as error:
                self._failures += 1
                if self._failures < _ATTEMPTS:
                    error.add_note(
                        "The row is recorded, and will be tried again: do not resend it."
                    )
                    raise
                error.add_note(
                    f"The wrapped model failed {_ATTEMPTS} times, and skips {size} row(s)."
                )
                self.n_learned -= size
                self._advance(size)
                raise
            self._advance(size)

    def retrain(self) -> None:
        """Replace the model by a fresh clone that has learned the memory, and the queue with it."""
        fresh, self._repeats = self.model.clone(), 0
        self._give(fresh, list(self.memory))
        self.model = fresh
        self._advance(len(self.queue))

    def _advance(self, size: int) -> None:
        self._failures = self._repeats = 0
        for _ in range(size):
            self.queue.popleft()

    def _give(self, model: Any, examples: list[TrainingExample]) -> None:
        if self.in_batches:
            model.learn_rows(*map(list, list(zip(*examples, strict=True))[:4]))
            return
        for row, y, _, _, weight, kwargs in examples:
            if self.passes_w:
                model.learn_one(row, y, w=weight, **kwargs)
                continue
            # Kept on self, so that a retry does not give again the repeats that succeeded.
            self._repeats = self._repeats or int(weight + self.rng.random())
            while self._repeats:
                model.learn_one(row, y, **kwargs)
                self._repeats -= 1
