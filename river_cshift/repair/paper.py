"""The repair as published: learn each chunk's harmful clusters, reweighed."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..rows.counts import Array
from .teacher import Lesson
from .weights import row_weights


class PaperRepair:
    """Holds a chunk's rows, in the order in which the detector got them, until it is scored."""

    def __init__(self, reweigh: bool) -> None:
        self.reweigh = reweigh
        self._held: list[tuple[Lesson, tuple[int, int]] | None] = []

    def hold(self, lesson: Lesson | None, cell: tuple[int, int]) -> None:
        self._held.append(lesson and (lesson, cell))

    def release(self, selected: Array | None) -> list[Lesson]:
        """The labelled rows among those `selected`, with their weights."""
        held, self._held = self._held, []
        marks: Any = () if selected is None else selected
        chosen = [entry for entry, keep in zip(held, marks, strict=False) if keep and entry]
        if not chosen:
            return []
        lessons, cells = zip(*chosen, strict=True)
        weights = row_weights(*np.array(cells).T) if self.reweigh else np.ones(len(cells))
        pairs = zip(lessons, weights.tolist(), strict=True)
        return [lesson._replace(weight=lesson.given * weight) for lesson, weight in pairs]
