"""Past decisions, kept for the labels and the redeliveries that may still come."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .batch import Batch
from .counts import Array
from .table import Table

_SLACK = 2_000  # rows


class Archive:
    """Batches in order of position. Neighbours of like size merge, so that there are few."""

    def __init__(self) -> None:
        self.parts: list[Batch[Table]] = []
        self._sweep_at = _SLACK

    def add(self, batch: Batch[Table], needed: Callable[[], Array]) -> None:
        """Keep a batch. Now and then, drop the rows whose positions are no longer `needed`."""
        parts = self.parts
        if len(batch):
            parts.append(batch)
        if sum(map(len, parts)) > self._sweep_at:
            whole = Batch.concat(parts)
            parts[:] = filter(len, [whole[np.isin(whole.position, needed())]])
            self._sweep_at = 3 * sum(map(len, parts)) // 2 + _SLACK
        while len(parts) > 1 and len(parts[-2]) < 2 * len(parts[-1]):
            parts[-2:] = [Batch.concat(parts[-2:])]

    def find(self, positions: Array, latest: Batch[Table]) -> Batch[Table]:
        """The decisions at some positions, in that order, from here or from the `latest` rows."""
        parts = [*self.parts, latest] if len(latest) else self.parts
        owner = np.searchsorted([part.position[-1] for part in parts], positions)
        found = [
            parts[k][np.searchsorted(parts[k].position, positions[owner == k])]
            for k in np.unique(owner).tolist()
        ]
        return Batch.concat(found)[np.argsort(np.argsort(owner, kind="stable"))]
