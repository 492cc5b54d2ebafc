"""The built-in demonstration stream."""

from __future__ import annotations

import numpy as np
from scipy import special

from ..data.counts import Array
from .regions import Box
from .synthetic import Synthetic

MAX_INCOME, MIN_TENURE = 42_000, 9
HOUSING = {"own": 0.4, "mortgage": 0.1, "rent": -0.3}  # effects on the log-odds of repaying
PURPOSE = {"car": 0.2, "home": 0.2, "education": 0.0, "business": -0.4}


class Lending(Synthetic):
    """Invented loan applications, in which one kind of borrower stops repaying.

    The features are `income` and `debt` in dollars, `tenure` (years with the employer),
    `late_payments`, the strings `housing` and `purpose`, and `sex`. The label says whether the
    loan was repaid, and does not depend on sex given the rest.

    From row `drift_at` on, most long-serving staff on low pay default, as if a large employer had
    closed. They are about a tenth of the rows, and mostly women. The features do not change.

    Parameters
    ----------
    n_before
        Rows before the change.
    n_after
        Rows after it.
    seed
        Random seed.

    Attributes
    ----------
    drift_at
        The position, from 0, of the first row after the change.
    region
        The rows whose labels change.

    Examples
    --------
    >>> dataset = Lending()
    >>> next(iter(dataset))
    ({'income': 47200.0, 'tenure': 13.4, 'debt': 5300.0, 'late_payments': 0,
      'housing': 'rent', 'purpose': 'home', 'sex': 'male'}, True)
    >>> print(dataset.drift_at, dataset.region)
    10000 income <= 42,000 and tenure >= 9
    """

    sensitive = "sex"
    target = "repaid"
    region = Box({"income": (None, MAX_INCOME), "tenure": (MIN_TENURE, None)})

    def __init__(self, n_before: int = 10_000, n_after: int = 10_000, seed: int | None = 0) -> None:
        super().__init__(7, n_before, n_after, seed)

    def _draw(self, rng: np.random.Generator, n: int, shifted: bool) -> dict[str, Array]:
        female = rng.random(n) < 0.5
        income = rng.lognormal(np.log(np.where(female, 47_000, 55_000)), 0.4).round(-2)
        tenure = rng.gamma(2.5, np.where(female, 3.6, 2.6)).clip(0, 45).round(1)
        debt = rng.gamma(3, 5_000, n).round(-2)
        late_payments = rng.poisson(0.6, n)
        housing = rng.choice(len(HOUSING), n, p=[0.2, 0.4, 0.4])
        purpose = rng.choice(len(PURPOSE), n)
        log_odds = (
            0.6
            + (income - 50_000) / 16_000
            + (tenure - 8) / 2.2
            - (debt - 15_000) / 7_000
            - 0.9 * (late_payments - 0.6)
            + np.take(list(HOUSING.values()), housing)
            + np.take(list(PURPOSE.values()), purpose)
        )
        if shifted:
            log_odds[(income <= MAX_INCOME) & (tenure >= MIN_TENURE)] = -2.2
        return {
            "income": income,
            "tenure": tenure,
            "debt": debt,
            "late_payments": late_payments,
            "housing": np.take(list(HOUSING), housing),
            "purpose": np.take(list(PURPOSE), purpose),
            "sex": np.where(female, "female", "male"),
            "repaid": rng.random(n) < special.expit(log_odds),
        }
