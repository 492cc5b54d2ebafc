"""Memory and time over a long stream, and the memory that large clusterings take."""

from __future__ import annotations

import dataclasses
import pickle
import random
import resource
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from joblib.externals.loky import ProcessPoolExecutor
from river import compose

from river_cshift import CShiftClassifier
from river_cshift.cluster import choose_threshold, complete_linkage

from . import streams
from .harness import Bench, Cell, cpu_time

PERIOD = 50_000


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in kB


def rows(start: int, stop: int, rng: random.Random) -> Iterator[tuple[dict[str, Any], bool]]:
    """A corner's labels flip in every other period, and new shops open all the time."""
    for i in range(start, stop):
        x: dict[str, Any] = {name: rng.gauss(0, 1) for name in "abcdefgh"}
        flips = i // PERIOD % 2 and x["c"] > 0.6 and x["d"] > 0.6
        y = (x["a"] + x["b"] + rng.gauss(0, 0.6) > 0) != flips
        yield x | {"shop": f"shop {i // 2_000 + rng.randrange(8)}", "sex": rng.choice("FM")}, y


def long_stream(n: int, seed: int) -> list[dict[str, float]]:
    model = CShiftClassifier(
        compose.Discard("shop") | streams.new_model("logistic"), "sex", seed=seed
    )
    rng, step, results = random.Random(seed), n // 5, []
    for start in range(0, n, step):
        right = 0
        with cpu_time() as seconds:
            for x, y in rows(start, start + step, rng):
                right += model.predict_one(x) == y
                model.learn_one(x, y)
        results.append(
            {
                "rows": start + step,
                "µs a row": round(1e6 * seconds() / step, 1),
                "saved model (MB)": round(len(pickle.dumps(model)) / 1e6, 1),
                "process peak (MB)": round(peak_megabytes()),
                "accuracy": round(right / step, 3),
                "alarms": model.report.n_alarms,
                "changes so far": (start + step - 1) // PERIOD,
            }
        )
    return results


def large_clustering(n: int, seed: int) -> dict[str, float]:
    X = np.random.default_rng(seed).normal(size=(n, 10))
    complete_linkage(X[:100], 4)
    with cpu_time() as seconds:
        complete_linkage(X, choose_threshold(X))
    return {"seconds": round(seconds(), 1), "process peak (MB)": round(peak_megabytes())}


def alone(function: str, n: int, seed: int) -> Any:
    """Run in a process of its own, so that the peak is its own."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(globals()[function], n, seed).result()


def main(bench: Bench) -> None:
    bench = dataclasses.replace(bench, jobs=1)
    n, sizes = (20_000, (2_000,)) if bench.quick else (5_000_000, (50_000, 200_000))
    results = bench.run("endurance", [Cell(alone, function="long_stream", n=n, seed=0)])
    table = results.drop(columns=["function", "n", "seed"])
    bench.table("endurance", table.assign(rows=table.rows.map("{:,.0f}".format)))
    cells = [Cell(alone, function="large_clustering", n=size, seed=0) for size in sizes]
    large: pd.DataFrame = bench.run("large-clustering", cells).drop(columns=["function", "seed"])
    bench.table(
        "large-clustering", large.assign(n=large.n.map("{:,}".format)).rename(columns={"n": "rows"})
    )


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
