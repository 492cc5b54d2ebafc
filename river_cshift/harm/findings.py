"""Harm that has been found, and alarms that stay open until it has gone."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..data.batch import Batch
from ..data.counts import Array
from ..data.encoder import Encoded
from .buckets import Buckets
from .changes import Change
from .measures import Measure, matched, tally
from .regions import RegionSet, contains

_SURE = 2.5  # standard errors by which a recovery must be shown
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
    _later: Buckets = field(default_factory=Buckets)

    def inside(self, rows: Encoded) -> Array:
        return np.ones(len(rows), bool) if self.region is None else contains(self.region, rows)

    def has_gone(self, batch: Batch[Encoded], n_classes: int, n_groups: int) -> bool:
        """Take in rows. Whether the latest ones show that things are as good as they were."""
        counts = tally(batch[self.inside(batch.features)], n_classes, n_groups)
        self._later.add(counts, 0, len(batch))
        windows = self._later.windows()
        level, spread = self.measure.level(windows)
        if self.measure.limit is not None:
            harm = self.measure.level(self.after)[0]
            return bool(((level <= 0) & (level + _SURE * np.sqrt(spread) < harm / 2)).any())
        was, doubt = self.measure.level(matched(self.standard, windows))
        harm = self.measure.level(self.after)[0] - was
        # The reference is a sample too, and was picked for looking good.
        margin = np.minimum(_LEFT + 2 * np.sqrt(doubt), harm / 2)
        return bool((level + _SURE * np.sqrt(spread) < was + np.maximum(margin, 0)).any())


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
