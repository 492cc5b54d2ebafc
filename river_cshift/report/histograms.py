"""Scores and inputs as histograms, and what can be estimated from those alone."""

from __future__ import annotations

import math

import numpy as np
from scipy.optimize import isotonic_regression

from ..data.counts import MIN_COMPARED, MIN_ROWS, Array
from ..data.encoder import FeatureEncoder
from ..data.feature import MISSING
from .model import Estimate, Index

# The rows of a histogram of scores: every decision, and then those that have a label.
REFUSED, SELECTED, UNFAVOURABLE, FAVOURABLE = range(4)
N_CLASSES = 22  # of an input: deciles or its most common levels, then all others, then missing

_Z = 1.96
_QUANTILES, _EVEN, _TAIL = 400, 100, 40  # enough bins to give AUC within about 0.001
_COVERED = 0.9  # of the reference's scores, which must lie in the range of those with labels


def unknown(n: float) -> Estimate:
    return Estimate(None, None, None, round(n))


def score_edges(scores: Array) -> Array:
    """Cuts that are fine where `scores` lie, and go on where later ones might."""
    low, high = scores.min(), scores.max()
    tail = (high - low or abs(high) or 1) * np.geomspace(0.005, 50, _TAIL)
    quantiles = np.quantile(scores, np.linspace(0, 1, _QUANTILES), method="nearest")
    return np.unique(np.r_[quantiles, np.linspace(low, high, _EVEN), low - tail, high + tail])


def input_classes(encoder: FeatureEncoder) -> Array:
    """For each feature, the class of each of its bins."""
    classes = np.full(encoder.shares.shape, N_CLASSES - 2)
    for row, shares, feature in zip(classes, encoder.shares, encoder.features, strict=True):
        if feature.cuts is None:
            common = list(feature.levels.values())[: N_CLASSES - 2]
            row[common] = np.arange(len(common))
        else:
            row[: feature.other] = deciles(shares[: feature.other])
    classes[:, MISSING] = N_CLASSES - 1
    return classes


def deciles(counts: Array) -> Array:
    """The decile of each bin. An empty one goes with the last that is not."""
    middles = (np.cumsum(counts) - counts / 2) / (counts.sum() or 1)
    filled = counts > 0
    tenths = np.minimum(middles * 10, 9).astype(int)
    return np.maximum.accumulate(np.where(filled, tenths, tenths[filled.argmax()]))


def stability(before: Array, after: Array) -> Estimate:
    """The population stability index of two histograms, in which an empty bin has half a row."""
    m, n, used = before.sum(), after.sum(), before + after > 0
    if min(m, n) < MIN_COMPARED:
        return unknown(n)
    p, q = np.maximum(before[used], 0.5) / m, np.maximum(after[used], 0.5) / n
    value = float((q - p) @ np.log(q / p))
    # Over `scale`, it is about a noncentral chi-square, which chance alone makes positive.
    scale, freedom = 1 / m + 1 / n, int(used.sum()) - 1
    margin = _Z * math.sqrt(2 * freedom * scale**2 + 4 * scale * value)
    return Index(value, float(max(value - freedom * scale - margin, 0)), value + margin, round(n))


def score_stability(reference: Array, scores: Array) -> Estimate:
    before, after = (each[REFUSED] + each[SELECTED] for each in (reference, scores))
    tenths = deciles(before)
    return stability(np.bincount(tenths, before), np.bincount(tenths, after))


def auc(scores: Array) -> Estimate:
    """The area under the ROC curve, with DeLong's interval on the scale of log-odds."""
    bad, good = scores[UNFAVOURABLE], scores[FAVOURABLE]
    m, n = bad.sum(), good.sum()
    if min(m, n) < MIN_ROWS:
        return unknown(m + n)
    below, above = (np.cumsum(bad) - bad / 2) / m, 1 - (np.cumsum(good) - good / 2) / n
    value = min(float(good @ below / n), 1.0)
    variance = good @ (below - value) ** 2 / n / (n - 1) + bad @ (above - value) ** 2 / m / (m - 1)
    if variance < 1e-18:  # no pair is out of order, so the rule of three gives the interval
        return _around(value, 3 / min(m, n), m + n)
    factor = math.exp(min(_Z * math.sqrt(variance) / (value * (1 - value)), 50))
    low, high = (value / (value + (1 - value) * f) for f in (factor, 1 / factor))
    return Index(value, low, high, round(m + n))


class Calibration:
    """The chance of the favourable label in each bin, by isotonic regression on the reference."""

    def __init__(self, reference: Array, labelled: Array) -> None:
        sizes = (reference[UNFAVOURABLE] + reference[FAVOURABLE])[labelled]
        fit = isotonic_regression(reference[FAVOURABLE][labelled] / sizes, weights=sizes)
        self.chance = np.interp(np.arange(reference.shape[1]), labelled, fit.x)
        self.starts = np.r_[0, labelled[fit.blocks[1:-1]]]
        level = (fit.x[fit.blocks[:-1]] * fit.weights + 0.5) / (fit.weights + 1)
        self.doubt = level * (1 - level) / fit.weights

    @classmethod
    def fit(cls, reference: Array) -> Calibration | None:
        """None if labels are too few, or have come for only part of the range of scores."""
        labelled = np.flatnonzero(reference[UNFAVOURABLE] + reference[FAVOURABLE])
        if reference[UNFAVOURABLE:].sum() < MIN_COMPARED:
            return None
        covered = reference[:UNFAVOURABLE, labelled[0] : labelled[-1] + 1].sum()
        enough = covered >= _COVERED * reference[:UNFAVOURABLE].sum()
        return cls(reference, labelled) if enough else None

    def expected_accuracy(self, scores: Array) -> Estimate:
        refused, selected = scores[REFUSED], scores[SELECTED]
        if (n := (refused + selected).sum()) < MIN_ROWS:
            return unknown(n)
        value = (selected @ self.chance + refused @ (1 - self.chance)) / n
        margin = self._margin(selected - refused, selected + refused)
        return _around(value, margin, n, Estimate)

    def error(self, scores: Array) -> Estimate:
        """The share of labels that are favourable, less the share that was expected."""
        sizes = scores[UNFAVOURABLE] + scores[FAVOURABLE]
        if (n := sizes.sum()) < MIN_ROWS:
            return unknown(n)
        value = (scores[FAVOURABLE].sum() - sizes @ self.chance) / n
        return _around(value, self._margin(sizes, sizes), n, Estimate, -1)

    def _margin(self, weights: Array, sizes: Array) -> float:
        """It allows for chance both in the reference's labels and in these rows'."""
        variance = np.add.reduceat(weights, self.starts) ** 2 @ self.doubt
        variance += sizes @ (self.chance * (1 - self.chance))
        return float(_Z * math.sqrt(variance) / sizes.sum())


def _around(
    value: float, margin: float, n: float, kind: type[Estimate] = Index, floor: float = 0
) -> Estimate:
    low, high = max(value - margin, floor), min(value + margin, 1)
    return kind(float(value), float(low), float(high), round(n))
