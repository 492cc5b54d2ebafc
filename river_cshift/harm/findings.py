"""Harm that has been found, and alarms that stay open until it has gone."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from ..data.batch import Batch
from ..data.counts import Array
from ..data.encoder import Encoded
from .buckets import Buckets
from .changes import Change
from .measures import Measure, matched, pad, tally
from .regions import RegionSet, contains

# Standard errors: that show a rate to be as good as it was, and to differ from the harm. A lasting
# harm is tested in every window at every look, so the second must be out of chance's reach.
_SURE, _DIFFERENT = 2.5, 4.0
_LEFT = 0.04  # by how much a rate may still be worse when its harm counts as gone


@dataclass(eq=False)
class Finding:
    """One harm, with the tallies that showed it.

    Attributes
    ----------
    region
        Where it lies, or None for all rows.
    since, earliest
        The positions of its likeliest and its earliest credible onset.
    nats
        The evidence for it, after allowing for every region, group and onset.
    before, after
        The region's tallies in the reference, and from `since` until it was found.
    standard
        The tallies that it must return to: `before`, unless the region has no past.
    until
        The position of the latest row that showed it. Only later decisions can show a recovery.
    words
        What the report has called it.
    """

    measure: Measure
    region: RegionSet | None
    since: int
    earliest: int
    nats: float
    before: Array
    after: Array
    standard: Array
    change: Change | None = None
    until: int = 0
    words: str | None = None
    _later: Buckets = field(default_factory=Buckets)

    def inside(self, rows: Encoded) -> Array:
        return np.ones(len(rows), bool) if self.region is None else contains(self.region, rows)

    def has_gone(self, batch: Batch[Encoded], n_classes: int, n_groups: int) -> bool:
        """Take in rows. Whether the latest ones show that things are as good as they were."""
        batch = batch[batch.position > self.until]
        if not len(batch):
            return False
        counts = tally(batch[self.inside(batch.features)], n_classes, n_groups)
        self._later.add(counts, 0, len(batch))
        windows = self._later.windows()
        level, spread = self.measure.level(windows)
        harm, error = self.measure.level(self.after)[0], np.sqrt(spread)
        if self.measure.limit is not None:
            # A repair aims at the limit itself, so the rate cannot be shown to lie well inside it.
            target = np.where(level <= 0, harm / 2, -np.inf)
        else:
            was, doubt = self.measure.level(matched(self.standard, windows))
            # The reference is a sample too, and was picked for looking good.
            target = was + np.maximum(np.minimum(_LEFT + 2 * np.sqrt(doubt), (harm - was) / 2), 0)
        # The rows that raised the alarm were picked for looking bad; those since were not.
        lasting = self.measure.level(pad(self.after, windows.shape) + windows[-1] - windows)[0]
        better = level + _DIFFERENT * error < np.maximum(lasting, target)
        return bool((better & (level + _SURE * error < target)).any())

    def loss(self) -> tuple[float, float]:
        """By how much the level is above the standard, and the variance of that."""
        level, spread = self.measure.level(self.after)
        was, doubt = self.measure.level(matched(self.standard, self.after))
        return float(level - was), float(spread + doubt)

    def is_no_worse_than(self, other: Finding) -> bool:
        """Whether it is a loss in the same rate, and not shown to be a larger one."""
        (ours, spread), (theirs, doubt) = self.loss(), other.loss()
        alike = self.measure.subject == other.measure.subject
        return alike and ours - theirs < _SURE * math.sqrt(spread + doubt)


@dataclass(eq=False)
class OpenAlarm:
    """An alarm, and those of its findings that have not gone."""

    row: int
    findings: list[Finding]
    onset: int  # a finding that may have begun before this position is part of the same change


@dataclass
class Look:
    """What one chunk showed.

    Attributes
    ----------
    raised, joined
        The findings of a new alarm; and, by their alarm's row, those that joined an open one.
    cleared
        The rows of the alarms whose harm has gone.
    shift
        The position from which the model's score needs recalibrating, if that has just been shown.
    suspicious
        Whether the evidence is near enough to an alarm to be worth another look soon.
    selected
        The rows that the published algorithm would learn.
    """

    alarm: bool = False
    warning: bool = False
    raised: list[Finding] = field(default_factory=list)
    joined: list[tuple[int, Finding]] = field(default_factory=list)
    cleared: list[int] = field(default_factory=list)
    shift: int | None = None
    suspicious: bool = False
    selected: Array | None = None
