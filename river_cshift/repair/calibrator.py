"""The overall correction: Platt scaling, with a term for each feature that labels pay for."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from .._kernel import kernel
from ..data.batch import FAVOURABLE, Batch
from ..data.counts import Array
from ..data.encoder import Encoded, FeatureEncoder
from ..harm.logistic import Logistic, feature_log_odds

# Standard deviations of the weights: the intercept and the slope, and then each feature's.
_PRIOR = (1.0, 0.5), 0.35
_SHIFT = (0.5, 0.1), 0.1  # what a shift may do to them
_DRIFT = (0.1, 0.03), 0.02  # what `_DRIFT_ROWS` may do
_DRIFT_ROWS = 10_000
_JOINT = 160  # weights: the score is nearly a sum of the features, which a diagonal cannot undo
_SURPRISE = 3.0  # standard errors of the latest labels from their forecasts
_MEMORY = 1_000  # labels over which it is compared with the bare model
_SETTLED, _ENOUGH = 2_500, 150  # labels: so long after a shift, it learns so many of a chunk's
_DOUBT = 100  # labels that count as showing no lead
# The lead in Brier score, and in decisions, at which it is put to use and at which it is kept.
# After a known shift the bare model is the doubtful one, and few labels seldom show the lead.
_NEEDED, _KEPT, _AFTER_A_SHIFT = (0.002, 2), (-0.003, -6), (-0.006, -15)


@dataclass(frozen=True, eq=False)
class Recalibration:
    """An offset to the log-odds, additive over the features."""

    weights: Array
    steps: Array
    description: str
    key = name = "the overall correction"

    def __call__(self, rows: Encoded, log_odds: Array, rival: Array) -> tuple[Array, Array]:
        return _recalibrate(self.weights, self.steps, log_odds, rows.numbers, rows.bins), rival


class GlobalCalibrator:
    """Learns labels as they come, and scores each forecast before it sees the label.

    Attributes
    ----------
    is_better
        Whether it has lately beaten the bare model, in Brier score and in decisions.
    """

    def __init__(self, encoder: FeatureEncoder, hidden: Array) -> None:
        self.names = encoder.names
        self.logistic = Logistic(encoder, *_PRIOR, hidden=hidden, n_joint=_JOINT)
        self.logistic.mean[1] = 1
        self.is_better = False
        self._sums = np.zeros(3)  # weight, Brier score saved, and decisions won
        self._surprise = np.zeros((2, 2))  # a score test of the two terms, and its variance
        self._n_labels = self._shift_until = self._loosened_at = 0

    @property
    def lead(self) -> float:
        """By how much its Brier score has lately been better. Few labels count as showing none."""
        return float(self._sums[1] / (self._sums[0] + _DOUBT))

    def learn(self, batch: Batch[Encoded], weight: Array, n_rows: int, boundary: float) -> None:
        """Learn the labels that came over `n_rows` rows."""
        scale = math.sqrt(n_rows / _DRIFT_ROWS)
        self.logistic.loosen(np.multiply(_DRIFT[0], scale), _DRIFT[1] * scale)
        terms, y = np.column_stack([np.ones(len(batch)), batch.score]), batch.label == FAVOURABLE
        # It is judged as it is served: with the weights that it had before the chunk.
        forecast = self.logistic.log_odds(terms, batch.features)
        step = 1 if self._n_labels < self._loosened_at + _SETTLED else len(y) // _ENOUGH + 1
        self.logistic.learn(terms[::step], batch.features[::step], y[::step], weight[::step])
        own, p = expit(batch.score), expit(forecast)
        won = 2 * (y - expit(boundary)) * ((forecast >= boundary) * 1.0 - (batch.score >= boundary))
        gains = np.array([np.ones(len(y)), (y - own) ** 2 - (y - p) ** 2, won])
        # A young model soon outgrows its early mistakes, so these are soon forgotten.
        self._n_labels += len(y)
        self._sums *= math.exp(-len(y) / min(self._n_labels / 4 + 1, _MEMORY))
        self._sums += gains @ weight
        floor = _KEPT if self.is_better else _NEEDED
        floor = _AFTER_A_SHIFT if self._n_labels <= self._shift_until else floor
        self.is_better = bool(self.lead > floor[0] and self._sums[2] > floor[1])

        directions = np.array([weight, weight * forecast.clip(-2, 2)])
        self._surprise *= np.exp(-len(y) / np.array([[100], [50]]))
        self._surprise += directions @ (y - p), directions**2 @ (p * (1 - p))
        if (self._surprise[0] ** 2 > _SURPRISE**2 * (self._surprise[1] + 1)).any():
            self.loosen()

    def loosen(self) -> None:
        """Allow for a shift."""
        self.logistic.loosen(*_SHIFT)
        self._surprise[0], self._loosened_at = 0, self._n_labels
        self._sums *= 0.05  # how it did before says little now

    def expect_shift(self) -> None:
        """Allow for a shift that is known to have come, after which it is used unless it loses."""
        self.loosen()
        self._shift_until = self._n_labels + _MEMORY

    def correction(self, rows: Encoded) -> Recalibration:
        """The fit as it is now, described by what it does to some rows."""
        weights = self.logistic.mean.copy()
        sizes = self.logistic.by_feature(rows).std(axis=0)
        largest = [str(self.names[j]) for j in np.argsort(-sizes, kind="stable")[:3] if sizes[j]]
        text = f"log-odds × {weights[1]:.2f} {'-' if weights[0] < 0 else '+'} {abs(weights[0]):.2f}"
        terms = f", and mainly by {', '.join(largest)}" if largest else ""
        return Recalibration(weights, self.logistic.steps, f"Scores are adjusted to {text}{terms}.")


@kernel
def _recalibrate(weights: Array, steps: Array, scores: Array, numbers: Array, bins: Array) -> Array:
    out = np.empty(len(scores))
    for i in range(len(out)):
        features = feature_log_odds(weights, steps, 2, numbers, bins, i)
        out[i] = weights[0] + weights[1] * scores[i] + features
    return out
