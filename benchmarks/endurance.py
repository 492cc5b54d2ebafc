"""Memory and time over a long stream, and the memory that large clusterings take."""

from __future__ import annotations

import dataclasses
from typing import Any

import pandas as pd

from . import footprint
from .harness import Bench, Cell
from .meter import alone


def measure(work: str, n: int, seed: int) -> Any:
    return alone(getattr(footprint, work), n=n, seed=seed)


def main(bench: Bench) -> None:
    bench = dataclasses.replace(bench, jobs=1)
    n, sizes = (20_000, (2_000,)) if bench.quick else (5_000_000, (50_000, 200_000))
    long = bench.run("endurance", [Cell(measure, work="long_stream", n=n, seed=0)])
    rows = long.rows.map("{:,.0f}".format)
    cost = {
        "rows": rows,
        "µs a row": (1e6 * long.ours).map("{:.1f}".format),
        "÷ bare": (long.ours / long.peer).map("{:.2f}".format),
        "state, MB": long.state.map("{:.1f}".format),
        "peak, MB": long.megabytes.map("{:.0f}".format),
    }
    bench.table("endurance", pd.DataFrame(cost))
    found = long[["alarms", "changes"]].assign(accuracy=long.accuracy.map("{:.3f}".format))
    bench.table("endurance-alarms", pd.concat([rows, found], axis=1))

    cells = [Cell(measure, work="large_clustering", n=size, seed=0) for size in sizes]
    large = bench.run("large-clustering", cells)
    cost = {
        "rows": large.n.map("{:,}".format),
        "seconds": large.seconds.map("{:.1f}".format),
        "peak, MB": large.megabytes.map("{:.0f}".format),
    }
    bench.table("large-clustering", pd.DataFrame(cost))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
