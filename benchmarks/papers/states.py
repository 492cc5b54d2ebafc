"""C-SHIFT's Figure 1 and its ranking of shifts: models of one state, tested on the others."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from river_cshift.batch import Performance, performance_distance

from ..harness import Bench, Cell, summarise
from .protocol import STATES, fit, state

MODELS = {"LR": None, "LR, reweighed": "reweighing"}
PAPER = {"MO → NJ": "0.116", "MA → IN": "0.093", "TN → NJ": "0.087"}


def travel(home: str, model: str, states: list[str], seed: int, data: Path) -> list[dict[str, Any]]:
    fitted = fit(state(home, data).fifths(seed)[0], seed, adjustment=MODELS[model])
    seen = {name: state(name, data).fifths(seed)[2].measure(fitted) for name in states}
    at_home = Performance(**seen[home])
    return [
        {"states": len(states), "away": name, "accuracy": row["accuracy"], "gap": row["gap"]}
        | {"distance": performance_distance(at_home, Performance(**row))}
        for name, row in seen.items()
    ]


def draw(results: pd.DataFrame, homes: list[str]) -> Figure:
    means = results.groupby(["model", "home", "away"])[["accuracy", "gap"]].mean()
    figure = Figure(figsize=(10, 5), layout="constrained")
    grid = figure.subplots(2, len(homes), sharex=True, sharey=True)
    for row, model in zip(grid, MODELS, strict=True):
        for axes, home in zip(row, homes, strict=True):
            points = means.loc[model, home]
            axes.scatter(*points.drop(home).T.to_numpy(), c="0.6", label="another state")
            axes.scatter(*points.loc[home], c="C1", marker="X", s=90, label="its own state")
            axes.set_title(f"{home}: {model}", fontsize=10)
    grid[0, 0].set_ylim(bottom=0)
    grid[0, 0].legend(title="Tested on", loc="lower left")
    figure.supxlabel("Accuracy")
    figure.supylabel("Gap in selection rate between the sexes")
    return figure


def ranking(results: pd.DataFrame) -> pd.DataFrame:
    """The five worst shifts, and the paper's three."""
    away = results[(results["model"] == "LR, reweighed") & (results["home"] != results["away"])]
    away = away.assign(Shift=away["home"] + " → " + away["away"])
    away["mean"] = away.groupby("Shift")["distance"].transform("mean")
    table = summarise(away.sort_values("mean", ascending=False), ["Shift"], {"distance": ".3f"})
    table.insert(0, f"Rank of {len(table)}", table.index + 1)
    table["Paper"] = table["Shift"].map(PAPER)
    table = table[(table.index < 5) | table["Paper"].notna()]
    return table.rename(columns={"distance": "Performance Distance"})


def main(bench: Bench) -> None:
    if bench.quick and not bench.has_data:
        print("papers-states: skipped, since it needs ACSIncome")
        return
    states = list(STATES[:2] if bench.quick else STATES)
    cells = [
        Cell(travel, home=home, model=model, states=states, seed=seed)
        for home in states
        for model in MODELS
        for seed in bench.seeds(3)
    ]
    results = bench.run("papers-states", cells)
    bench.figure("papers-figure-1", draw(results, states[:4]))
    bench.table("papers-distance", ranking(results))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
