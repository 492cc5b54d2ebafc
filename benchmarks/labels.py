"""Repair from few labels, and under a fairness limit, scored on the decisions really served."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from river_cshift import Harm

from . import strategies as st
from . import streams
from .frozen import BUDGET
from .harness import Bench, Cell
from .scoreboard import WIDEST, scoreboard

FEW = (
    *(st.RANDOM, st.RANDOM_REWEIGHED, st.FROZEN, st.ENTROPY, st.LEAVES),
    *(st.VOWPAL, st.REFITTED, st.UNWEIGHED, st.OURS),
)
ON_BUDGETS = (st.RANDOM, st.RANDOM_REWEIGHED, st.ENTROPY, st.OURS)
BUDGETS, LATE = (0.01, BUDGET, 0.2), 1_000
Entry = tuple[str, dict[str, Any]]  # a strategy and its settings


def run(
    table: str,
    stream: str,
    name: str,
    seed: int,
    data: Path,
    criterion: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    limit = f", limit {settings['max_gap']}" if "max_gap" in settings else ""
    if criterion:
        limit, settings["harm"] = f"{limit} on `{criterion}`", Harm(criterion)
    served = st.play(name, streams.named(stream, seed, data), seed, **settings)
    return {"strategy": name + limit, **served.scores()}


def plan(quick: bool) -> dict[str, dict[str, list[Entry]]]:
    """What runs on each stream of each table."""

    def few(names: tuple[str, ...], **settings: Any) -> list[Entry]:
        return [(name, {"budget": BUDGET, **settings}) for name in st.available(names, quick)]

    limited = few((st.THRESHOLDED, st.OURS), max_gap=0.02)
    budgets = [entry for budget in BUDGETS for entry in few(ON_BUDGETS, budget=budget)]
    late = few(ON_BUDGETS, delay=LATE)
    if quick:
        tables = {"states": few(FEW), "limit": limited, "budgets": budgets, "late": late}
        return {table: {streams.GENERATED: entries} for table, entries in tables.items()}
    odds = few((st.OURS,), max_gap=0.05, criterion="equalized_odds")
    adult = [(st.EVERY_ROW, {}), (st.OURS, {}), (st.OURS, {"max_gap": 0.01})]
    first, *_, last = streams.PAIRS
    return {
        "time": dict.fromkeys(streams.IN_TIME_ORDER, few(FEW)),
        "states": dict.fromkeys(streams.PAIRS, few(FEW)),
        "planted": {streams.FLIP: few(FEW), streams.STEADY: few((st.RANDOM, st.FROZEN, st.OURS))},
        "limit": {first: limited, last: limited + odds, "Adult": adult},
        "budgets": {last: budgets},
        "late": {last: late},
    }


def _curves(results: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    measures = {"accuracy": "accuracy", "gap": "parity gap"}
    for ax, (measure, label) in zip(figure.subplots(1, 2), measures.items(), strict=True):
        for name, own in results.groupby("strategy", sort=False):
            by = own.groupby("budget")
            spent, value = 100 * by.labelled.mean(), by[measure]
            ax.errorbar(spent, value.mean(), value.std(), marker="o", ms=3, label=name)
        ax.set(ylabel=label)
    figure.supxlabel("labels used, warm-up included (% of rows)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def main(bench: Bench) -> None:
    cells = [
        Cell(run, table=table, stream=stream, name=name, seed=seed, **settings)
        for table, entries_of in plan(bench.quick).items()
        for stream, entries in entries_of.items()
        for seed in bench.seeds(streams.n_seeds(stream))
        for name, settings in entries
    ]
    for table, results in bench.run("labels", cells).groupby("table", sort=False):
        measures, by = ["accuracy", "lead", "gap", "odds", "labelled"], ("stream",)
        if table == "limit":
            measures = ["accuracy", "balanced", "gap", "odds", "labelled", WIDEST]
        elif table == "budgets":
            bench.figure("budgets", _curves(results))
            results = results.assign(budget=results.budget.map("{:.0%}".format))
            by = "stream", "budget"
        bench.table(f"labels-{table}", scoreboard(results, *measures, by=by))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
