"""One rate's reference rows and recent rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..rows.chunk import FAVOURABLE, GROUP, POSITION, PREDICTED, WEIGHT, outcomes, rows_of
from ..rows.counts import Array
from ..rows.space import N_BINS
from .expectation import expect, fit_odds
from .sample import Sample, Window
from .stats import tally

HISTORY = 16_000
_MIN_REFERENCE = 400
_STILL_ARRIVING = 0.2  # of a chunk's labels


@dataclass(slots=True)
class Evidence:
    """Rows with their outcomes, and the chance that the reference gives each outcome."""

    sample: Sample
    outcome: Array
    expected: Array

    def __len__(self) -> int:
        return len(self.outcome)

    def sums(self, n_groups: int, lengths: Array, inside: Array | None = None) -> Array:
        inside = np.ones(len(self), bool) if inside is None else inside
        return tally(self.sample.marks, self.outcome, self.expected, inside, lengths, n_groups)

    def total(self, n_groups: int, inside: Array | None = None) -> Array:
        return np.asarray(self.sums(n_groups, np.array([len(self)]), inside)[0])


class Watch:
    """Sorts the rows that count towards one rate into a reference and a window.

    Rows before position `end` are the reference, however late their labels come. A
    short reference then doubles, from the window's oldest rows, while these lie before `target`.
    """

    def __init__(self, name: str, like: Sample, start: int, end: int, target: int) -> None:
        self.name, self.start, self.end, self.target = name, start, end, target
        self.contrast = name != "accuracy"
        none = np.zeros(0, np.float32)
        self.reference = Evidence(like[np.zeros(0, int)], none, none)
        self.window = Window(HISTORY, *like, none, none)
        self.n_seen = 0
        self.searched_at: dict[int, int] = {}
        self._totals: Array | None = None
        self._fit()

    def add(self, sample: Sample) -> int:
        """Take in rows, and return how many went to the window."""
        position = sample.marks[:, POSITION]
        mine = rows_of(sample.marks, self.name)
        later = mine & (position >= self.end)
        if not later.all():
            if (early := mine & ~later).any():
                self._extend(sample[early])
                # Until the reference's labels are in, the window holds only the quick ones.
                if early.sum() > _STILL_ARRIVING * mine.sum():
                    self.window.drop_oldest(len(self.window))
                    return 0
            sample = sample[later]
        if len(sample):
            new = self.assess(sample)
            self.window.append(*sample, new.outcome, new.expected)
            self.n_seen += len(sample)
            self._absorb()
        return len(sample)

    def recent(self, n: int | None = None) -> Evidence:
        *arrays, outcome, expected = self.window.last(n)
        return Evidence(Sample(*arrays), outcome, expected)

    def totals(self, n_groups: int) -> Array:
        """The sums of the whole reference."""
        if self._totals is None or len(self._totals) != n_groups:
            self._totals = self.reference.total(n_groups)
        return self._totals

    def _absorb(self) -> None:
        floor = min(_MIN_REFERENCE, (self.target - self.start) // 4)
        step = max(len(self.reference), floor // 4, 1)
        if len(self.window) < 2 * step:
            return
        oldest = self.recent().sample[:step]
        if len(self.reference) >= floor:
            if oldest.marks[0, POSITION] >= self.target:
                return
            oldest = oldest[: int(np.cumprod(oldest.marks[:, POSITION] < self.target).sum())]
        self.window.drop_oldest(len(oldest))
        self._extend(oldest)

    def _extend(self, sample: Sample) -> None:
        self.reference.sample += sample
        self._totals = None
        if 4 * len(self.reference.sample) > 5 * self._n_fitted:
            self._fit()
            recent = self.recent()
            recent.expected[:] = self.assess(recent.sample).expected
        self.reference = self.assess(self.reference.sample)

    def _fit(self) -> None:
        sample = self.reference.sample
        weight = sample.marks[:, WEIGHT]
        weight = weight * (len(weight) / (weight.sum() or 1))
        self._factors = fit_odds(*self._design(sample), self._outcome(sample), weight)
        self._n_fitted = len(sample)

    def assess(self, sample: Sample) -> Evidence:
        return Evidence(sample, self._outcome(sample), expect(self._factors, *self._design(sample)))

    def _outcome(self, sample: Sample) -> Array:
        return outcomes(sample.marks, self.name).astype(np.float32)

    def _design(self, sample: Sample) -> tuple[Array, Array]:
        bins = np.empty((len(sample), sample.bins.shape[1] + 1), np.uint8)
        bins[:, :-1], bins[:, -1] = sample.bins, np.minimum(sample.marks[:, GROUP], N_BINS - 1)
        # What makes an approval a mistake is the opposite of what makes a refusal one.
        part = sample.marks[:, PREDICTED] == (-1 if self.contrast else FAVOURABLE)
        return bins, part.view(np.uint8)
