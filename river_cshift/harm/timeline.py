"""Counts over the whole stream, in a fixed number of steps."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..data.batch import Batch
from ..data.counts import N_CELLS, Array, widen

_STEPS = 128


class Timeline:
    """Counts by step and group. When the steps run out, neighbours merge in pairs."""

    def __init__(self, stride: int, warm_up: int) -> None:
        self.stride, self.warm_up = stride, warm_up
        self.steps = np.zeros((_STEPS, 1, N_CELLS))
        self.reference = np.zeros((1, N_CELLS))
        self.labelled_at = 0  # the row by which a label last came

    def add(self, batch: Batch[Any], n_groups: int, row: int) -> None:
        if batch.labelled.any():
            self.labelled_at = row
        self.steps, self.reference = widen(self.steps, n_groups), widen(self.reference, n_groups)
        position = batch.position
        earliest, latest = int(position.min()), int(position.max())
        while latest >= self.stride * _STEPS:
            merged = self.steps[::2] + self.steps[1::2]
            self.steps = np.concatenate([merged, np.zeros_like(merged)])
            self.stride *= 2
        first, last = earliest // self.stride, latest // self.stride
        index = position // self.stride - first
        self.steps[first : last + 1] += batch.count(n_groups, index, last + 1 - first)
        if earliest < self.warm_up:
            self.reference += batch.count(n_groups, (position < self.warm_up) - 1)[0]

    def recent(self, rows: int, length: int, n_groups: int) -> tuple[Array, int]:
        """The counts of about the last `length` rows past the reference, and their span."""
        first = max(max(rows - length, 0) // self.stride, -(-self.warm_up // self.stride))
        counts = widen(self.steps[first:].sum(axis=0), n_groups)
        return counts, max(rows - first * self.stride, 0)

    @property
    def since_reference(self) -> Array:
        return np.asarray(np.maximum(self.steps.sum(axis=0) - self.reference, 0).round(9))
