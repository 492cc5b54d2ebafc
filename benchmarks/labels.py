"""Repair from few labels, and under a fairness limit, scored on the decisions really served."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from river_cshift import Harm, datasets

from . import streams
from .harness import Bench, Cell, mean_sd, summarise
from .strategies import serve, strategy

OURS = "active C-SHIFT"
RIVALS = ("random", "EntropySampler", "DDLA")
BUDGETS = (0.01, 0.05, 1.0)
SPECS = {"accuracy": ".4f", "gap": ".3f", "odds": ".3f", "labelled": ".1%"}
NAMES = {"gap": "parity gap", "odds": "equalised odds", "labelled": "labels used"}


def stream_of(name: str, seed: int, data: Path) -> tuple[streams.Rows, str, int]:
    """A scenario's rows, its sensitive attribute and its warm-up."""
    sensitive, warm_up = streams.sensitive_of(name), 10_000
    if name == "local flip":
        rows = streams.shuffled(("PA", "NC", "GA")[seed % 3], data, seed, 50_000)
        draw = datasets.random_ball if seed % 2 else datasets.random_box
        region = draw(rows[:5_000], exclude=("SEX", "RAC1P"), seed=seed)
        rows = list(datasets.Drifted(rows, datasets.LocalShift(region), warm_up))
    elif name == "no drift":
        rows = streams.shuffled(streams.STATES[seed], data, seed, 30_000)
    elif name == "Adult":
        rows, warm_up = streams.shuffled(name, data, seed), 2_500
    elif name in ("Bank", "COMPAS", "NYPD"):
        return streams.in_time_order(name, data), sensitive, {"COMPAS": 1_000}.get(name, 5_000)
    else:
        rows = streams.shift(name, data, seed)
    return streams.one_hot(rows, sensitive), sensitive, warm_up


def run(
    stream: str,
    name: str,
    seed: int,
    data: Path,
    budget: float = 1.0,
    model: str = "logistic",
    delay: int = 0,
    criterion: str | None = None,
    **settings: Any,
) -> dict[str, float]:
    rows, sensitive, warm_up = stream_of(stream, seed, data)
    if criterion:
        settings["harm"] = Harm(criterion)
    base = streams.new_model(model, seed)
    learner = strategy(name, base, sensitive, warm_up, seed, budget=budget, **settings)
    # Adult is scored from its first row, as the figures it is compared with are.
    return serve(learner, rows, sensitive, 0 if stream == "Adult" else warm_up, delay).scores()


def targets(bench: Bench, pairs: tuple[str, ...]) -> None:
    few = {"budget": 0.05}
    on_pairs = [("every row reweighed", {}), ("random", few), (OURS, few)]
    plan = dict.fromkeys(pairs, (*on_pairs, (OURS, few | {"max_gap": 0.02})))
    if not bench.quick:
        odds = few | {"max_gap": 0.05, "criterion": "equalized_odds"}
        plan["MA → IN"] += ((OURS, odds),)
        plan["local flip"] = (("every row", {}), ("random", few), (OURS, few))
        plan["no drift"] = (("frozen", {}), ("random", few), (OURS, few))
        plan["Adult"] = (("every row", {}), ("C-SHIFT", {}), ("C-SHIFT", {"max_gap": 0.01}))
    cells = [
        Cell(run, stream=stream, name=name, seed=seed, **settings)
        for stream, learners in plan.items()
        for seed in bench.seeds(3 if stream == "Adult" else 6)
        for name, settings in learners
    ]
    results = bench.run("labels", cells)
    limit = results.max_gap.map(lambda gap: f", `max_gap={gap}`" if gap > 0 else "")
    odds = results.reindex(columns=["criterion"]).criterion.notna()
    results["strategy"] = results.name + limit + odds.map({True: " on odds", False: ""})
    table = summarise(results, ["stream", "strategy"], SPECS | {"balanced": ".3f"})
    worst = results.groupby(["stream", "strategy"], sort=False).gap.max()
    table.insert(4, "widest gap", worst.map("{:.3f}".format).to_numpy())
    bench.table("labels", table.rename(columns=NAMES | {"balanced": "balanced accuracy"}))


def budgets(bench: Bench) -> None:
    pair = streams.PAIRS[0]
    settings = {
        "logistic": {"stream": pair},
        "Hoeffding tree": {"stream": pair, "model": "tree"},
        "labels 1,000 rows late": {"stream": pair, "delay": 1_000},
    } | {name: {"stream": name} for name in ("Bank", "COMPAS", "NYPD")}
    if bench.quick:
        settings = {"Lending": {"stream": "Lending"}}
    cells = [
        Cell(_titled, setting=title, name=name, budget=budget, seed=seed, **arguments)
        for title, arguments in settings.items()
        for seed in bench.seeds(3)
        for budget, name in itertools.product(
            BUDGETS[:1] if bench.quick else BUDGETS, (OURS, *RIVALS)
        )
        if title not in ("Bank", "NYPD") or budget > 0.01  # the long streams cost most
    ]
    results = bench.run("budgets", cells)
    for measure, spec in (("accuracy", ".3f"), ("gap", ".3f")):
        groups = results.groupby(["setting", "budget", "name"], sort=False)[measure]
        table = groups.agg(mean_sd, spec).unstack(sort=False).reset_index()
        bench.table(f"budgets-{measure}", table.assign(budget=table.budget.map("{:.0%}".format)))
    bench.figure("budgets", _curves(results))


def _titled(setting: str, data: Path, **arguments: Any) -> dict[str, float]:
    return run(data=data, **arguments)


def _curves(results: pd.DataFrame) -> Figure:
    panels = results.groupby("setting", sort=False)
    figure = Figure(figsize=(9, 2 * len(panels)), layout="constrained")
    for axes, (title, runs) in zip(
        figure.subplots(len(panels), 2, squeeze=False), panels, strict=True
    ):
        for ax, measure in zip(axes, ("accuracy", "gap"), strict=True):
            for name, own in runs.groupby("name", sort=False):
                by = own.groupby("budget")
                spent, value = 100 * by.labelled.mean(), by[measure]
                ax.errorbar(spent, value.mean(), value.std(), marker="o", ms=3, label=name)
            ax.set(xscale="log", title=title, ylabel=NAMES.get(measure, measure))
    figure.supxlabel("labels used (% of rows)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def main(bench: Bench) -> None:
    targets(bench, ("Lending",) if bench.quick else streams.PAIRS)
    budgets(bench)


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
