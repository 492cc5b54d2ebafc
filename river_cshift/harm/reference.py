"""The rows that later ones are compared with, whose labels may come late or never."""

from __future__ import annotations

import numpy as np

from ..data.batch import NO_LABEL, Batch
from ..data.counts import Array
from ..data.encoder import Encoded

MAX_REFERENCE = 20_000

_MIN_LABELS = 500  # or half the reference; a reference with fewer borrows the next that come


class Reference:
    """The decisions from position `start` until `end`, and their labels.

    Attributes
    ----------
    rows
        Its decisions and labels, as they were when `settle` was last called.
    """

    def __init__(self, rows: Batch[Encoded], start: int, end: int) -> None:
        self.start, self.end = start, end
        # Indexes copy, where a mask may return a view of a window that moves on.
        self.rows = rows[np.flatnonzero((rows.position >= start) & (rows.position < end))]
        self._needed = min(_MIN_LABELS, max((end - start) // 2, 1))
        self._late: list[Batch[Encoded]] = []
        self._n_own = self._n_settled = int(self.rows.labelled.sum())
        self._borrowed = np.zeros(0, np.int64)

    @property
    def has_labels(self) -> bool:
        return bool(self.rows.labelled.sum() >= self._needed)

    def add(self, batch: Batch[Encoded]) -> bool:
        """Keep the reference's late labels. Whether enough have come to `settle` again."""
        own = (batch.position >= self.start) & (batch.position < self.end) & batch.labelled
        if own.any():
            self._late.append(batch[own])
            self._n_own += int(own.sum())
        complete = not own.any() and self._n_own > 1.2 * self._n_settled
        return self._n_own >= self._needed and (complete or self._n_own > 2 * self._n_settled)

    def can_borrow(self, later: Batch[Encoded]) -> bool:
        """Whether it lacks labels, and `later` rows have enough."""
        return (
            not self.has_labels
            and self._n_own + self.untouched(later).labelled.sum() >= self._needed
        )

    def settle(self, later: Batch[Encoded]) -> None:
        """Take in the late labels and, if they are too few, the first of `later` rows."""
        spare = later[later.labelled & (later.position >= self.end)]
        spare = spare[: max(self._needed - self._n_own, 0)]
        own = self.rows[self.rows.position < self.end]
        self.rows = Batch.concat([own, *self._late, spare.replace(is_new=spare.is_new & False)])
        self._late, self._n_settled, self._borrowed = [], self._n_own, spare.position.copy()

    def untouched(self, batch: Batch[Encoded]) -> Batch[Encoded]:
        """The part of a batch that is not in the reference."""
        batch = batch[batch.position >= self.end]
        if len(self._borrowed):
            borrowed: Array = np.isin(batch.position, self._borrowed)
            batch = batch.replace(label=np.where(borrowed, np.int32(NO_LABEL), batch.label))
        return batch
