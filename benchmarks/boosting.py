"""LightGBM, refitted on the labelled rows as a stream goes by."""

from __future__ import annotations

import numpy as np
import pandas as pd

from river_cshift.data.counts import Array

from .frozen import lightgbm
from .streams import CODES, Rows

_REFIT = 2_500  # rows
_ENOUGH = 10_000  # labels; with fewer, a code that has hundreds of values does better as a number


def frame(rows: Rows, hidden: str) -> pd.DataFrame:
    """The features without the `hidden` one, with text declared as categories."""
    X = pd.DataFrame([x for x, _ in rows]).drop(columns=hidden)
    return X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))


def refitted(X: pd.DataFrame, y: Array, labelled: Array, start: int) -> Array:
    """The chance of a good outcome for each row from `start` on, from earlier labels alone.

    A row's position is a feature, so that the trees can tell recent labels from stale ones.
    """
    X, p = X.assign(position=np.arange(len(X))), np.full(len(X), 0.5)
    declared = X.astype({name: "category" for name in CODES if name in X})
    for row in range(start, len(X), _REFIT):
        known, coming = np.flatnonzero(labelled[:row]), slice(row, row + _REFIT)
        features = declared if len(known) >= _ENOUGH else X
        model = lightgbm().fit(features.iloc[known], y[known])
        p[coming] = model.predict_proba(features[coming])[:, 1]
    return p
