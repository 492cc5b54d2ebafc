"""Whether the wrapped model is falling behind a drift, and so should learn every row."""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from ..data.batch import FAVOURABLE, Batch
from ..data.counts import Array
from ..data.encoder import Encoded

_LABELS = 400  # in each test
_SURE = 4.0  # standard deviations of the test, beyond what it gives while every row is learned
_LEAST = 12.0  # of that excess, since the model's own learning makes its intercept wander
_BURSTS = 500, 1_000, 5_000, 15_000  # rows, for the first lag and for each that follows soon
_SHORT = 2  # of those bursts
_SOON = 6_000  # rows
_MAX_NUMBERS = 30


class DriftTracker:
    """Tests whether the model's errors lean one way, or with the features, as they do when it lags.

    A lag starts a burst of learning every row. A burst is longer than the last if the lag comes
    back soon, so that a single shift costs few rows and a lasting drift gets them all.

    Attributes
    ----------
    left
        How many rows of the present burst are left.
    in_full
        Whether the model has been learning every row, for this or another reason.
    """

    def __init__(self) -> None:
        self.left, self.in_full = 0, True
        self._lags, self._calm, self._usual = 0, 0, np.zeros(2)
        self.start()

    def start(self) -> None:
        """Begin the next test, also when rows get another encoding."""
        self._n_labels, self._slope, self._information = 0, np.zeros(1), np.zeros((1, 1))

    def prolong(self) -> None:
        """Keep a long burst going: a model that keeps up shows no lag, but beats its past self."""
        if self.left and self._lags > _SHORT:
            self.left = _BURSTS[self._lags - 1]

    def update(self, batch: Batch[Encoded], weight: Array) -> None:
        self.left = max(self.left - len(batch), 0)
        self._calm += len(batch) * (not self.left)
        known, numbers = batch.labelled, batch.features.numbers[:, :_MAX_NUMBERS]
        residual = weight * ((batch.label == FAVOURABLE) - expit(batch.score))
        terms = (np.column_stack([np.ones(len(batch)), numbers]) * residual[:, None])[known]
        self._n_labels += len(terms)
        slope = self._slope = self._slope + terms.sum(axis=0)
        information = self._information = self._information + terms.T @ terms
        if (n_labels := self._n_labels) < _LABELS:
            return
        self.start()
        n = np.array([1, len(slope)])
        # Rao's score test of the intercept and of all terms, less what chance gives.
        tests = [
            slope[:k] @ np.linalg.solve(information[:k, :k] + np.eye(k) / 10, slope[:k]) for k in n
        ]
        excess = (tests - n) * _LABELS / n_labels
        if self.in_full and not self.left:
            self._usual += (np.maximum(excess, 0) - self._usual) / 3
        elif (excess > 1.5 * self._usual + np.maximum(_SURE * np.sqrt(2 * n), _LEAST)).any():
            if self.left and self._lags <= _SHORT:
                return  # a short burst needs all its rows to catch up with a single shift
            self._lags = min(self._lags * (self._calm < _SOON) + 1, len(_BURSTS))
            self.left, self._calm = _BURSTS[self._lags - 1], 0
