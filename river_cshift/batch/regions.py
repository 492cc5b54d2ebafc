"""The HarmScore of each row of a batch (sections 4.1 and 4.2), from the engine."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..data import frames
from ..data.batch import Batch
from ..data.counts import UNKNOWN, Array
from ..data.table import Column, Table, as_coded
from ..engine import Engine
from ..harm.published import ChunkMonitor
from ..settings import Harm


class RegionScorer:
    """Clusters batches, and scores the clusters against the original rows."""

    def __init__(
        self, X: Any, outcomes: Batch[Table], n_groups: int, distance_threshold: float | None
    ) -> None:
        table, n = _table(X), len(outcomes)
        kept = {k: c for k, c in table.columns.items() if not _is_sensitive(c, outcomes.group)}
        self.monitor = ChunkMonitor(Harm(), distance_threshold, together=True)
        self.engine = Engine(self.monitor, None, n, n, max_reference=n)
        self._update(outcomes.with_features(Table(kept, n)), n_groups)

    def score(
        self, X: Any, outcomes: Batch[Table], n_groups: int, harm: Harm, published: bool
    ) -> tuple[Array, Array]:
        """Each row's region, and that region's HarmScore."""
        self.monitor.harm, self.monitor.own_past = harm, not published
        self._update(outcomes.with_features(_table(X)), n_groups)
        return self.monitor.labels, self.monitor.scores.total[self.monitor.labels]

    def _update(self, batch: Batch[Table], n_groups: int) -> None:
        first, n_classes = self.engine.row, int(batch.label.max(initial=1)) + 1
        batch = batch.replace(position=first + np.arange(len(batch)))
        self.engine.update(batch, (n_classes, n_groups), first + len(batch))


def _table(X: Any) -> Table:
    frame = frames.as_frame(pd.DataFrame(X).infer_objects())
    return frames.read_table(frame, frame.columns)


def _is_sensitive(column: Column, groups: Array) -> bool:
    """Whether a column differs between groups and never within one, as a copy of them does."""
    known = groups != UNKNOWN
    values = as_coded(column).codes[known]
    of_group = np.zeros(groups.max() + 1, int)
    of_group[groups[known]] = values
    return bool(len(np.unique(values)) > 1 and (of_group[groups[known]] == values).all())
