"""Work whose peak memory is measured. Run each function through `meter.alone`."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from river import compose, linear_model, preprocessing

from river_cshift import CShiftClassifier, CShiftDetector
from river_cshift.cluster import choose_threshold, complete_linkage

from .meter import cpu_time, peak_megabytes, timed

_PERIOD, _BLOCK = 50_000, 2_000
_LEVELS = 100


def many_categories(n: int, seed: int, width: int = 128) -> dict[str, float]:
    """The detector on a frame of text columns, of which the first decides the outcome."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(_LEVELS, size=(width, n))
    levels = np.array([f"level {k}" for k in range(_LEVELS)], object)
    X = pd.DataFrame({f"c{j}": levels[column] for j, column in enumerate(codes)})
    X["sex"], decision = rng.choice(["f", "m"], n), codes[0] < _LEVELS / 2
    y, few = decision ^ (rng.random(n) < 0.2), slice(3_500)
    # Loading the compiled code is no part of the time.
    CShiftDetector("sex").update_many(X[["c0", "c1", "sex"]][few], y[few], decision[few])
    before = peak_megabytes()
    seconds = timed(lambda: CShiftDetector("sex").update_many(X, y, decision))
    return {"ours": seconds, "megabytes": peak_megabytes(), "added": peak_megabytes() - before}


def _blocks(start: int, stop: int, rng: np.random.Generator) -> Iterator[list[tuple[Any, bool]]]:
    """A corner's labels flip in every other period, and a new shop opens in every block."""
    for first in range(start, stop, _BLOCK):
        X = rng.normal(size=(8, _BLOCK))
        flips = (first // _PERIOD % 2 == 1) & (X[2] > 0.6) & (X[3] > 0.6)
        y = (X[0] + X[1] + rng.normal(0, 0.6, _BLOCK) > 0) != flips
        shops = [f"shop {k}" for k in (first // _BLOCK + rng.integers(8, size=_BLOCK)).tolist()]
        values = zip(*X.tolist(), shops, rng.choice(["F", "M"], _BLOCK).tolist(), strict=True)
        rows = (dict(zip((*"abcdefgh", "shop", "sex"), row, strict=True)) for row in values)
        yield list(zip(rows, y.tolist(), strict=True))


def _serve(model: Any, block: list[tuple[Any, bool]]) -> tuple[int, float]:
    """The number of right decisions, and the CPU seconds."""
    right = 0
    with cpu_time() as seconds:
        for x, y in block:
            right += model.predict_one(x) == y
            model.learn_one(x, y)
    return right, seconds()


def long_stream(n: int, seed: int) -> list[dict[str, float]]:
    """The wrapped logistic model's row loop, measured over each fifth of `n` rows.

    The bare model takes every tenth block as well, to show whether the machine kept its speed.
    """
    inner = compose.Discard("shop", "sex") | preprocessing.StandardScaler()
    bare = inner | linear_model.LogisticRegression()
    model = CShiftClassifier(bare.clone(), "sex", seed=seed)
    rng, step, results = np.random.default_rng(seed), n // 5, []
    for start in range(0, n, step):
        ours, peer = [], []
        for k, block in enumerate(_blocks(start, start + step, rng)):
            ours.append(_serve(model, block))
            if k % 10 == 0:
                peer.append(_serve(bare, block))
        (accuracy, own), (_, control) = (np.mean(runs, axis=0) / _BLOCK for runs in (ours, peer))
        results.append(
            {
                "rows": start + step,
                "ours": own,
                "peer": control,
                "state": len(pickle.dumps(model)) / 2**20,
                "megabytes": peak_megabytes(),
                "accuracy": accuracy,
                "alarms": model.report.n_alarms,
                "changes": (start + step - 1) // _PERIOD,
            }
        )
    return results


def large_clustering(n: int, seed: int) -> dict[str, float]:
    X = np.random.default_rng(seed).normal(size=(n, 10))
    complete_linkage(X[:100], 4)  # loads the compiled code
    seconds = timed(lambda: complete_linkage(X, choose_threshold(X)))
    return {"seconds": seconds, "megabytes": peak_megabytes()}
