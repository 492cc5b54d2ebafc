"""Metrics that compare selection rates, and so need no labels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..data.counts import CRITERIA, Array, divide, rate
from ..data.groups import is_unknown
from .base import Difference, Distance, FairnessMetric, comparable


class DemographicParityDifference(Difference):
    """The highest selection rate of any group, less the lowest.

    Parameters
    ----------
    pos_val
        The favourable label.

    Examples
    --------
    >>> metric = DemographicParityDifference()
    >>> metric.update(True, True, group="a")
    >>> metric
    DemographicParityDifference: undefined
    >>> for y_pred in (True, False, False, False):
    ...     metric.update(None, y_pred, group="b")
    >>> metric
    DemographicParityDifference: 75.00%
    """

    _rates = CRITERIA["demographic_parity"]


class DemographicParityDistance(Distance):
    """The largest gap between a group's selection rate and the overall rate.

    This is "DP" in the C-SHIFT paper's tables, and fairlearn's `method="to_overall"`.

    Parameters
    ----------
    pos_val
        The favourable label.

    Examples
    --------
    >>> metric = DemographicParityDistance()
    >>> metric.update_many(None, [1, 1, 0, 0, 0], group=list("abbbb"))
    >>> metric
    DemographicParityDistance: 60.00%
    """

    _rates = CRITERIA["demographic_parity"]


class DemographicParityRatio(FairnessMetric):
    """The lowest selection rate of any group, divided by the highest.

    The four-fifths rule asks for at least 0.8. It is undefined while nobody is selected.

    Parameters
    ----------
    pos_val
        The favourable label.

    Examples
    --------
    >>> metric = DemographicParityRatio()
    >>> metric.update_many(None, [1, 1, 0, 0, 0], group=list("abbbb"))
    >>> metric
    DemographicParityRatio: 0.250
    """

    _rates = CRITERIA["demographic_parity"]
    _fmt = ".3f"

    @property
    def bigger_is_better(self) -> bool:
        return True

    def _value(self, counts: Array) -> Any:
        rates = comparable(rate(counts, "selection"))
        return divide(rates.min(), rates.max())


class DisparateImpact(FairnessMetric):
    """A protected group's selection rate, divided by that of a reference.

    Unlike `DemographicParityRatio` it has a direction: above 1, the protected group is the
    favoured one. `bigger_is_better` takes that group's side.

    Parameters
    ----------
    protected
        The group whose rate is on top.
    reference
        The group whose rate is below. By default, all other known groups together.
    pos_val
        The favourable label.

    Examples
    --------
    >>> metric = DisparateImpact(protected="a")
    >>> metric.update_many(None, [1, 1, 0, 0, 0], group=list("abbbb"))
    >>> metric
    DisparateImpact: 4.000
    """

    _rates = CRITERIA["demographic_parity"]
    _fmt = ".3f"

    def __init__(self, protected: Any, reference: Any = None, pos_val: Any = True) -> None:
        if is_unknown(protected) or protected == reference:
            raise ValueError(f"protected must be a known group, not reference; got {protected!r}")
        super().__init__(pos_val)
        self.protected = protected
        self.reference = reference

    @property
    def bigger_is_better(self) -> bool:
        return True

    def _value(self, counts: Array) -> Any:
        numbers = self._groups.numbers
        if self.protected not in numbers or self.reference not in numbers:
            return math.nan
        top = numbers[self.protected]
        if self.reference is None:
            others = np.delete(counts, top, axis=0)[1:].sum(axis=0)
        else:
            others = counts[numbers[self.reference]]
        return divide(rate(counts[top], "selection"), rate(others, "selection"))
