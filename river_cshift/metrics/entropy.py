"""Inequality between individuals, after Speicher et al. (2018)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from .._checks import check_number
from ..data.counts import FN, FP, TN, TP, Array
from .base import FairnessMetric

BENEFITS = {FN: 0, TN: 1, TP: 1, FP: 2}


class GeneralizedEntropyIndex(FairnessMetric):
    """How unequally the decisions benefit individuals.

    A false negative's benefit is 0, a correct decision's 1 and a false positive's 2. With b each
    benefit over the mean benefit, the index is the mean of (b^α - 1) / (α (α - 1)). It is 0 when
    all benefit alike. It takes no account of groups, so `group` may be left out.

    Parameters
    ----------
    alpha
        Above 0 and at most 100. The larger it is, the more the largest benefits count.
    pos_val
        The favourable label.

    Examples
    --------
    >>> metric = GeneralizedEntropyIndex()
    >>> metric.update_many([1, 1, 0, 0], [1, 0, 1, 0])
    >>> metric
    GeneralizedEntropyIndex: 0.2500
    """

    _fmt = ".4f"
    _needs_group = False

    def __init__(self, alpha: float = 2.0, pos_val: Any = True) -> None:
        check_number("alpha", alpha, 0, 100, open_low=True)
        super().__init__(pos_val)
        self.alpha = alpha

    def _value(self, counts: Array) -> Any:
        weights = counts.sum(axis=0)[list(BENEFITS)]
        benefits = np.array(list(BENEFITS.values()))
        if not weights @ benefits:
            return math.nan
        b = benefits / np.average(benefits, weights=weights)
        alpha = self.alpha
        terms = special.xlogy(b, b) if alpha == 1 else (b**alpha - 1) / (alpha * (alpha - 1))
        return np.average(terms, weights=weights)


class TheilIndex(GeneralizedEntropyIndex):
    """The generalised entropy index at α = 1: the mean of b log b.

    Parameters
    ----------
    pos_val
        The favourable label.

    Examples
    --------
    >>> metric = TheilIndex()
    >>> metric.update_many([1, 1, 0, 0], [1, 0, 1, 0])
    >>> metric
    TheilIndex: 0.3466
    """

    def __init__(self, pos_val: Any = True) -> None:
        super().__init__(1.0, pos_val)
