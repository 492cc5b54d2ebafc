"""Monthly loan decisions with ids, dates and scores."""

import numpy as np
import pandas as pd
from scipy.special import expit

MONTH = 1_500
INPUTS = ["income", "age", "town", "sex"]


def loans(months, harmed=(), size=MONTH, seed=0):
    """`size` rows for each month of 2026. In the `harmed` months, the young stop repaying."""
    rng, n = np.random.default_rng(seed), months * size
    month = np.repeat(np.arange(months), size)
    seconds = np.tile(np.arange(size) * (28 * 86_400 // size), months)
    rows = pd.DataFrame(
        {
            "loan": [f"L{seed}-{k:07}" for k in range(n)],
            "date": (np.datetime64("2026-01") + month).astype("M8[s]") + seconds,
            "income": rng.normal(50, 15, n).round(2),
            "age": rng.integers(18, 78, n),
            "town": rng.choice(["Ayr", "Ely", "Rye"], n),
            "sex": rng.choice(["F", "M"], n),
        }
    )
    p = expit((rows.income - 47) / 6).round(5)
    stopped = np.isin(month + 1, harmed) & (rows.age < 35)
    return rows.assign(p=p, approved=p >= 0.5, repaid=(rng.random(n) < p) & ~stopped)
