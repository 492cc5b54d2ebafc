"""Boxes: conditions on up to three features."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from ..._kernel import kernel
from ...cluster.model import Moves
from ...data.counts import MIN_ROWS, Array
from ...data.encoder import Encoded, FeatureEncoder
from ...data.feature import MISSING, N_BINS, Feature
from ...data.values import show
from .base import N_VARIANTS, RegionSet, draw_choices, draw_subsets, pack, totals
from .box_search import MAX_CONDITIONS, UNUSED, climb

NO_RULE = "no simple rule describes"

# Boxes drawn at random: for each feature, and at least and at most. The search moves the most
# suspect to the true edges.
_PER_FEATURE, _WATCHED = 56, (448, 2_048)
_SIZES = (0.2, 0.5, 0.3)  # prior chances of one, two and three conditions
_SHARES = (0.015, 0.3)  # of the reference's rows in a drawn box
_EVERYWHERE = 0.25  # prior chance that a change concerns all rows


@dataclass(frozen=True, eq=False)
class Boxes:
    """For each box and condition, its feature's number or `UNUSED`, and the bins that it allows."""

    encoder: FeatureEncoder
    features: Array
    allowed: Array
    log_prior: Array

    @classmethod
    def everywhere(cls, encoder: FeatureEncoder, n: int = 1) -> Boxes:
        """Boxes with no conditions."""
        shape = n, MAX_CONDITIONS
        return cls(encoder, np.full(shape, UNUSED), np.ones((*shape, N_BINS), bool), np.zeros(n))

    @classmethod
    def around(cls, encoder: FeatureEncoder, rows: Encoded, inside: Array) -> Boxes:
        """The box that best describes the rows `inside`."""
        box, scale = cls.everywhere(encoder), 100 / max(inside.sum(), 1)
        for penalty in (inside.mean(), math.sqrt(inside.mean()) / 2, 0.35):
            tighter = box.climbed(rows, scale * (inside - penalty)[:, None])[0]
            box = box if (tighter.features == UNUSED).all() else tighter
        return box

    def __getitem__(self, index: Array) -> Boxes:
        return Boxes(self.encoder, self.features[index], self.allowed[index], self.log_prior[index])

    @functools.cached_property
    def _lookup(self) -> tuple[Array, Array]:
        """The features in use and, for each of their bins, the bits of the boxes that allow it."""
        used = np.flatnonzero(np.bincount(self.features.ravel() - UNUSED)[1:])
        inside = np.ones((len(used) + 1, N_BINS, len(self.features)), bool)
        box, slot = np.nonzero(self.features != UNUSED)
        inside[np.searchsorted(used, self.features[box, slot]), :, box] = self.allowed[box, slot]
        return used, pack(inside)

    def members(self, rows: Encoded) -> Array:
        return _members(rows.bins, *self._lookup)

    def climbed(self, rows: Encoded, gains: Array) -> tuple[Boxes, int]:
        """A single box after hill climbing, and the column of `gains` that suits it."""
        box, encoder = self[np.array([0])], self.encoder
        gains = np.ascontiguousarray(gains, np.float32)
        odds = _level_odds(encoder)
        return box, climb(rows.bins, gains, encoder.n_ranges, odds, box.features[0], box.allowed[0])

    def refine(self, rows: Encoded, gains: Array, rng: np.random.Generator) -> Boxes:
        box, column = self.climbed(rows, gains)
        features, allowed = box.features[0], box.allowed[0]
        slots = np.flatnonzero(features != UNUSED)
        if not len(slots):
            return Boxes(self.encoder, box.features, box.allowed, np.log([_EVERYWHERE]))
        variants = box[np.zeros(N_VARIANTS, int)]
        choices = math.comb(len(self.encoder.names), len(slots)) * N_VARIANTS
        variants.log_prior[:] = math.log(_SIZES[len(slots) - 1] / choices)
        met = np.array([allowed[slot, rows.bins[:, features[slot]]] for slot in slots])
        for k, slot in enumerate(slots):
            j, others = features[slot], np.delete(met, k, axis=0).all(axis=0)
            sums = np.bincount(rows.bins[others, j], gains[others, column], N_BINS)
            variants.allowed[:, slot], log_weight = self._vary(j, allowed[slot], sums, rng)
            variants.log_prior[:] += log_weight
        return variants

    def rule(self) -> str:
        """The first box, in the user's own features and units."""
        slots = [slot for slot in np.argsort(self.features[0]) if self.features[0, slot] != UNUSED]
        features = [self.encoder.features[j] for j in self.features[0, slots]]
        conditions = sorted(map(_condition, features, self.allowed[0, slots]))
        return " and ".join(text for _, text in conditions) or "all rows"

    def _vary(
        self, j: int, allowed: Array, sums: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """One condition, drawn from its posterior given the others."""
        n, varied = self.encoder.n_ranges[j], np.zeros((N_VARIANTS, N_BINS), bool)
        if not allowed[:n].any():
            feature, odds = self.encoder.features[j], _level_odds(self.encoder)[j]
            known = [feature.other, *feature.levels.values(), MISSING]
            varied[:] = all_but = allowed.sum() > N_BINS / 2
            prior = np.full(len(known), -odds if all_but else odds)
            varied[:, known], log_weight = draw_subsets(prior, sums[known], rng)
            return varied, log_weight - math.log(2)
        # Each edge is as likely to be open as to be anywhere else.
        prior = np.log(np.r_[0.5, np.full(n - 1, 0.5 / (n - 1))])
        low, high = np.flatnonzero(allowed)[[0, -1]]
        below = np.r_[0, np.cumsum(sums[:n])]
        middle = (low + high + 1) // 2
        lows, low_weight = draw_choices(prior[: middle + 1], -below[: middle + 1], rng)
        highs, high_weight = draw_choices(prior[::-1][middle:], below[middle + 1 :], rng)
        bins = np.arange(N_BINS)
        return (bins >= lows[:, None]) & (bins <= middle + highs[:, None]), low_weight + high_weight


class BoxFamily:
    """All rows, the values that the reference lacks, and boxes drawn at random.

    With `few_labels` it draws the most, since they steer the labels and each label costs little.
    """

    prior = 0.6

    def __init__(
        self,
        encoder: FeatureEncoder,
        reference: Encoded,
        rng: np.random.Generator,
        few_labels: bool = False,
    ) -> None:
        d = len(encoder.names)
        n = _WATCHED[1] if few_labels else int(np.clip(_PER_FEATURE * d, *_WATCHED))
        unseen = Boxes.everywhere(encoder, 3 * d + 1)
        bins, n_ranges = np.arange(N_BINS), encoder.n_ranges[:, None]
        beyond = (bins == 0) | (bins == n_ranges - 1)
        new = (bins >= n_ranges) & (bins < MISSING) & (encoder.shares < 0.01)
        unseen.features[1:, 0] = np.tile(np.arange(d), 3)
        unseen.allowed[1:, 0] = np.vstack([beyond, new, np.tile(bins == MISSING, (d, 1))])
        drawn = _draw(encoder, reference[:: len(reference) // 500 + 1], n, rng)
        features = np.vstack([unseen.features, drawn.features])
        log_prior = np.full(len(features), math.log((1 - _EVERYWHERE) / len(features)))
        log_prior[0] = math.log(_EVERYWHERE)
        allowed = np.vstack([unseen.allowed, drawn.allowed])
        self.regions: RegionSet = Boxes(encoder, features, allowed, log_prior)

    def update(self, moves: Moves, recent: Encoded) -> None:
        pass

    def carry(self, moves: Moves, log_odds: Array) -> None:
        pass


def rough_rule(encoder: FeatureEncoder, rows: Encoded, inside: Array) -> str:
    """Some rows in words, by the box that is most like them."""
    if inside.all() or inside.sum() < MIN_ROWS:
        return "all rows" if inside.all() else "rows are too few to describe"
    rule = Boxes.around(encoder, rows, inside).rule()
    return NO_RULE if rule == "all rows" else f"roughly {rule}"


def _draw(encoder: FeatureEncoder, sample: Encoded, wanted: int, rng: np.random.Generator) -> Boxes:
    """Boxes that each hold a random share of the rows."""
    d, n = len(encoder.names), 2 * wanted
    boxes = Boxes.everywhere(encoder, n if d else 0)
    if not d:
        return boxes
    size = np.minimum(rng.choice(MAX_CONDITIONS, n, p=_SIZES) + 1, d)
    keep = np.exp(rng.uniform(math.log(_SHARES[0]), math.log(_SHARES[1]), n) / size)[:, None]
    order = rng.random((n, d)).argsort(axis=1)
    for slot in range(min(MAX_CONDITIONS, d)):
        j = order[:, slot]
        shares = encoder.shares[j].astype(np.float32)
        numeric = j < encoder.n_numbers
        middles = shares.cumsum(axis=1) - shares / 2
        # Categories have no order, so each has its own chance of being in.
        middles[~numeric] = rng.random((np.count_nonzero(~numeric), N_BINS))
        start = (1 - keep) * np.clip(rng.uniform(-1, 2, (n, 1)), 0, 1)
        allowed = (middles >= start - 1e-6) & (middles <= start + keep + 1e-6)
        allowed &= np.where(
            numeric[:, None], np.arange(N_BINS) < encoder.n_ranges[j, None], shares > 0
        )
        boxes.features[size > slot, slot] = j[size > slot]
        boxes.allowed[size > slot, slot] = allowed[size > slot]
    signature = rng.integers(2**10, size=(len(sample), 3)).astype(np.float32)
    signature[:, 0] = 1
    sums = totals(boxes.members(sample), signature, n)
    distinct = np.sort(np.unique(sums, axis=0, return_index=True)[1])
    share = sums[distinct, 0] / len(sample)
    return boxes[distinct[(share >= _SHARES[0]) & (share <= 2 * _SHARES[1])][:wanted]]


def _level_odds(encoder: FeatureEncoder) -> Array:
    """Each feature's prior log-odds that a level is in a set: sets have about two levels."""
    return -np.log(
        [max(len(f.levels) / 2 - 1, 2 if f.cuts is None else 10) for f in encoder.features]
    )


def _condition(feature: Feature, allowed: Array) -> tuple[str, str]:
    """A feature's name, and its condition in words."""
    name, ranges = str(feature.name), np.flatnonzero(allowed[: feature.other])
    if feature.cuts is not None and len(ranges):
        first, last = ranges[[0, -1]]
        low = show(float(feature.cuts[first - 1])) if first else None
        high = show(float(feature.cuts[last])) if last < len(feature.cuts) else None
        if low is None:
            return name, f"{name} is present" if high is None else f"{name} < {high}"
        return name, f"{name} ≥ {low}" if high is None else f"{low} ≤ {name} < {high}"
    quote = show if feature.cuts is None else '"{}"'.format
    words = {bin: quote(level) for level, bin in feature.levels.items()}
    others = {feature.other: "new or rare" if feature.cuts is None else "text", MISSING: "missing"}
    chosen = [word for bin, word in words.items() if allowed[bin]]
    rest = [word for bin, word in words.items() if not allowed[bin]]
    if feature.cuts is None and len(rest) < len(chosen) and (allowed[0] or len(chosen) > 3):
        return name, f"{name} is not {' or '.join(rest) or 'missing, new or rare'}"
    chosen = sorted(chosen) + [word for bin, word in others.items() if allowed[bin]]
    return name, f"{name} is {' or '.join(chosen)}"


@kernel
def _members(bins: Array, used: Array, lookup: Array) -> Array:
    members = np.empty((len(bins), lookup.shape[2]), np.uint64)
    for i in range(len(bins)):
        for word in range(lookup.shape[2]):
            members[i, word] = lookup[-1, 0, word]
        for k in range(len(used)):
            b = bins[i, used[k]]
            for word in range(lookup.shape[2]):
                members[i, word] &= lookup[k, b, word]
    return members
