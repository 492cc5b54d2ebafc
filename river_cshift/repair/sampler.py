"""Which rows are worth a label: some at random, the rest uncertain or in a harmful region."""

from __future__ import annotations

import math
import random

import numpy as np

from ..rows.counts import Array

AUDIT = 0.3  # of the budget, spent evenly, so that every row has a chance
_FOCUS = 0.3
_WIDTH = 2.5
_RESERVE = 5.0  # labels held back, so that the hard limit seldom has to refuse one
_MAX_CREDIT = 50.0


class Sampler:
    """Picks rows at random with known chances, and never more than `budget` of those so far."""

    def __init__(self, budget: float, rng: random.Random) -> None:
        self.budget, self.rng = budget, rng
        self._credit = 0.0
        self._even, self._unsure, self._focused = budget, 0.0, 0.0

    def pick(self, margin: float, in_focus: bool) -> float:
        """The row's chance of being picked if it is picked, and otherwise 0.

        `margin` is the log-odds between its two likeliest labels.
        """
        doubt = math.exp(-margin * margin / _WIDTH)
        self._credit += self.budget
        chance = self._even + self._unsure * doubt + self._focused * in_focus
        if self.rng.random() >= chance or self._credit < 1 + 1e-9 * (self.budget < 1):
            return 0.0
        self._credit -= 1
        return min(chance, 1.0)

    def tune(self, margin: Array, in_focus: Array) -> None:
        """Set the chances so that rows like these would use up the budget."""
        self._credit = min(self._credit, _MAX_CREDIT)
        rate = max(self.budget + (self._credit - _RESERVE) / 500, self.budget / 2)
        if self.budget == 1:
            return
        doubt, share = np.exp(-margin * margin / _WIDTH), float(in_focus.mean())
        self._focused = min(_FOCUS * rate / share, 1.0) if share else 0.0
        self._even = rate * max(AUDIT, self.budget)
        left = max(rate - self._even - self._focused * share, 0.0)
        self._unsure = left / max(float(doubt.mean()), 0.01)
        spent = np.minimum(self._even + self._unsure * doubt + self._focused * in_focus, 1).mean()
        self._even += max(rate - float(spent), 0.0)
