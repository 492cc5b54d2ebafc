"""The search for harm as published: cluster each chunk, merge, and score (Algorithms 1 and 2)."""

from __future__ import annotations

import numpy as np

from ..cluster import Clusters, choose_threshold, complete_linkage, merge
from ..cluster.centroids import Centroids
from ..cluster.merge import carry
from ..data.batch import Batch
from ..data.counts import Array, widen
from ..data.encoder import Encoded, FeatureEncoder
from ..settings import Harm
from .findings import Finding, Look, OpenAlarm
from .ranking import Area, MonitorState, RegionRanking
from .regions import Cells
from .score import HarmScores, harm_scores, own_past_losses, published_losses


class ChunkMonitor:
    """Judges each chunk afresh: a cluster is harmful when its HarmScore is above a threshold.

    Parameters
    ----------
    own_past
        Whether a cluster is compared with its own reference rows, and not as Algorithm 1 says.
    together
        Whether the first chunk is clustered together with the reference (section 4.1).

    Attributes
    ----------
    labels, scores
        The cluster of each row of the last chunk, and each cluster's HarmScore.
    """

    open_alarms: tuple[OpenAlarm, ...] = ()
    unwatched: tuple[str, ...] = ()
    errors = None

    def __init__(
        self,
        harm: Harm,
        distance_threshold: float | None,
        own_past: bool = False,
        together: bool = False,
    ) -> None:
        self.harm, self.distance_threshold = harm, distance_threshold
        self.own_past, self.together = own_past, together
        self.clusters: Clusters | None = None
        self._chunk: Batch[Encoded] | None = None

    def start(
        self, encoder: FeatureEncoder, rows: Batch[Encoded], shape: tuple[int, int], row: int
    ) -> None:
        self.encoder = encoder
        self.unmerged: tuple[Batch[Encoded], ...] = (rows,)
        points = encoder.points(rows.features)
        self.threshold = self.distance_threshold or choose_threshold(points)
        if not self.together:
            self._merge_waiting(shape[1])

    def update(self, batch: Batch[Encoded], shape: tuple[int, int], row: int, last: bool) -> Look:
        if not len(batch):
            return Look()
        first, self._chunk = self.clusters is None and len(self.unmerged) == 1, batch
        self.unmerged += (batch,)
        if first:
            self.before, self.after, whole, baseline = self._cluster_together(shape[1])
        else:
            self._merge_waiting(shape[1])
            self.before, whole, baseline = self._reference, self._whole, self._baseline
        if self.own_past:
            losses = own_past_losses(self.before, self.after, baseline, self.harm.criterion)
        else:
            losses = published_losses(self.before, self.after, whole, baseline)
        self.scores: HarmScores = harm_scores(*losses, self.harm.fairness_weight, self.own_past)
        selected = (self.scores.total > self.harm.harm_threshold)[self.labels]
        return Look(alarm=bool(selected.any()), selected=selected)

    def accept(self, repairs: bool) -> list[int]:
        return []

    def renew(self) -> None:
        pass

    def state(self) -> MonitorState | None:
        return None

    def rank(self, findings: list[Finding], since: int, n_groups: int) -> RegionRanking | None:
        if self._chunk is None or self.clusters is None:
            return None
        size, centroids = len(self.after), Centroids(self.clusters.centroids, self.encoder.one_hot)
        cells = (Cells(centroids, np.arange(size)[None] == k, np.zeros(1)) for k in range(size))
        return RegionRanking(
            list(map(Area, cells)),
            [None] * size,
            (self.scores.total > self.harm.harm_threshold).tolist(),
            widen(self.before, n_groups),
            widen(self.after, n_groups),
            [int(self._chunk.is_new.sum())] * size,
            self.scores,
            self._chunk.features,
            [self.labels == k for k in range(size)],
        )

    def _cluster_together(self, n_groups: int) -> tuple[Array, Array, Array, Array]:
        reference, chunk = self.unmerged
        points = self.encoder.points(Encoded.concat([reference.features, chunk.features]))
        labels = complete_linkage(points, self.threshold)
        past = reference.count(n_groups, labels[: len(reference)], labels.max() + 1)
        served, self.labels = np.unique(labels[len(reference) :], return_inverse=True)
        serving = chunk.count(n_groups, self.labels, len(served))
        return past[served], serving, past[served] + serving, past.sum(axis=0)

    def _merge_waiting(self, n_groups: int) -> None:
        """Cluster each chunk that waits, and merge it into the model with its counts."""
        for chunk in self.unmerged:
            points = self.encoder.points(chunk.features)
            labels = complete_linkage(points, self.threshold)
            if self.clusters is None:
                self.clusters = Clusters.of(points, labels, chunk.decision)
                self._reference = self._whole = chunk.count(n_groups, labels, labels.max() + 1)
                self._baseline = self._reference.sum(axis=0)
                continue
            self.clusters, self.labels, origins = merge(
                self.clusters, points, labels, chunk.decision, self.threshold
            )
            self.after = chunk.count(n_groups, self.labels, len(origins))
            self._baseline = widen(self._baseline, n_groups)
            self._reference = widen(carry(self._reference, origins), n_groups)
            self._whole = widen(carry(self._whole, origins), n_groups) + self.after
        self.unmerged = ()
