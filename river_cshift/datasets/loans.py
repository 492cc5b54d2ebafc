"""The loan example of Motta et al."""

from __future__ import annotations

import numpy as np

from .._checks import check_number
from ..data.counts import Array
from ..data.values import MAX_MAGNITUDE
from .synthetic import Synthetic

MEAN_INCOME, MEAN_AGE = 50, 40


class Loans(Synthetic):
    """Loan approvals in which age becomes tied to income.

    This is section 3.2 of Motta et al., "Analysing the Impact of Data Distribution Shifts on
    Model Fairness in Machine Learning" (2025). At first age is independent of income, and a loan
    is approved when income is over 50. After the change the young earn more, and approval needs
    `income - 50 > age - 40`. `age_group` is "older" from 40 up, and "younger" below.

    Parameters
    ----------
    n_before
        Rows before the change.
    n_after
        Rows after it.
    factor
        How many years the mean age falls for each unit of income, after the change.
    seed
        Random seed.

    Examples
    --------
    >>> X, y = Loans().to_frame()
    >>> y[2000:].groupby(X["age_group"]).mean().round(2).to_dict()
    {'older': 0.24, 'younger': 0.74}
    """

    sensitive = "age_group"
    target = "approved"

    def __init__(
        self, n_before: int = 2_000, n_after: int = 2_000, factor: float = 0.2, seed: int | None = 0
    ) -> None:
        super().__init__(3, n_before, n_after, seed)
        check_number("factor", factor, -MAX_MAGNITUDE, MAX_MAGNITUDE)
        self.factor = factor

    def _draw(self, rng: np.random.Generator, n: int, shifted: bool) -> dict[str, Array]:
        income = rng.normal(rng.choice([30, 70], n), 20)
        surplus = income - MEAN_INCOME
        age = rng.normal(MEAN_AGE - shifted * self.factor * surplus, 10).clip(18, 80)
        return {
            "income": income,
            "age": age,
            "age_group": np.where(age >= MEAN_AGE, "older", "younger"),
            "approved": surplus > shifted * (age - MEAN_AGE),
        }
