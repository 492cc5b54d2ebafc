"""Metrics that compare the groups' errors, and so need labels."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..data.counts import CRITERIA, FN, FP, Array, divide
from .base import Difference, Distance, FairnessMetric, comparable


class EqualOpportunityDifference(Difference):
    """The highest true positive rate of any group, less the lowest.

    Parameters
    ----------
    pos_val
        The favourable label.

    Examples
    --------
    >>> metric = EqualOpportunityDifference()
    >>> metric.update_many(
    ...     y_true=[1, 1, 0, 0, 1, 1, 1, 1, 0, 0],
    ...     y_pred=[1, 1, 1, 0, 1, 0, 0, 0, 1, 0],
    ...     group=list("aaaabbbbbb"),
    ... )
    >>> metric
    EqualOpportunityDifference: 75.00%
    """

    _rates = CRITERIA["equal_opportunity"]


class EqualizedOddsDifference(Difference):
    """The larger of the gaps between groups in true and in false positive rates.

    It is undefined unless both gaps are defined.

    Parameters
    ----------
    pos_val
        The favourable label.

    Examples
    --------
    >>> metric = EqualizedOddsDifference()
    >>> metric.update_many(
    ...     y_true=[1, 1, 0, 0, 1, 1, 1, 1, 0, 0],
    ...     y_pred=[1, 1, 1, 0, 1, 0, 0, 0, 1, 0],
    ...     group=list("aaaabbbbbb"),
    ... )
    >>> metric
    EqualizedOddsDifference: 75.00%
    """

    _rates = CRITERIA["equalized_odds"]


class EqualizedOddsDistance(Distance):
    """The largest gap between a group's true or false positive rate and the overall one.

    This is "EO" in the C-SHIFT paper's tables, and fairlearn's `method="to_overall"`.

    Parameters
    ----------
    pos_val
        The favourable label.

    Examples
    --------
    >>> metric = EqualizedOddsDistance()
    >>> metric.update_many(
    ...     y_true=[1, 1, 0, 0, 1, 1, 1, 1, 0, 0],
    ...     y_pred=[1, 1, 1, 0, 1, 0, 0, 0, 1, 0],
    ...     group=list("aaaabbbbbb"),
    ... )
    >>> metric
    EqualizedOddsDistance: 50.00%
    """

    _rates = CRITERIA["equalized_odds"]


class AverageOddsDifference(Difference):
    """The mean of the gaps between groups in true and in false positive rates.

    The gaps have no sign, so opposite ones do not cancel. This is fairlearn's `agg="mean"`.

    Parameters
    ----------
    pos_val
        The favourable label.

    Examples
    --------
    >>> metric = AverageOddsDifference()
    >>> metric.update_many(
    ...     y_true=[1, 1, 0, 0, 1, 1, 1, 1, 0, 0],
    ...     y_pred=[1, 1, 1, 0, 1, 0, 0, 0, 1, 0],
    ...     group=list("aaaabbbbbb"),
    ... )
    >>> metric
    AverageOddsDifference: 37.50%
    """

    _rates = CRITERIA["equalized_odds"]

    def _value(self, counts: Array) -> Any:
        return self._gaps(counts).mean()


class AccuracyDifference(Difference):
    """Overall accuracy equality: the highest accuracy of any group, less the lowest.

    Accuracy is over all classes, so there is no favourable label to name.

    Examples
    --------
    >>> metric = AccuracyDifference()
    >>> metric.update_many(
    ...     y_true=[1, 1, 0, 0, 1, 1, 1, 1, 0, 0],
    ...     y_pred=[1, 1, 1, 0, 1, 0, 0, 0, 1, 0],
    ...     group=list("aaaabbbbbb"),
    ... )
    >>> metric
    AccuracyDifference: 41.67%
    """

    _rates = ("accuracy",)
    _needs_pos_val = False

    def __init__(self) -> None:
        super().__init__()


class ConditionalUseAccuracyDifference(Difference):
    """The larger of the gaps between groups in precision and in negative predictive value.

    These are also the gaps in false discovery and false omission rates.

    Parameters
    ----------
    pos_val
        The favourable label.

    Examples
    --------
    >>> metric = ConditionalUseAccuracyDifference()
    >>> metric.update_many(
    ...     y_true=[1, 1, 0, 0, 1, 1, 1, 1, 0, 0],
    ...     y_pred=[1, 1, 1, 0, 1, 0, 0, 0, 1, 0],
    ...     group=list("aaaabbbbbb"),
    ... )
    >>> metric
    ConditionalUseAccuracyDifference: 75.00%
    """

    _rates = ("precision", "negative_predictive")


class TreatmentEqualityDifference(FairnessMetric):
    """The highest ratio of false negatives to false positives in any group, less the lowest.

    A group has no ratio until it has a false positive.

    Parameters
    ----------
    pos_val
        The favourable label.

    Examples
    --------
    >>> metric = TreatmentEqualityDifference()
    >>> metric.update_many(
    ...     y_true=[1, 1, 0, 0, 1, 1, 1, 1, 0, 0],
    ...     y_pred=[1, 1, 1, 0, 1, 0, 0, 0, 1, 0],
    ...     group=list("aaaabbbbbb"),
    ... )
    >>> metric
    TreatmentEqualityDifference: 3.000
    """

    _fmt = ".3f"

    def _value(self, counts: Array) -> Any:
        return np.ptp(comparable(divide(counts[:, FN], counts[:, FP])))
