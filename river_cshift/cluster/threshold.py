"""The default distance threshold."""

from __future__ import annotations

import numpy as np

from ..data.counts import Array


def choose_threshold(points: Array) -> float:
    """The median distance between distinct points, which scales with the dimension.

    >>> choose_threshold(np.array([[0.0], [1.0], [3.0]]))
    2.0
    """
    sample = points[:: max(1, len(points) // 1000)]
    lags = range(1, min(len(sample), 6))
    distances = [np.linalg.norm(sample[lag:] - sample[:-lag], axis=1) for lag in lags]
    positive = np.concatenate([d[d > 0] for d in distances] or [[]])
    return float(np.median(positive)) if len(positive) else 1.0
