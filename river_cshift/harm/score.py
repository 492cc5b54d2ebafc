"""HarmScore: Algorithm 1 of the C-SHIFT paper.

Counts here have the shape (regions, groups, cells).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data.counts import CRITERIA, Array, rate, support

# A change seen on this many rows counts half, so that tiny regions do not set the scale.
_HALF_TRUST = 20


@dataclass(frozen=True)
class HarmScores:
    """The two weighted parts of each region's HarmScore."""

    accuracy: Array
    fairness: Array

    @property
    def total(self) -> Array:
        return np.asarray(self.accuracy + self.fairness)


def harm_scores(
    accuracy_loss: Array, fairness_loss: Array, fairness_weight: float, one_scale: bool = False
) -> HarmScores:
    """Scale each loss by its largest size and weigh the two. An undefined loss counts as none.

    With `one_scale` both are divided by the larger, so that noise in one cannot outrank the other.

    >>> harm_scores(np.array([0.2, -0.4]), np.array([0.1, np.nan]), 0.5).total
    array([ 0.75, -0.5 ])
    """
    losses = np.nan_to_num([accuracy_loss, fairness_loss])
    scale = np.abs(losses).max(axis=None if one_scale else 1, initial=0, keepdims=True)
    losses /= np.where(scale > 0, scale, 1)
    return HarmScores((1 - fairness_weight) * losses[0], fairness_weight * losses[1])


def published_losses(
    reference: Array, serving: Array, whole: Array, baseline: Array
) -> tuple[Array, Array]:
    """Lines 2 to 7 of Algorithm 1, for regions that hold serving rows.

    `whole` counts all of a region's rows, and `baseline`, of shape (groups, cells), all reference
    rows. The favoured group is the one that the reference selects most often.
    """
    accuracy_loss = rate(baseline.sum(0), "accuracy") - rate(serving.sum(1), "accuracy")
    favoured = _favoured(baseline, "selection")
    after, before = (np.nan_to_num(_lead(c, favoured, "selection")) for c in (whole, reference))
    return accuracy_loss, after - before


def own_past_losses(
    reference: Array, serving: Array, baseline: Array, criterion: str
) -> tuple[Array, Array]:
    """Each region's losses against its own reference rows, shrunk where rows are few."""
    past, now = reference.sum(1), serving.sum(1)
    n_past = support(past, "accuracy")
    # A region with little past is held to the overall accuracy instead.
    own = n_past / (n_past + _HALF_TRUST / 4)
    usual = own * np.nan_to_num(rate(past, "accuracy"))
    usual += (1 - own) * rate(baseline.sum(0), "accuracy")
    accuracy_loss = (usual - rate(now, "accuracy")) * _trust(support(now, "accuracy"))

    fairness_loss = np.full(len(serving), np.nan)
    for name in CRITERIA[criterion]:
        n = support(serving, name)
        rest = n[:, 1:].sum(1, keepdims=True) - n
        for group in (np.flatnonzero(n[:, 1:].sum(0)) + 1).tolist():
            before = np.nan_to_num(_lead(reference, group, name))
            wider = np.abs(_lead(serving, group, name)) - np.abs(before)
            trust = _trust(2 * np.minimum(n[:, group], rest[:, group]))
            fairness_loss = np.fmax(fairness_loss, wider * trust)
    return accuracy_loss, fairness_loss


def _trust(n: Array) -> Array:
    return np.asarray(n / (n + _HALF_TRUST))


def _favoured(baseline: Array, name: str) -> int:
    rates = np.nan_to_num(rate(baseline, name), nan=-1)
    rates[0] = -2
    return int(rates.argmax())


def _lead(counts: Array, group: int, name: str) -> Array:
    """Equation 5: a group's rate less that of the other known groups."""
    others = counts[:, 1:].sum(1) - (counts[:, group] if group else 0)
    return np.asarray(rate(counts[:, group], name) - rate(others, name))
