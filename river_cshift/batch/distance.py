"""The C-SHIFT paper's measures of a model, and its Performance Distance between two of them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from ..data.alignment import check_aligned
from ..data.counts import CRITERIA, Array, gap, rate
from ..data.groups import Groups
from ..data.spelling import check_alike
from .inputs import favourable, number_groups, outcomes
from .tables import as_labels


@dataclass(frozen=True)
class Performance:
    """A model's accuracy and fairness on one data set.

    A fairness measure is NaN unless two groups can be compared.

    Attributes
    ----------
    accuracy
        The share of right predictions.
    dp
        The largest distance of a group's selection rate from the overall rate.
    eo
        The same for the true and false positive rates, whichever is larger.
    gap
        The highest selection rate less the lowest: twice `dp` for two groups of equal size.
    """

    accuracy: float
    dp: float
    eo: float
    gap: float


def performance(
    y_true: Any, y_pred: Any, *, sensitive_features: Any, pos_val: Any = None
) -> Performance:
    """Measure predictions as section 5.3 of the paper does.

    Parameters
    ----------
    y_true
        The labels.
    y_pred
        The predictions.
    sensitive_features
        Each row's group. Rows with a missing group count towards accuracy only.
    pos_val
        The favourable label; by default the highest number. Text of more than two classes
        needs it named.

    Examples
    --------
    >>> from river_cshift.batch import performance
    >>> performance([1, 0, 1, 0], [1, 0, 0, 0], sensitive_features=["a", "a", "b", "b"])
    Performance(accuracy=0.75, dp=0.25, eo=0.5, gap=0.5)
    """
    check_aligned(y_true=y_true, y_pred=y_pred, sensitive_features=sensitive_features)
    y_true, y_pred = as_labels(y_true), as_labels(y_pred)
    check_consistent_length(y_true, y_pred)
    if not len(y_true):
        raise ValueError("y_true is empty")
    check_alike(Counter(y_true.tolist()), Counter(y_pred.tolist()), pos_val)
    classes = np.union1d(y_true, y_pred)
    pos_val = favourable(pos_val, classes, needed=len(classes) > 2)
    if pos_val is None:  # of two classes, either gives the same measures
        pos_val = classes[-1]
    groups = Groups("sensitive_features")
    numbers = number_groups(sensitive_features, len(y_true), groups)
    counts = outcomes(numbers, y_true, y_pred, pos_val, classes).count(len(groups))[0]
    return Performance(
        accuracy=float(rate(counts.sum(0), "accuracy")),
        dp=_from_overall(counts, "demographic_parity"),
        eo=_from_overall(counts, "equalized_odds"),
        gap=float(gap(counts, "demographic_parity")),
    )


def performance_distance(original: Performance, shifted: Performance) -> float:
    """How much a shift harms a model: the accuracy lost plus the `dp` gained (equation 7).

    Parameters
    ----------
    original
        The model's performance on held-out rows like those it learned from.
    shifted
        Its performance on the shifted rows.

    Examples
    --------
    >>> from river_cshift.batch import performance, performance_distance
    >>> y, sex = [1, 0, 1, 0], ["f", "f", "m", "m"]
    >>> before = performance(y, [1, 0, 1, 0], sensitive_features=sex)
    >>> after = performance(y, [0, 0, 1, 0], sensitive_features=sex)
    >>> performance_distance(before, after)
    0.5
    """
    return original.accuracy - shifted.accuracy + shifted.dp - original.dp


def _from_overall(counts: Array, criterion: str) -> float:
    if np.isnan(gap(counts, criterion)):
        return float("nan")
    known = counts[1:]
    away = [np.abs(rate(known, name) - rate(known.sum(0), name)) for name in CRITERIA[criterion]]
    return float(np.nanmax(away))
