"""The regions of an old `batch.CShift`. Importing this needs scikit-learn."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...batch.inputs import outcomes
from ...batch.regions import RegionScorer
from ...cluster import Clusters
from .features import table_of_points
from .monitors import adopt_published
from .records import assign


def region_scorer(model: Any) -> RegionScorer:
    """The scorer for a model whose other attributes have been converted."""
    old, kept, pos_val, classes = model._regions, model._kept, model._pos_val, model.classes_
    known = outcomes(kept.groups, kept.y, kept.y, pos_val, classes)
    scorer = RegionScorer(kept.X, known, len(model._groups), old.distance_threshold)
    if old.model is not None:  # votes were counted in the order of the sorted classes
        numbers = outcomes(np.zeros(len(classes)), classes, classes, pos_val, classes).label
        before = old.model.clusters.votes
        votes = np.zeros((len(before), numbers.max() + 1))
        votes[:, numbers[: before.shape[1]]] = before
        old.model.clusters = Clusters(old.model.clusters.sums, votes)
    adopt_published(scorer.engine, old.space, old.distance_threshold, old.model)
    unmerged = tuple(
        outcomes(seen.groups, seen.y, seen.y_pred, pos_val, classes).with_features(
            old.space.encode(table_of_points(old.space, points))
        )
        for points, seen in old.waiting
    )
    assign(scorer.monitor, unmerged=unmerged)
    return scorer
