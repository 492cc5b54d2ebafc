"""The old overall correction, patches and fairness adjustment, as one postprocessor."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.counts import Array
from ...data.encoder import Encoded, FeatureEncoder
from ...data.feature import N_BINS
from ...harm.regions import Boxes, contains
from .features import decode, old_bins, old_order
from .regions import box_of

_LINEAR, _STEPS, _N_BINS = 19, 20, 21  # columns of an old scorer's layout
_MAX_SHIFT = 0.499  # of the threshold on the probability


@dataclass(frozen=True, eq=False)
class ConvertedCorrection:
    """Adds an offset to the score, applies the first patch that fits, and moves the threshold.

    The three cannot be parted, since the last reads the model's own score too.

    Attributes
    ----------
    encoder, source
        Its own encoding, and that of the rows that it is given.
    constants, slopes, steps
        The weights of 1 and the log-odds, of the numbers, and of each feature's bins. The last
        axis is for the offset and for the threshold.
    patches
        Boxes, each with a slope and an intercept for the score inside it.
    changed
        The share of decisions that the threshold changed, if it is moved.
    """

    encoder: FeatureEncoder
    source: FeatureEncoder
    constants: Array
    slopes: Array
    steps: Array
    patches: tuple[tuple[Boxes, float, float], ...]
    changed: str | None
    name = "the correction from version 0.1.0"

    @classmethod
    def of(cls, old: Any, source: FeatureEncoder) -> ConvertedCorrection | None:
        """What an old repairer served, if it changed any score."""
        if (scorer := old.judge.scorer) is None:
            return None
        encoder, weights = scorer.space, scorer.weights[:2].T
        patches = tuple((box_of(p.box), p.slope, p.offset) for p in old.corrections.patches.patches)
        if not (patches or weights.any()):
            return None
        slopes, steps = np.zeros((encoder.n_numbers, 2)), np.zeros((len(encoder.names), N_BINS, 2))
        for j, layout in zip(old_order(encoder), scorer.layout, strict=True):
            linear, first, n_bins = layout[[_LINEAR, _STEPS, _N_BINS]].astype(int)
            if linear >= 0:
                slopes[j] = weights[linear]
            if first > 0:
                steps[j] = weights[first + np.minimum(old_bins(encoder.features[j]), n_bins)]
        changed = f"{old.tilt.flipped:.1%}" if weights[:, 1].any() else None
        return cls(encoder, source, weights[:2].copy(), slopes, steps, patches, changed)

    @property
    def description(self) -> str:
        parts = ["scores are adjusted"] * bool(self.constants[:, 0].any())
        parts += [f"a patch applies where {box.rule()}" for box, _, _ in self.patches]
        if self.changed:
            parts.append(f"{self.changed} of decisions are changed to narrow the gap")
        return f"As in version 0.1.0, {'; '.join(parts)}."

    @property
    def key(self) -> Hashable:
        return -1 if self.patches else self.name  # a number marks a local correction

    @property
    def features(self) -> list[Hashable]:
        """Those that it reads."""
        used = np.array(self.steps.any(axis=(1, 2)))
        used[: len(self.slopes)] |= self.slopes.any(axis=1)
        for box, _, _ in self.patches:
            used[box.features[box.features >= 0]] = True
        return [self.encoder.names[j] for j in np.flatnonzero(used)]

    def without_shift(self) -> ConvertedCorrection | None:
        """The same but for the threshold, or None if nothing else is left."""
        if not (self.patches or self.constants[:, 0].any()):
            return None
        kept = {name: getattr(self, name) * [1, 0] for name in ("constants", "slopes", "steps")}
        return dataclasses.replace(self, changed=None, **kept) if self.changed else self

    def patched(self, rows: Encoded) -> Array:
        """Which rows lie in a patch."""
        rows, none = self._recoded(rows), np.zeros(len(rows), bool)
        return np.array(np.any([none, *(contains(box, rows) for box, _, _ in self.patches)], 0))

    def __call__(self, rows: Encoded, log_odds: Array, rival: Array) -> tuple[Array, Array]:
        rows = self._recoded(rows)
        sums = self.constants[0] + log_odds[:, None] * self.constants[1]
        sums += rows.numbers @ self.slopes
        sums += self.steps[np.arange(len(self.steps)), rows.bins].sum(axis=1)
        score = overall = log_odds + sums[:, 0]
        for box, slope, intercept in self.patches[::-1]:
            score = np.where(contains(box, rows), slope * overall + intercept, score)
        shift = sums[:, 1].clip(-_MAX_SHIFT, _MAX_SHIFT)
        return score + np.log((0.5 + shift) / (0.5 - shift)), rival

    def _recoded(self, rows: Encoded) -> Encoded:
        if rows.row is None:
            return self.encoder.encode(decode(self.source, rows))
        return self.encoder.encode_one(rows.row)
