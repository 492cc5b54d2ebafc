"""The overall correction: a Bayesian logistic fit of an offset to the model's log-odds.

It is a Kalman filter, so each label is used once and in full. Its belief fades with time, and
loosens at once when an alarm is raised or the labels surprise it.
"""

from __future__ import annotations

import math

import numpy as np

from .._kernel import kernel
from ..rows.counts import Array
from .scorer import SLOPE, Scorer

# Standard deviations for the intercept, the slope, a linear term and a step.
_PRIOR = (1.0, 0.4, 0.3, 0.3)
_SHOCK = (0.5, 0.1, 0.1, 0.12)
_FADING = 200_000  # rows
_SURPRISE = 2.8
NEEDED = 0.003  # lead at which it is put to use; it is retired when it has none
_DOUBT = 200  # labels that count as showing no lead


class Overall:
    def __init__(self, scorer: Scorer) -> None:
        kinds = np.minimum(np.arange(len(scorer.owners)), 2)
        kinds[scorer.n_linear :] = 3
        # Many features share the doubt that ten would have.
        crowd = np.where(kinds > 1, min(1, 10 / max(len(scorer.layout), 1)) ** 0.5, 1)
        self._prior = np.square(_PRIOR)[kinds] * crowd
        self._shock = np.square(_SHOCK)[kinds] * crowd
        self.mean, self._covariance = np.zeros(len(kinds)), np.diag(self._prior)
        self.in_use = False
        # Running sums: the lead, two score tests with variances, weight, labels, decisions won.
        self._sums = np.zeros(8)

    @property
    def lead(self) -> float:
        """By how much its Brier score has lately been better than the bare model's."""
        return float(self._sums[0] / (self._sums[5] + _DOUBT))

    def learn(self, terms: Array, positive: Array, weight: Array) -> Array:
        """Learn rows in order, and return the score that each had just before."""
        scores = _filter(
            self.mean, self._covariance, self._shock, self._sums, terms, positive, weight
        )
        # Better probabilities are not enough: an overconfident model may still decide better.
        won, kept = self._sums[7], self.in_use
        self.in_use = bool(self.lead > (0 if kept else NEEDED) and won > (-2 if kept else 2))
        return scores

    def age(self, n_rows: int) -> None:
        kept = math.exp(-n_rows / _FADING)
        self.mean *= kept
        self._covariance *= kept**2
        self._covariance.flat[:: len(self.mean) + 1] += (1 - kept**2) * self._prior

    def loosen(self) -> None:
        self._covariance.flat[:: len(self.mean) + 1] += self._shock


@kernel
def _loss(score: float, y: float) -> float:
    return (y - 1 / (1 + math.exp(min(-score, 30.0)))) ** 2


@kernel
def _filter(
    mean: Array,
    covariance: Array,
    shock: Array,
    sums: Array,
    terms: Array,
    positive: Array,
    weight: Array,
) -> Array:
    size = len(mean)
    scores, gain = np.empty(len(terms)), np.empty(size)
    for i in range(len(terms)):
        score, variance, y, w = float(terms[i, SLOPE]), 0.0, positive[i], weight[i]
        gain.fill(0)
        for a in range(size):
            term = terms[i, a]
            if term != 0:
                score += mean[a] * term
                for b in range(size):
                    gain[b] += covariance[a, b] * term
        for a in range(size):
            variance += gain[a] * terms[i, a]
        scores[i] = score
        damping = 1 / math.sqrt(1 + math.pi * max(variance, 0.0) / 8)
        p = 1 / (1 + math.exp(-min(max(damping * score, -30.0), 30.0)))
        curvature = w * damping**2 * p * (1 - p)
        shrink = 1 / (1 + curvature * variance)
        for a in range(size):
            mean[a] += gain[a] * w * damping * (y - p) * shrink
            factor = gain[a] * curvature * shrink
            for b in range(size):
                covariance[a, b] -= factor * gain[b]

        # A young model soon outgrows its early mistakes, so these are soon forgotten.
        sums[6] += 1
        kept = min(1 - 4 / (sums[6] + 4), 0.999)
        sums[0] = kept * sums[0] + w * (_loss(terms[i, SLOPE], y) - _loss(score, y))
        sums[7] = kept * sums[7] + w * (2 * y - 1) * (int(score > 0) - int(terms[i, SLOPE] > 0))
        sums[5] = kept * sums[5] + w
        for k, lever in ((1, 1.0), (3, min(max(score, -2.0), 2.0))):
            sums[k] = 0.99 * sums[k] + w * lever * (y - p)
            sums[k + 1] = 0.98 * sums[k + 1] + (w * lever) ** 2 * p * (1 - p)
            if abs(sums[k]) > _SURPRISE * math.sqrt(sums[k + 1] + 1):
                sums[k] = 0
                for a in range(size):
                    covariance[a, a] += shock[a]
    return scores
