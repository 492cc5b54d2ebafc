"""Which rows an update learns from."""

from __future__ import annotations

import math

import numpy as np

from ..data.counts import Array
from .inputs import Rows

_MIN_ROWS = 500  # that an update without the earlier rows must stand for


def worst_first(scores: Array, threshold: float, size: int, rng: np.random.Generator) -> Array:
    """A mask of up to `size` rows whose scores exceed `threshold`. Ties are cut at random.

    >>> worst_first(np.array([0.1, 0.9, -0.5, 0.4]), 0.0, 2, np.random.default_rng(0))
    array([False,  True, False,  True])
    """
    order = np.lexsort((rng.random(len(scores)), -scores))[:size]
    chosen = np.zeros(len(scores), bool)
    chosen[order] = scores[order] > threshold
    return chosen


def representative(
    scores: Array, threshold: float, size: int, rng: np.random.Generator, fill: bool
) -> Array:
    """Each row's weight, 0 if left out, in a sample of up to `size` that stands for the batch.

    Up to half are the most harmful rows. As many again, or with `fill` all that `size` allows, are
    drawn from the rest and weighted up. Harmful rows alone are a skewed sample: among the earlier
    rows they count for too little, and without those they can spoil the model everywhere else.
    """
    weights = worst_first(scores, threshold, (size + 1) // 2, rng).astype(float)
    rest, n_harmful = np.flatnonzero(weights == 0), np.count_nonzero(weights)
    room = size - n_harmful
    if n_harmful and room:
        drawn = rng.choice(rest, room if fill else min(room, n_harmful), replace=False)
        weights[drawn] = len(rest) / room
    return weights


def still_needed(earlier: Rows, new: Rows, top_up: bool, rng: np.random.Generator) -> Rows:
    """The earlier rows that an update on `new` alone cannot do without.

    These are the latest row of each class that `new` lacks and, if `top_up`, enough drawn at
    random to keep a small batch from overwriting all that the model knows.
    """
    short = max(0, math.ceil(_MIN_ROWS - new.weights.sum())) if top_up else 0
    drawn = rng.choice(len(earlier), min(short, len(earlier)), replace=False)
    absent = np.setdiff1d(earlier.y, np.concatenate([new.y, earlier.y[drawn]]))
    latest = [np.flatnonzero(earlier.y == label)[-1] for label in absent]
    return earlier[np.array([*drawn, *latest], int)]
