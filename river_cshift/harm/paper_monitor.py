"""Alarms as the paper raises them: whenever a cluster's HarmScore is above τ."""

from __future__ import annotations

import functools
from collections.abc import Hashable

import numpy as np

from ..cluster import choose_threshold
from ..rows.chunk import PREDICTED, SERVED, Chunk, count
from ..rows.counts import Array
from ..rows.space import Space
from ..settings import Harm
from .monitor import Look
from .published import ClusterModel, Count
from .shapes import Cell
from .survey import Survey


class PaperMonitor:
    """After `update`, `selected` marks the chunk's rows that Algorithm 1 returns."""

    def __init__(self, harm: Harm, distance_threshold: float | None) -> None:
        self.harm, self.distance_threshold = harm, distance_threshold
        self.features: tuple[Hashable, ...] = ()
        self.selected = np.zeros(0, bool)
        self._survey: Survey | None = None

    def start(self, reference: Chunk, n_groups: int) -> None:
        self.space = Space(reference.table)
        self.features = self.space.names
        _, points, classes, counter = self._encode(reference, n_groups)
        threshold = self.distance_threshold or choose_threshold(points)
        self.model = ClusterModel(points, classes, counter, threshold)

    def update(self, chunk: Chunk, n_groups: int, row: int) -> Look:
        values, points, classes, counter = self._encode(chunk, n_groups)
        labels = self.model.update(points, classes, counter)
        scores = self.model.scores(self.harm.fairness_weight)
        harmful, centroids = scores.total > self.harm.harm_threshold, self.model.clusters.centroids
        self.selected = harmful[labels]
        self._survey = Survey(
            self.space,
            [Cell(self.space, centroids, k) for k in range(len(harmful))],
            [None] * len(harmful),
            harmful.tolist(),
            self.model.reference,
            self.model.serving,
            scores,
            int(chunk.marks[:, SERVED].sum()),
            values,
            points,
            [labels == k for k in range(len(harmful))],
        )
        return Look(alarm=bool(harmful.any()))

    def still_stands(self, alarm_row: int) -> bool:
        return False  # each chunk is judged afresh

    def survey(self, look: Look, since: int, n_groups: int) -> Survey | None:
        return self._survey

    def _encode(self, chunk: Chunk, n_groups: int) -> tuple[Array, Array, Array, Count]:
        values = self.space.encode(chunk.table)
        classes = chunk.marks[:, PREDICTED].astype(np.int64)
        counter = functools.partial(count, chunk.marks, n_groups)
        return values, self.space.points(values), classes, counter
