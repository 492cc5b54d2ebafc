"""C-SHIFT's Figures 4 and 5: the harmful rows of the synthetic data, against the ground truth."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import spatial

from ..harness import Bench, Cell, summarise
from .protocol import SENSITIVE, adapt, fit, gaussians

# The paper gives r = 3.5 and says that features are normalised, so both readings are run.
READINGS = ("r = 3.5 in the data's units", "r = 3.5 standard deviations")


def serving_rows(reading: str, seed: int) -> pd.DataFrame:
    """The serving rows with their scores. A row is biased if the shift changed its group."""
    original, batch = gaussians(seed, 2_000)
    # The same seed gives the same points and random draws at either rotation.
    unshifted = gaussians(seed, 2_000, k_after=4)[1].X[SENSITIVE]
    unit = original.X[["x1", "x2"]].std().mean() if reading == READINGS[0] else 1
    first = fit(original, seed, published=True, distance_threshold=3.5 / unit, harm_threshold=0.3)
    model = adapt(first, batch, batch)[0]
    return batch.X.round(2).assign(
        y=batch.y.astype(int),
        before=unshifted,
        region=model.regions_,
        score=model.harm_scores_.round(3),
        flagged=model.selected_.astype(int),
    )


def overlap(reading: str, seed: int) -> dict[str, float]:
    rows = serving_rows(reading, seed)
    biased, flagged = rows[SENSITIVE] != rows["before"], rows["flagged"] == 1
    return {
        "Biased": biased.mean(),
        "Flagged": flagged.mean(),
        "Biased among the flagged": biased[flagged].mean(),
        "Flagged among the biased": flagged[biased].mean(),
    }


def points(seed: int) -> list[dict[str, Any]]:
    return list(serving_rows(READINGS[0], seed).to_dict("records"))


def draw_rows(rows: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    everyone = np.ones(len(rows), bool)
    panels = {
        "Groups at k = 4": ("before", everyone),
        "Groups at k = 2": (SENSITIVE, everyone),
        "Ground truth: group changed": (SENSITIVE, rows[SENSITIVE] != rows["before"]),
        "Flagged by C-SHIFT": (SENSITIVE, rows["flagged"] == 1),
    }
    grid = figure.subplots(1, 4, sharex=True, sharey=True)
    for axes, (title, (column, shown)) in zip(grid, panels.items(), strict=True):
        axes.scatter("x1", "x2", data=rows[~shown], c="0.85", s=5, label="_others")
        for (z, y), part in rows[shown].groupby([column, "y"]):
            style = {"c": f"C{z}", "marker": "x" if y else "o", "linewidths": 0.6 * y, "s": 9}
            axes.scatter(part["x1"], part["x2"], label=f"z = {z}, y = {y}", **style)
        axes.set(title=title, xlabel="x1")
    grid[0].set_ylabel("x2")
    handles = grid[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=4, markerscale=2, frameon=False)
    return figure


def draw_regions(rows: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(6.5, 4.6), layout="constrained")
    axes, xy = figure.subplots(), rows[["x1", "x2"]].to_numpy()
    x1, x2 = np.meshgrid(*np.linspace(xy.min(0) - 1, xy.max(0) + 1, 300).T)
    distance, nearest = spatial.KDTree(xy).query(np.dstack([x1, x2]))
    scores = np.ma.masked_where(distance > 0.8, rows["score"].to_numpy()[nearest])
    mesh = axes.pcolormesh(x1, x2, scores, cmap="RdBu_r", vmin=-1, vmax=1)
    biased = rows[rows[SENSITIVE] != rows["before"]]
    axes.scatter(biased["x1"], biased["x2"], c="k", s=3, label="a row whose group changed")
    axes.set(xlabel="x1", ylabel="x2", facecolor="0.8")
    axes.legend(loc="upper left", markerscale=2)
    figure.colorbar(mesh, label="HarmScore of the region")
    return figure


def main(bench: Bench) -> None:
    cells = [Cell(overlap, reading=r, seed=seed) for r in READINGS for seed in bench.seeds(20)]
    results = bench.run("papers-overlap", cells)
    table = summarise(results, ["reading"], dict.fromkeys(results.columns[2:], ".0%"))
    bench.table("papers-overlap", table.rename(columns={"reading": "Reading"}))
    rows = bench.run("papers-harm-map", [Cell(points, seed=0)])
    bench.figure("papers-figure-4", draw_rows(rows))
    bench.figure("papers-figure-5", draw_regions(rows))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
