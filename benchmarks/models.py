"""The river models that the streaming benchmarks run, bare and wrapped."""

from __future__ import annotations

import bisect
from typing import Any

import numpy as np
from river import base, forest, linear_model, optim, preprocessing, tree

from .streams import CODES
from .vowpal import VowpalWabbit

ENCODED, VOWPAL = "encoded", "Vowpal Wabbit"
PLAIN, TREE, FOREST = "plain", "tree", "forest"
_BINS, _SAMPLE = 10, 200


class Indicators(base.Transformer):
    """One indicator for each category, and one for each number's decile among its first values.

    A number gives no indicator until its deciles are fixed, so that no bin changes its meaning.

    >>> encoder = Indicators()
    >>> for age in range(200):
    ...     encoder.learn_one({"age": age})
    >>> encoder.transform_one({"age": 45, "job": "nurse", "COW": 3.0})
    {'age:2': 1.0, 'job=nurse': 1.0, 'COW=3.0': 1.0}
    """

    def __init__(self) -> None:
        self._values: dict[Any, list[float]] = {}
        self._edges: dict[Any, list[float]] = {}

    def learn_one(self, x: dict[Any, Any]) -> None:
        for name, value in x.items():
            if name not in self._edges and not _is_category(name, value):
                self._values.setdefault(name, []).append(value)
                if len(self._values[name]) == _SAMPLE:
                    deciles = np.quantile(self._values.pop(name), np.arange(1, _BINS) / _BINS)
                    self._edges[name] = np.unique(deciles).tolist()

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, float]:
        indicators = {}
        for name, value in x.items():
            if _is_category(name, value):
                indicators[f"{name}={value}"] = 1.0
            elif name in self._edges:
                indicators[f"{name}:{bisect.bisect_left(self._edges[name], value)}"] = 1.0
        return indicators


def _is_category(name: Any, value: Any) -> bool:
    return name in CODES or value is None or isinstance(value, str | bool)


def new(name: str, seed: int = 0) -> Any:
    """An untrained model. Only `ENCODED` and `VOWPAL` take text, and read codes as categories."""
    if name == ENCODED:
        return Indicators() | linear_model.LogisticRegression(optim.AdaGrad(0.1))
    if name == VOWPAL:
        return Indicators() | VowpalWabbit()
    if name == PLAIN:
        return preprocessing.StandardScaler() | linear_model.LogisticRegression()
    return tree.HoeffdingTreeClassifier() if name == TREE else forest.ARFClassifier(seed=seed)
