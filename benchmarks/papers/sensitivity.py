"""C-SHIFT's Figures 6 to 8: sensitivity to λ, τ and r, on validation rows."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..harness import Bench, Cell
from .drawing import lines
from .protocol import adapt, fit, load

# Each figure varies one setting, and draws a line for each value of a second. The paper's fixed
# τ is 0.2; 0.1 is added since it selects nearer the share of rows in the paper's tables.
FIGURES: dict[int, tuple[str, list[float], str, list[float]]] = {
    6: ("λ", [0, 0.2, 0.4, 0.5, 0.6, 0.8, 1], "τ", [0.2, 0.1]),
    7: ("τ", [0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5], "λ", [0.5, 0.2, 0.8]),
    8: ("r", [2, 3, 4, 5, 6], "τ", [0.2, 0.1]),
}
FIXED = {"λ": 0.5, "τ": 0.2, "r": 4}


def vary(dataset: str, figure: int, seed: int, data: Path) -> list[dict[str, Any]]:
    shift = load(dataset, seed, data)
    varied, values, second, others = FIGURES[figure]
    rows = []
    for other in others:
        for value in values:
            setting = FIXED | {varied: value, second: other}
            first = fit(shift.train, seed, published=True, distance_threshold=setting["r"])
            weights: dict[str, Any] = {
                "fairness_weight": setting["λ"],
                "harm_threshold": setting["τ"],
            }
            measured = adapt(first, shift.batch, shift.validation, **weights)[1]
            rows.append({"line": f"{second} = {other}", "value": value, **measured})
    return rows


def draw(results: pd.DataFrame, varied: str) -> Figure:
    figure = Figure(figsize=(11, 2.7), layout="constrained")
    panels = {"accuracy": "Accuracy", "dp": "DP", "eo": "EO", "share": "Share of rows selected"}
    for axes, (measure, title) in zip(figure.subplots(1, 4), panels.items(), strict=True):
        lines(axes, results, "value", measure, "line")
        axes.set(title=title, xlabel=varied)
    axes.set_ylim(bottom=0)
    axes.legend()
    return figure


def main(bench: Bench) -> None:
    dataset, figures = ("Synthetic", [8]) if bench.quick else ("ACSIncome", list(FIGURES))
    cells = [Cell(vary, dataset=dataset, figure=f, seed=s) for f in figures for s in bench.seeds(3)]
    for number, part in bench.run("papers-sensitivity", cells).groupby("figure"):
        bench.figure(f"papers-figure-{number}", draw(part, FIGURES[number][0]))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
