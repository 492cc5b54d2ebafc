"""Vowpal Wabbit as a river classifier. It comes with the `benchmarks` extra."""

from __future__ import annotations

import functools
from typing import Any

from river import base

_SYNTAX = str.maketrans(" :|", "___")  # these have a meaning in its text format


class VowpalWabbit(base.Classifier):
    """Logistic regression on indicators, with Vowpal Wabbit's default update rule."""

    def __init__(self) -> None:
        from vowpalwabbit import Workspace  # here, so that quick runs do without it

        self._workspace = Workspace("--loss_function logistic --link logistic", quiet=True)

    def learn_one(self, x: dict[Any, float], y: Any, w: float = 1.0) -> None:
        self._workspace.learn(f"{1 if y else -1} {w} {_features(x)}")

    def predict_proba_one(self, x: dict[Any, float], **kwargs: Any) -> dict[Any, float]:
        p = self._workspace.predict(_features(x))
        return {False: 1 - p, True: p}


def _features(indicators: dict[Any, float]) -> str:
    return "| " + " ".join(map(_escaped, indicators))


@functools.cache
def _escaped(name: str) -> str:
    return name.translate(_SYNTAX)
