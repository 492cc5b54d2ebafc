"""Whether the population has shifted, which shows long before its labels can say what that did."""

from __future__ import annotations

import numpy as np

from ..data.counts import Array
from ..data.encoder import Encoded

_ROWS = 300  # in each comparison
_SHIFTED = 0.08  # triangular distance beyond chance: about a fifth of the rows have moved


class PopulationShift:
    """Compares the latest rows' spread over each feature's `steps` with that of the rows before."""

    def __init__(self, steps: Array, rows: Encoded) -> None:
        self.steps = steps
        self._features = np.zeros(steps.max(initial=0) + 1, int)  # of each step
        self._features[steps] = np.arange(len(steps))[:, None]
        self._usual = self._count(rows)
        self._latest, self._n = 0 * self._usual, 0

    def update(self, rows: Encoded) -> bool:
        """Take in rows. Whether they complete a stretch that is unlike those before it."""
        self._latest += self._count(rows)
        self._n += len(rows)
        if self._n < _ROWS or not len(self.steps):
            return False
        latest, self._latest, self._n = self._latest, 0 * self._latest, 0
        sizes = np.array([counts.sum() / len(self.steps) for counts in (self._usual, latest)])
        was, now = self._usual / max(sizes[0], 1), latest / sizes[1]
        terms = (was - now) ** 2 / np.maximum(was + now, 1e-9) - (was + now > 0) / 2 / sizes[1]
        shifted = sizes[0] >= _ROWS and np.bincount(self._features, terms).max() > _SHIFTED
        self._usual = latest if shifted else self._usual + latest
        return bool(shifted)

    def _count(self, rows: Encoded) -> Array:
        steps = self.steps.take(rows.bins + np.arange(0, self.steps.size, self.steps.shape[1]))
        return np.bincount(steps.ravel(), minlength=len(self._features)).astype(float)
