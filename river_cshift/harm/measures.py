"""The rates by which harm is judged, over counts by class and group."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.batch import FAVOURABLE, Batch
from ..data.counts import (
    MIN_COMPARED,
    REFUSED,
    SELECTED,
    Array,
    like_for_like,
    rate,
    support,
)
from .stats import variance

EVERYONE = -1
MAX_CLASSES = 12  # later classes are counted together
ROUNDING = 1e-9  # so that a ratio of exactly four fifths meets a limit of 0.8


def tally(batch: Batch[Any], n_classes: int, n_groups: int) -> Array:
    """Counts of shape (2, classes, groups, cells): by the decision's class, and by the label's."""
    n = min(max(n_classes, 2), MAX_CLASSES)
    classes = batch.decision, batch.label
    return np.array([batch.count(n_groups, np.minimum(c, n - 1), n) for c in classes])


def pad(counts: Array, shape: tuple[int, ...]) -> Array:
    """Tallies with room for the classes and groups that have appeared since."""
    if counts.shape[-3:] == shape[-3:]:
        return counts
    room = [(0, new - old) for old, new in zip(counts.shape[-3:], shape[-3:], strict=True)]
    return np.pad(counts, [(0, 0)] * (counts.ndim - 3) + room)


def by_group(counts: Array) -> Array:
    """Tallies summed over the classes."""
    return np.asarray(counts[..., 0, :, :, :].sum(axis=-3))


def matched(before: Array, after: Array) -> Array:
    """The tallies `before`, for the kinds of decision that have labels `after`."""
    before = pad(before, after.shape)
    was, now = (by_group(c).sum(axis=-2)[..., None, None, None, :] for c in (before, after))
    return like_for_like(before, after, (was, now))


@dataclass(frozen=True)
class Limit:
    """The largest gap, and the smallest ratio, that groups' rates may have."""

    max_gap: float | None
    min_ratio: float | None

    def lowest(self, highest: Array) -> Array:
        """The lowest rate that is allowed beside the `highest`."""
        by_gap = highest - (math.inf if self.max_gap is None else self.max_gap)
        return np.asarray(np.maximum(by_gap, highest * (self.min_ratio or 0)) - ROUNDING)

    def is_broken(self, rates: Array) -> bool:
        return bool(len(rates) and rates.min() < self.lowest(rates.max()))


@dataclass(frozen=True)
class Measure:
    """A rate of one group or of everyone. Its `level` is higher the worse things are.

    Attributes
    ----------
    rate
        One of the named rates of a table of counts, or `"recall"` or `"precision"`.
    between_groups
        Whether the level is the group's distance from the other known groups.
    label
        The class that a selection rate, a recall or a precision is about.
    limit
        If given, the level is how far the group's rate is below what this allows.
    """

    rate: str
    group: int = EVERYONE
    between_groups: bool = False
    label: int = FAVOURABLE
    limit: Limit | None = None

    @property
    def harm(self) -> str:
        if self.between_groups or self.limit:
            return "limit" if self.limit else "fairness"
        return "selection" if self.rate == "selection" else "accuracy"

    @property
    def subject(self) -> tuple[str, str, int]:
        """What is measured, for whichever group."""
        return self.harm, self.rate, self.label

    def rates(self, counts: Array, others: bool = False) -> tuple[Array, Array]:
        """The rate and its effective rows: for each group, or its `others`, and last for all."""
        name, table = self.rate, by_group(counts)
        if name in ("recall", "precision"):
            name, table = "accuracy", counts[..., int(name == "recall"), self.label, :, :]
        elif name == "selection" and self.label != FAVOURABLE:
            chosen = counts[..., 0, self.label, :, REFUSED]
            table[..., REFUSED] += table[..., SELECTED] - chosen
            table[..., SELECTED] = chosen
        everyone = table.sum(axis=-2, keepdims=True)
        if others:
            table[..., 0, :], known = 0, everyone - table[..., :1, :]
            table = known - table
        table = np.concatenate([table, everyone], axis=-2)
        return np.fmax(rate(table, name), 0), support(table, name)

    def levels(self, counts: Array) -> tuple[Array, Array]:
        """The level and its variance, for each group and last for everyone."""
        own, n = self.rates(counts)
        if self.between_groups:
            rest, m = self.rates(counts, others=True)
            return np.abs(rest - own), variance(own, n) + variance(rest, m)
        if self.limit is None:
            return 1 - own, variance(own, n)
        # The highest rate is that of the group that is surely high, not of a small and lucky one.
        spread = variance(own, n)
        sure = np.where(n >= MIN_COMPARED, own - 3 * np.sqrt(spread), -1)[..., 1:-1]
        top = sure.argmax(axis=-1)[..., None] + 1
        lowest = self.limit.lowest(np.take_along_axis(own, top, axis=-1))
        spread = variance(np.maximum(lowest, own), n) + np.take_along_axis(spread, top, axis=-1)
        return lowest - own, spread

    def level(self, counts: Array) -> tuple[Array, Array]:
        """Those of the measure's own group."""
        level, spread = self.levels(counts)
        return level[..., self.group], spread[..., self.group]
