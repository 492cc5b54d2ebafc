"""The served score: the model's log-odds, then the overall correction, a patch and the tilt.

The corrections are linear in a row's terms: 1, the model's log-odds, each standardised number, and
one step for the bin of each feature that has several.
"""

from __future__ import annotations

import math

import numpy as np

from .._kernel import inlined, kernel
from ..rows.counts import Array
from ..rows.space import N_CUTS, Space, bin_of, standardise

MAX_PATCHES = 3
MAX_FOCUS = 4
INTERCEPT, SLOPE = 0, 1
_MAX_TERMS = 320

# `layout` has a row a feature: its cut points, then these, then the boxes' masks.
_MEAN, _SCALE, _CATEGORICAL, _LINEAR, _STEPS, _N_BINS, _BOXES = range(N_CUTS, N_CUTS + 7)
# The rows of `weights`. The last holds the numbers of patches and of focus boxes, then each
# patch's slope and offset.
OVERALL, TILT, _BOXED = range(3)


class Scorer:
    """Holds every correction in two arrays, so that one compiled call scores a row."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.layout = np.full((len(space.features), _BOXES + MAX_PATCHES + MAX_FOCUS), -1.0)
        self.layout[:, :N_CUTS], self.layout[:, _N_BINS] = space.cuts, space.n_bins
        self.layout[:, _MEAN], self.layout[:, _SCALE] = space.mean, space.scale
        self.layout[:, _CATEGORICAL] = space.categorical
        # Which feature each term belongs to; -1 for the first two.
        owners = [-1, -1, *np.flatnonzero(~space.categorical).tolist()]
        self.layout[owners[2:], _LINEAR] = range(2, len(owners))
        self.n_linear = len(owners)
        for j in np.argsort(space.n_bins, kind="stable").tolist():
            width = space.n_bins[j] + 1  # the last step is for a missing value
            if (space.categorical[j] or width > 5) and len(owners) + width <= _MAX_TERMS:
                self.layout[j, _STEPS] = len(owners)
                owners += [j] * width
        self.owners = np.array(owners)
        self.weights = np.zeros((3, max(len(owners), 2 + 2 * MAX_PATCHES)))

    def set(self, row: int, weights: Array | float) -> None:
        self.weights[row, : len(self.owners)] = weights

    def set_boxes(self, patches: list[tuple[Array, float, float]], focus: list[Array]) -> None:
        """Install patches (masks, slope, offset), and the boxes that draw more labels."""
        self.weights[_BOXED, :2] = len(patches), len(focus)
        for k, (masks, slope, offset) in enumerate(patches):
            self.layout[:, _BOXES + k] = masks
            self.weights[_BOXED, 2 + 2 * k : 4 + 2 * k] = slope, offset
        for k, masks in enumerate(focus):
            self.layout[:, _BOXES + len(patches) + k] = masks

    def rescore(self, values: Array, log_odds: Array) -> tuple[Array, Array]:
        """Each row's terms, and its score before the tilt."""
        terms = np.zeros((len(values), len(self.owners)), np.float32)
        return terms, _rescore(values, log_odds, self.layout, self.weights, terms)


@inlined
def _score(
    values: Array, log_odds: float, layout: Array, weights: Array, terms: Array
) -> tuple[float, float, bool]:
    """Write a row's terms. Returns its score, its tilt and whether it is in a focus box."""
    n_patches, n_focus = int(weights[_BOXED, 0]), int(weights[_BOXED, 1])
    terms[INTERCEPT], terms[SLOPE] = 1, log_odds
    score = weights[OVERALL, INTERCEPT] + (1 + weights[OVERALL, SLOPE]) * log_odds
    tilt = weights[TILT, INTERCEPT] + weights[TILT, SLOPE] * log_odds
    inside = (1 << n_patches + n_focus) - 1
    for j in range(len(values)):
        b = bin_of(values[j], layout, j, layout[j, _CATEGORICAL] > 0)
        linear = (
            int(layout[j, _LINEAR]),
            standardise(values[j], layout[j, _MEAN], layout[j, _SCALE]),
        )
        step = int(layout[j, _STEPS] + min(b, layout[j, _N_BINS])) if layout[j, _STEPS] > 0 else -1
        for t, term in (linear, (step, 1.0)):
            if t >= 0:
                terms[t] = term
                score += weights[OVERALL, t] * term
                tilt += weights[TILT, t] * term
        for k in range(n_patches + n_focus):
            inside &= ~((~int(layout[j, _BOXES + k]) >> b & 1) << k)
    for k in range(n_patches):
        if inside >> k & 1:
            score = weights[_BOXED, 2 + 2 * k] * score + weights[_BOXED, 3 + 2 * k]
            break
    return score, tilt, inside >> n_patches > 0


@kernel
def score_packed(
    packed: bytes, log_odds: float, layout: Array, weights: Array
) -> tuple[float, float, bool]:
    """A packed row's score before and after the tilt, and whether it is in a focus box."""
    terms = np.empty(weights.shape[1], np.float32)
    score, tilt, in_focus = _score(
        np.frombuffer(packed, np.float64), log_odds, layout, weights, terms
    )
    # The tilt moves the threshold on the probability, which is what costs least accuracy.
    tilt = min(max(tilt, -0.499), 0.499)
    return score, score + math.log((0.5 + tilt) / (0.5 - tilt)) if tilt else score, in_focus


@kernel
def _rescore(values: Array, log_odds: Array, layout: Array, weights: Array, terms: Array) -> Array:
    scores = np.empty(len(values))
    for i in range(len(values)):
        scores[i] = _score(values[i], log_odds[i], layout, weights, terms[i])[0]
    return scores
