"""The only code that touches the wrapped model."""

from __future__ import annotations

import copy
import inspect
import random
from collections import deque
from typing import Any, NamedTuple

from river import base

from ..rows.values import Row
from ..settings import Repair

_ATTEMPTS = 3
_MAX_VETTED = 10_000


class Lesson(NamedTuple):
    """A row to learn. `weight` includes the caller's own, `given`."""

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


def predict(model: Any, row: Row, kwargs: dict[str, Any]) -> dict[Any, float]:
    """A model's probabilities, or certainty in its decision if it has none."""
    try:
        return model.predict_proba_one(row, **kwargs) if kwargs else model.predict_proba_one(row)
    except NotImplementedError:
        label = model.predict_one(row, **kwargs)
        return {} if label is None else {label: 1.0}


def for_prediction(model: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Those of a label's keywords that the model's predictions take too."""
    if not kwargs:
        return kwargs
    parameters = inspect.signature(model.predict_proba_one).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return {name: value for name, value in kwargs.items() if takes_any or name in parameters}


class Teacher:
    """Queues lessons and gives each to the model once, with its weight taking effect."""

    def __init__(self, model: Any, repair: Repair, rng: random.Random) -> None:
        self.model, self.rng = model, rng
        self.passes_w = (
            honours_weights(model) if repair.weights == "auto" else repair.weights == "w"
        )
        self.in_batches = hasattr(model, "learn_rows")
        self.queue: deque[Lesson] = deque()
        self.memory: deque[Lesson] = deque(maxlen=repair.memory * (repair.strategy == "retrain"))
        self.n_learned = 0
        self._vetted: set[tuple[Any, type]] = set()
        self._failures = self._repeats = 0

    def vet(self, row: Row, y: Any, kwargs: dict[str, Any]) -> None:
        """Try a copy of the model on a new kind of value, which could leave it half updated."""
        kinds = {(k, type(v)) for k, v in row.items() if not isinstance(v, float | int)}
        if self.in_batches or kinds <= self._vetted or len(self._vetted) > _MAX_VETTED:
            return
        try:
            trial = copy.deepcopy(self.model)
            trial.learn_one(row, y, **kwargs)
            predict(trial, row, for_prediction(trial, kwargs))
        except Exception as error:
            raise self.refusal(row, error) from error
        self._vetted |= kinds

    def refusal(self, row: Row, error: Exception) -> Exception:
        """The error to raise when the model fails on a row."""
        suspects = [
            f"{name!r} ({type(value).__name__})"
            for name, value in row.items()
            if not isinstance(value, float | int) and (name, type(value)) not in self._vetted
        ]
        if not suspects:
            return error
        return TypeError(
            f"the wrapped model cannot take the feature {', '.join(suspects[:5])}: encode it in "
            f"the wrapped pipeline, or give None for a missing value ({type(error).__name__})"
        )

    def add(self, lesson: Lesson) -> None:
        if lesson.weight > 0:
            self.queue.append(lesson)
            self.memory.append(lesson)
            self.n_learned += 1

    def teach(self, batch_due: bool = False) -> None:
        """Empty the queue. A lesson on which the model raises is tried again on the next call."""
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

    def _give(self, model: Any, lessons: list[Lesson]) -> None:
        if self.in_batches:
            model.learn_rows(*map(list, list(zip(*lessons, strict=True))[:4]))
            return
        for row, y, _, _, weight, kwargs in lessons:
            if self.passes_w:
                model.learn_one(row, y, w=weight, **kwargs)
                continue
            # Kept on self, so that a retry does not give again the repeats that succeeded.
            self._repeats = self._repeats or int(weight + self.rng.random())
            while self._repeats:
                model.learn_one(row, y, **kwargs)
                self._repeats -= 1
