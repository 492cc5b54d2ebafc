"""The one logistic fit: additive over the features, Bayesian, and learned a row at a time.

It is assumed density filtering. The first weights have a full covariance, as in a Kalman filter,
and the rest a diagonal one, so that very many categories stay cheap.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .._kernel import inlined, kernel
from ..data.counts import Array
from ..data.encoder import Encoded, FeatureEncoder

_CROWD = 10  # more features than this share the doubt that so many would have


class Logistic:
    """Log-odds as a sum of weights: for some given terms, each number, and each feature's step.

    Parameters
    ----------
    encoder
        Gives the features.
    terms
        The prior standard deviation of each given term's weight.
    features
        That of each number's weight, and of each step.
    n_steps
        Into about how many steps a number's range is cut. Each category is a step.
    n_joint
        How many weights, at most, have a full covariance. It learns more from each row, at a cost
        that grows with their square.
    hidden
        A mask of the features that it must not read.
    """

    def __init__(
        self,
        encoder: FeatureEncoder,
        terms: Sequence[float],
        features: float,
        n_steps: int = 12,
        hidden: Array | None = None,
        n_joint: int = 0,
    ) -> None:
        self.n_terms, self.n_features = len(terms), len(encoder.names)
        ranges = np.arange(encoder.shares.shape[1]) < encoder.n_ranges[:, None]
        middles = np.cumsum(encoder.shares, axis=1) - encoder.shares / 2
        step = np.minimum((middles * n_steps).astype(int), n_steps - 1)
        step = np.where(ranges, step, n_steps + np.cumsum(~ranges, axis=1))
        step += np.arange(self.n_features)[:, None] * (step.max(initial=0) + 1)
        first = self.n_terms + encoder.n_numbers
        step = np.unique(step, return_inverse=True)[1].reshape(step.shape)
        shares = np.bincount(step.ravel(), encoder.shares.ravel())
        # Common steps come first, and so have the full covariance.
        self.steps = first + np.argsort(-shares, kind="stable").argsort()[step]
        n_joint = min(n_joint, int(first + np.count_nonzero(shares)))
        self.mean = np.zeros(self.steps.max(initial=first - 1) + 1)
        self.variance, self.covariance = np.zeros(len(self.mean)), np.zeros((n_joint, n_joint))
        self._free = np.ones(len(self.mean))
        if hidden is not None:
            self._free[self.steps[hidden]] = 0
            self._free[self.n_terms : first] = ~hidden[: encoder.n_numbers]
        self.loosen(terms, features)

    def loosen(self, terms: Sequence[float] | Array, features: float = 0.0) -> None:
        """Allow for a change in the weights, of about these standard deviations."""
        self.variance[: self.n_terms] += np.square(terms)
        self.variance[self.n_terms :] += features**2 * min(1, _CROWD / (self.n_features or 1))
        self.variance *= self._free
        n = len(self.covariance)
        self.covariance.flat[:: n + 1] += self.variance[:n]
        self.variance[:n] = 0

    def fix_features(self) -> None:
        """From now on, learn only the weights of the given terms."""
        self.variance[self.n_terms :] = self.covariance[self.n_terms :] = 0
        self.covariance[:, self.n_terms :] = 0

    def log_odds(self, terms: Array, rows: Encoded) -> Array:
        return _log_odds(self.mean, self.steps, terms, rows.numbers, rows.bins)

    def learn(
        self, terms: Array, rows: Encoded, outcome: Array, weight: Array | None = None
    ) -> Array:
        """Learn rows in order, and return the log-odds that each had just before."""
        weight = np.ones(len(rows)) if weight is None else weight
        arrays = terms, rows.numbers, rows.bins, outcome.astype(float), weight
        return _learn(self.mean, self.variance, self.covariance, self.steps, *arrays)

    def by_feature(self, rows: Encoded) -> Array:
        """What each feature adds to each row's log-odds."""
        parts = self.mean[self.steps[np.arange(self.n_features), rows.bins]]
        n = rows.numbers.shape[1]
        parts[:, :n] += rows.numbers * self.mean[self.n_terms : self.n_terms + n]
        return np.asarray(parts)


@inlined
def feature_log_odds(
    mean: Array, steps: Array, n_terms: int, numbers: Array, bins: Array, i: int
) -> float:
    """What the features of row `i` add, under weights that begin with those of `n_terms` terms."""
    total = 0.0
    for j in range(numbers.shape[1]):
        total += mean[n_terms + j] * numbers[i, j]
    for j in range(len(steps)):
        total += mean[steps[j, bins[i, j]]]
    return total


@kernel
def _log_odds(mean: Array, steps: Array, terms: Array, numbers: Array, bins: Array) -> Array:
    out = np.empty(len(bins))
    for i in range(len(bins)):
        out[i] = feature_log_odds(mean, steps, terms.shape[1], numbers, bins, i)
        for t in range(terms.shape[1]):
            out[i] += mean[t] * terms[i, t]
    return out


@kernel
def _learn(
    mean: Array,
    variance: Array,
    covariance: Array,
    steps: Array,
    terms: Array,
    numbers: Array,
    bins: Array,
    outcome: Array,
    weight: Array,
) -> Array:
    n_terms, n_dense = terms.shape[1], terms.shape[1] + numbers.shape[1]
    before, joint = np.empty(len(bins)), np.empty(len(covariance))
    index, value = np.arange(n_dense + len(steps)), np.ones(n_dense + len(steps))
    for i in range(len(bins)):
        for t in range(n_dense):
            value[t] = terms[i, t] if t < n_terms else numbers[i, t - n_terms]
        for j in range(len(steps)):
            index[n_dense + j] = steps[j, bins[i, j]]
        score = doubt = 0.0
        joint.fill(0)
        for t in range(len(index)):
            score += mean[index[t]] * value[t]
            for b in range(len(joint) if index[t] < len(joint) else 0):
                joint[b] += covariance[index[t], b] * value[t]
        for t in range(len(index)):
            own = joint[index[t]] if index[t] < len(joint) else variance[index[t]] * value[t]
            doubt += own * value[t]
        before[i] = score
        damping = 1 / math.sqrt(1 + math.pi * doubt / 8)  # MacKay's approximation
        p = 1 / (1 + math.exp(-min(max(damping * score, -30.0), 30.0)))
        curvature = weight[i] * damping**2 * p * (1 - p)
        shrink = 1 / (1 + curvature * doubt)
        step = weight[i] * damping * (outcome[i] - p) * shrink
        for t in range(len(index)):
            gain = variance[index[t]] * value[t]
            mean[index[t]] += gain * step
            variance[index[t]] -= gain * gain * curvature * shrink
        for a in range(len(joint)):
            mean[a] += joint[a] * step
            factor = joint[a] * curvature * shrink
            for b in range(len(joint)):
                covariance[a, b] -= factor * joint[b]
    return before
