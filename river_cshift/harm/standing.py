"""Harm that has been reported and has not cleared."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from ..rows.chunk import Chunk, outcomes, rows_of
from ..rows.counts import Array
from .inquiry import Finding
from .stats import level, tally
from .watch import Watch

_CHUNKS = 32
_Z = 3.0


class Standing:
    """Follows a reported region until it is clearly nearer to its old level than to its harm."""

    def __init__(self, finding: Finding, watch: Watch, n_groups: int, row: int) -> None:
        self.finding, self.row, self.contrast = finding, row, watch.contrast
        healthy, harmed = (
            level(
                rows.total(n_groups, finding.shape.holds(rows.sample.values)),
                finding.group,
                watch.contrast,
            )[0]
            for rows in (watch.reference, watch.recent(finding.length))
        )
        self.halfway = (healthy + harmed) / 2 if healthy < harmed else harmed / 2
        self._sums: deque[Array] = deque(maxlen=_CHUNKS)

    def has_cleared(self, chunk: Chunk, n_groups: int) -> bool:
        finding, marks = self.finding, chunk.marks
        inside = finding.shape.holds(finding.shape.space.encode(chunk.table))
        outcome = outcomes(marks, finding.rate).astype(np.float32)
        inside &= rows_of(marks, finding.rate)
        if self._sums and len(self._sums[0]) != n_groups:
            self._sums.clear()
        self._sums.appendleft(
            tally(marks, outcome, outcome, inside, np.array([len(marks)]), n_groups)[0]
        )
        windows = np.cumsum(self._sums, axis=0)
        for k in range(len(windows).bit_length()):
            value, variance = level(windows[2**k - 1], finding.group, self.contrast)
            if value + _Z * math.sqrt(variance) < self.halfway:
                return True
        return False
