"""Whether the wrapped model is falling behind a drift, and so should learn every row."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import expit

from ..data.batch import FAVOURABLE, Batch
from ..data.counts import Array
from ..data.encoder import Encoded

_LABELS = 400  # in each test
_SURE = 4.0  # standard deviations of the test, beyond what it gives while every row is learned
_FIRST_BURST, _LONGEST_BURST = 750, 24_000  # rows
_MAX_NUMBERS = 30


class DriftTracker:
    """Tests whether the model's errors lean with the features, as they do when it lags.

    A lag starts a burst of learning every row. A burst is twice as long as the last if the lag
    comes back soon, so that a single shift costs few rows and a lasting drift gets them all.

    Attributes
    ----------
    left
        How many rows of the present burst are left.
    in_full
        Whether the model has been learning every row, for this or another reason.
    """

    def __init__(self) -> None:
        self.left, self.in_full = 0, True
        self._burst, self._calm, self._usual = _FIRST_BURST, 0, 0.0
        self._terms: list[Array] = []

    def update(self, batch: Batch[Encoded], weight: Array) -> None:
        self.left = max(self.left - len(batch), 0)
        self._calm += len(batch) * (not self.left)
        known, numbers = batch.labelled, batch.features.numbers[:, :_MAX_NUMBERS]
        residual = weight * ((batch.label == FAVOURABLE) - expit(batch.score))
        terms = np.column_stack([np.ones(len(batch)), numbers]) * residual[:, None]
        self._terms.append(terms[known])
        if sum(map(len, self._terms)) < _LABELS:
            return
        terms, self._terms = np.vstack(self._terms), []
        slope, n = terms.sum(axis=0), terms.shape[1]
        # Rao's score test, less what chance gives, for each `_LABELS` labels.
        test = slope @ np.linalg.solve(terms.T @ terms + 0.1 * np.eye(n), slope)
        excess = (test - n) * min(_LABELS / len(terms), 1)
        if self.in_full and not self.left:
            self._usual += (max(excess, 0) - self._usual) / 3
        elif not self.left and excess > 1.5 * self._usual + _SURE * math.sqrt(2 * n):
            soon = self._calm < 4 * _FIRST_BURST and self._burst_before
            self._burst = min(2 * self._burst, _LONGEST_BURST) if soon else _FIRST_BURST
            self.left, self._calm, self._burst_before = self._burst, 0, True

    _burst_before = False
