"""Corrections confined to boxes in which the overall score has gone wrong.

They are worked out afresh from the latest labels, so a patch lasts only as long as its evidence.
The best box that falls short draws more labels, which confirm or dismiss it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..harm.sample import Window
from ..harm.scan import ANY, CONDITION_COST, best_box, running_strength
from ..harm.shapes import Box
from ..rows.counts import Array
from ..rows.space import MISSING, Space
from .scorer import MAX_PATCHES

_WINDOWS = (150, 450, 1_350)
_SUSPECT, _PROVEN, _KEPT = 9.0, 26.0, 18.0  # scores of the search
_LATEST = 25  # labels in a patch that can retire it
_RETIRE = 5.0  # nats


@dataclass(frozen=True, eq=False)
class Patch:
    """Inside `box`, a score s becomes `slope` × s + `offset`. Accuracies are of `n` labels."""

    box: Box
    slope: float
    offset: float
    n: int
    before: float
    after: float


class Patches:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.patches: list[Patch] = []
        self.suspect: Box | None = None
        bins, number = np.zeros((0, len(space.features)), np.uint8), np.zeros(0, np.float32)
        self._labels = Window(_WINDOWS[-1], bins, number, number, number, number)

    def cover(self, bins: Array, patches: list[Patch] | None = None) -> Array:
        inside = np.zeros(len(bins), bool)
        for patch in self.patches if patches is None else patches:
            inside |= patch.box.holds_bins(bins)
        return inside

    def add(
        self, bins: Array, score: Array, positive: Array, weight: Array, stands_for: Array
    ) -> None:
        """Take in labels, each of which `stands_for` some share of all rows."""
        self._labels.append(bins, score, positive, weight, stands_for)

    def forget(self) -> None:
        self.patches, self.suspect = [], None
        self._labels.drop_oldest(len(self._labels))

    def revise(self) -> tuple[list[Patch], list[Patch]]:
        """Search again. Returns the patches that are new, and those that have gone."""
        bins, score, positive, weight, stands_for = self._labels.last()
        for old_patch in self.patches:
            inside = np.flatnonzero(old_patch.box.holds_bins(bins))
            s, sign = score[inside[-_LATEST:]], 1 - 2 * positive[inside[-_LATEST:]]
            patched = old_patch.slope * s + old_patch.offset
            if (np.logaddexp(0, sign * patched) - np.logaddexp(0, sign * s)).sum() > _RETIRE:
                weight[inside[:-_LATEST]] = 0  # those labels tell of a harm that has passed

        # A mistake counts for more the surer the score was.
        lever = np.minimum(np.abs(score), 2) * (weight > 0)
        expected = np.maximum(expit(-np.abs(score)), 0.05)
        gain = lever * (((score > 0) != positive) - expected)
        variance = lever**2 * expected * (1 - expected)
        old, was_covered = self.patches, self.cover(bins)
        self.patches, self.suspect = [], None
        while len(bins) and self.suspect is None:
            strength, box = self._search(bins, gain, variance)
            if strength < _SUSPECT:
                break
            inside = _since_onset(
                np.flatnonzero(box.holds_bins(bins) & (variance > 0)), gain, variance
            )
            needed = _KEPT if was_covered[inside].mean() > 0.5 else _PROVEN
            needed += CONDITION_COST * (needed == _PROVEN and len(box.conditions) > 2)
            patch = None
            if strength >= needed and len(self.patches) < MAX_PATCHES:
                patch = _fit(
                    box, score[inside], positive[inside], weight[inside], stands_for[inside]
                )
            if patch is None or patch.after < patch.before + 0.1:
                self.suspect = box
            else:
                self.patches.append(patch)
                covered = box.holds_bins(bins)
                gain[covered] = variance[covered] = 0
        covered = self.cover(bins)
        new = [p for p in self.patches if was_covered[p.box.holds_bins(bins)].mean() < 0.25]
        gone = [p for p in old if covered[p.box.holds_bins(bins)].sum() < 0.25 * p.n / 4]
        return new, gone

    def _search(self, bins: Array, gain: Array, variance: Array) -> tuple[float, Box]:
        space, found = self.space, []
        for n in dict.fromkeys(min(length, len(bins)) for length in _WINDOWS):
            rows = bins[-n:], space.n_bins, space.categorical, gain[-n:], variance[-n:]
            found.append(best_box(*rows, False, 3))
        strength, masks = max(found, key=lambda result: result[0])
        return strength, Box(space, masks).opened(bins)

    def focus(self) -> list[Array]:
        """Where labels tell most: the suspect box, and each patch with the bins next to it."""
        boxes = [_grown(patch.box) for patch in self.patches]
        return boxes if self.suspect is None else [*boxes, _grown(self.suspect)]


def _since_onset(rows: Array, gain: Array, variance: Array) -> Array:
    """The latest of `rows`, from when their harm began. Earlier labels would cancel it out."""
    return rows[-1 - int(running_strength(gain[rows[::-1]], variance[rows[::-1]]).argmax()) :]


def _grown(box: Box) -> Array:
    masks = box.masks
    runs = ~box.space.categorical & (masks >> MISSING == 0)
    return np.where(runs, (masks | masks << 1 | masks >> 1) & (ANY >> 1), masks)


def _fit(box: Box, score: Array, positive: Array, weight: Array, stands_for: Array) -> Patch:
    """A ridge logistic regression on the score, by Newton's method."""
    terms, theta = np.column_stack([score, np.ones(len(score))]), np.zeros(2)
    for _ in range(4):
        p = expit(terms @ theta)
        curvature = (terms.T * (weight * p * (1 - p))) @ terms + np.eye(2)
        theta += np.linalg.solve(curvature, terms.T @ (weight * (positive - p)) - theta)
    # Labels crowd where the harm is, which would flatter a box that reaches far beyond it.
    right = [(s > 0) == positive for s in (score, terms @ theta)]
    before, after = np.average(right, axis=1, weights=stands_for).tolist()
    return Patch(box, float(theta[0]), float(theta[1]), len(score), before, after)
