"""The HarmScore of each row of a batch (sections 4.1 and 4.2)."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..cluster import choose_threshold, complete_linkage
from ..harm.published import ClusterModel
from ..harm.score import harm_scores, own_past_losses, published_losses
from ..data.counts import UNKNOWN, Array, widen
from ..data.space import Space
from ..data.table import Table
from .inputs import Outcomes, Rows


@dataclass(frozen=True)
class Scoring:
    """How a region's counts become its HarmScore."""

    fairness_weight: float
    criterion: str
    published: bool

    def __call__(self, reference: Array, serving: Array, whole: Array, baseline: Array) -> Array:
        if self.published:
            losses = published_losses(reference, serving, whole, baseline)
        else:
            losses = own_past_losses(reference, serving, baseline, self.criterion)
        return harm_scores(*losses, self.fairness_weight, one_scale=not self.published).total


class Regions:
    """Clusters batches, and scores the clusters against the original rows.

    Scoring only rebinds attributes, so a shallow copy of this object is a snapshot.
    """

    def __init__(self, rows: Rows, outcomes: Outcomes, distance_threshold: float | None) -> None:
        table = _table(rows.X)
        kept = {n: c for n, c in table.columns.items() if not _is_sensitive(c, rows.groups)}
        self.space = Space(Table(kept, len(table)))
        points = self._points(table)
        self.distance_threshold = distance_threshold or choose_threshold(points)
        self.classes = np.unique(rows.y)
        # The cluster model is built only if a second batch comes; until then its rows wait here.
        self.waiting: tuple[tuple[Array, Outcomes], ...] = ((points, outcomes),)
        self.model: ClusterModel | None = None

    def score(self, X: Any, outcomes: Outcomes, scoring: Scoring) -> tuple[Array, Array]:
        """Each row's region, and that region's HarmScore."""
        points = self._points(_table(X))
        step = self._together if len(self.waiting) == 1 else self._merged
        regions, counts = step(points, outcomes)
        return regions, scoring(*counts)[regions]

    def _together(self, points: Array, outcomes: Outcomes) -> tuple[Array, tuple[Array, ...]]:
        old_points, old_outcomes = self.waiting[0]
        labels = complete_linkage(np.vstack([old_points, points]), self.distance_threshold)
        old, new = np.split(labels, [len(old_points)])
        reference = widen(old_outcomes.count(old, labels.max() + 1), outcomes.n_groups)
        served, regions = np.unique(new, return_inverse=True)
        serving = outcomes.count(regions, len(served))
        self.waiting += ((points, outcomes),)
        return regions, (reference[served], serving, reference[served] + serving, reference.sum(0))

    def _merged(self, points: Array, outcomes: Outcomes) -> tuple[Array, tuple[Array, ...]]:
        model = copy.copy(self.model)
        for chunk, seen in (*self.waiting, (points, outcomes)):
            classes = np.searchsorted(self.classes, seen.y_pred)
            if model is None:
                model = ClusterModel(chunk, classes, seen.count, self.distance_threshold)
            else:
                regions = model.update(chunk, classes, seen.count)
        assert model is not None
        self.model, self.waiting = model, ()
        return regions, (model.reference, model.serving, model.whole, model.baseline)

    def _points(self, table: Table) -> Array:
        points = self.space.points(self.space.encode(table))
        return points if points.shape[1] else np.zeros((len(table), 1))


def _table(X: Any) -> Table:
    return Table.from_frame(pd.DataFrame(X).infer_objects())


def _is_sensitive(column: Array, groups: Array) -> bool:
    """Whether a column differs between groups and never within one, as a copy of them does."""
    known = groups != UNKNOWN
    values = pd.factorize(column[known])[0]
    of_group = np.zeros(groups.max() + 1, int)
    of_group[groups[known]] = values
    return bool(values.any() and (of_group[groups[known]] == values).all())
