"""C-SHIFT's Figure 3: five chunks in sequence."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..baselines import random_selection
from ..harness import Bench, Cell, summarise
from .drawing import lines
from .protocol import HEADINGS, adapt, every, fit, gaussians, load, state

SHARE = 0.35  # what Table 2, whose settings the figure uses, selects


def follow(dataset: str, seed: int, data: Path) -> list[dict[str, Any]]:
    serving, size = gaussians(seed, 8_000)[1], 500
    if dataset == "ACSIncome":
        serving, size = state("NJ", data), 5_000
    *chunks, test = serving.split(seed, *[size] * 5)
    first = fit(load(dataset, seed, data).train, seed)
    models = dict.fromkeys(["all rows", "C-SHIFT", "random", "CShift's defaults"], first)
    learned = dict.fromkeys(models, 0)
    rows = [{"method": name, "chunk": 0, "learned": 0, **test.measure(first)} for name in models]
    for number, chunk in enumerate(chunks, 1):
        for name in models:
            options: dict[str, Any] = {}
            if name == "all rows":
                options = {"selected": every(chunk)}
            elif name == "C-SHIFT":
                options = {"published": True, "budget": SHARE, "harm_threshold": 0}
            elif name == "random":
                n_selected = models["C-SHIFT"].selected_.sum()
                options = {"selected": random_selection(size, n_selected, 5 * seed + number)}
            models[name], measured = adapt(models[name], chunk, test, **options)
            learned[name] += models[name].selected_.sum()
            rows.append({"method": name, "chunk": number, "learned": learned[name], **measured})
    return rows


def draw(results: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(11, 3), layout="constrained")
    panels = {"accuracy": "Accuracy", "dp": "DP", "eo": "EO", "learned": "Serving rows learned"}
    for axes, (measure, title) in zip(figure.subplots(1, 4), panels.items(), strict=True):
        lines(axes, results, "chunk", measure, "method")
        axes.set(title=title, xlabel="Chunks seen", xticks=range(6))
    handles = axes.get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=4, frameon=False)
    return figure


def main(bench: Bench) -> None:
    dataset = "Synthetic" if bench.quick else "ACSIncome"
    cells = [Cell(follow, dataset=dataset, seed=seed) for seed in bench.seeds(5)]
    results = bench.run("papers-chunks", cells)
    bench.figure("papers-figure-3", draw(results))
    specs = {"learned": ",.0f", "accuracy": ".3f", "dp": ".3f", "eo": ".3f"}
    table = summarise(results[results["chunk"] == 5], ["method"], specs)
    headings = HEADINGS | {"method": "After five chunks", "learned": "Rows learned"}
    bench.table("papers-chunks", table.rename(columns=headings))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
