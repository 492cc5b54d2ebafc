"""Generated streams for a model that keeps learning. Each starts steady."""

from __future__ import annotations

from typing import Any

import numpy as np
from river import linear_model
from scipy.special import expit

from .frozen import GROUP, SERVED, WARM_UP
from .streams import Rows

TURNS, WANDERS = "the boundary turns", "the base rate wanders"
UNEQUAL, CORRUPT = "unequal base rates", "corrupt values spoil learning"
SPOILT = "a fault spoils learning"
_PERIOD = 10_000  # rows, for half a turn or for one swing


class Spoilt(linear_model.LogisticRegression):
    """Learns each label the wrong way round, once it has learned 3,000 rows."""

    n_lessons = 0

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        self.n_lessons += 1
        super().learn_one(x, y != (self.n_lessons > 3_000), w)


def generate(name: str, seed: int, n: int = SERVED) -> Rows:
    """Six Gaussian features and a logistic label: `WARM_UP` steady rows, and then `n` more."""
    rng = np.random.default_rng(seed)
    time = np.arange(-WARM_UP, n).clip(0) / _PERIOD
    X, group = rng.normal(size=(len(time), 6)), rng.random(len(time)) < 0.5
    if name == UNEQUAL:
        X[:, 0] += 0.6 * group - 0.3
    angle = np.pi * time * (name == TURNS)
    log_odds = 2.5 * (np.cos(angle) * X[:, 0] + np.sin(angle) * X[:, 1]) + X[:, 2]
    if name == WANDERS:
        log_odds += 2.5 * np.sin(2 * np.pi * time)
    y = rng.random(len(time)) < expit(log_odds)
    if name == CORRUPT:  # as when a value comes in the wrong unit
        X[(time > 0) & (rng.random(len(time)) < 0.05), 5] *= 1_000
    rows = zip(X.tolist(), group.tolist(), y.tolist(), strict=True)
    return [(dict(zip("abcdef", x, strict=True)) | {GROUP: int(g)}, label) for x, g, label in rows]
