"""Tables 1 and 2 and Figure 1 of Motta et al.: a loan model under a shift in correlation."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

from river_cshift.data.counts import Array
from river_cshift.datasets import Loans

from ..harness import Bench, Cell, summarise

FEATURES = ["income", "age"]
CELLS = {
    f"{group.capitalize()}, {word}": (group, label)
    for group in ("older", "younger")
    for word, label in (("approved", True), ("refused", False))
}
PAPER_COUNTS = [[534, 463, 502, 501], [267, 742, 772, 219]]
SCORES = ["Accuracy", "Older approved", "Younger approved", "Ratio"]
PAPER_SCORES = {
    ("Original", "M0"): [1.000, 0.578, 0.519, 1.114],
    ("Shifted", "M0"): [0.915, 0.361, 0.723, 0.499],
    ("Shifted", "Ma"): [1.000, 0.253, 0.786, 0.322],
    ("Shifted", "Mf"): [0.718, 0.454, 0.437, 1.039],
}
MIN_ACCURACY = 0.7  # the fair model may lose up to 30%


def periods(seed: int) -> dict[str, pd.DataFrame]:
    X, y = Loans(seed=seed).to_frame()
    rows = X.assign(approved=y)
    return {"Original": rows[:2_000], "Shifted": rows[2_000:]}


def accurate_line(rows: pd.DataFrame) -> Array:
    """A cross-validated logistic regression's weights for income and age, and its intercept."""
    scaler = StandardScaler().fit(rows[FEATURES])
    search = GridSearchCV(LogisticRegression(max_iter=1_000), {"C": [0.1, 1, 10, 100]}, cv=5)
    model = search.fit(scaler.transform(rows[FEATURES]), rows["approved"]).best_estimator_
    weights = model.coef_[0] / scaler.scale_
    return np.append(weights, model.intercept_ - weights @ scaler.mean_)


def fair_line(rows: pd.DataFrame) -> Array:
    """The line on a grid with the smallest gap in approvals, of those accurate enough."""
    X, y = rows[FEATURES].to_numpy(), rows["approved"].to_numpy()
    older = (rows["age_group"] == "older").to_numpy()
    lines = []
    for angle, share in itertools.product(np.radians(range(-90, 91)), np.linspace(0.3, 0.7, 9)):
        weights = np.array([np.cos(angle), np.sin(angle)])
        cut = np.quantile(X @ weights, share)
        approve = X @ weights > cut
        if (approve == y).mean() > MIN_ACCURACY:
            lines.append((abs(approve[older].mean() - approve[~older].mean()), *weights, -cut))
    return np.array(min(lines)[1:])


def experiment(seed: int) -> list[dict[str, Any]]:
    samples = periods(seed)
    original, shifted = (rows[:1_600] for rows in samples.values())
    lines = {"M0": accurate_line(original), "Ma": accurate_line(shifted), "Mf": fair_line(shifted)}
    results = []
    for period, model in PAPER_SCORES:
        test, line = samples[period][1_600:], lines[model]
        approve = test[FEATURES] @ line[:2] + line[2] > 0
        older, younger = approve.groupby(test["age_group"]).mean()
        scores = (approve == test["approved"]).mean(), older, younger, older / younger
        counts = samples[period].value_counts(["age_group", "approved"])
        results.append(
            {"Data": period, "Model": model}
            | dict(zip([*SCORES, *FEATURES, "intercept"], [*scores, *line], strict=True))
            | {name: counts[cell] for name, cell in CELLS.items()}
        )
    return results


def beside(table: pd.DataFrame, columns: list[str], paper: Any, spec: str) -> pd.DataFrame:
    """`table`, with the paper's figures in brackets."""
    table[columns] += np.array([[f" ({value:{spec}})" for value in row] for row in paper])
    return table


def draw(results: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(11, 3.7), layout="constrained")
    samples, lines = periods(0), results[results["seed"] == 0].groupby("Model").first()
    styles = {"M0": ("k", "-"), "Ma": ("C3", "--"), "Mf": ("C4", "-.")}
    panels = [("Original", ["M0"]), ("Shifted", ["M0", "Ma"]), ("Shifted", ["M0", "Mf"])]
    grid, ages = figure.subplots(1, 3, sharex=True, sharey=True), np.array([16, 82])
    for axes, (period, models) in zip(grid, panels, strict=True):
        groups = samples[period][1_600:].groupby(["age_group", "approved"])
        for name, (group, label) in CELLS.items():
            style = {"c": "C2" if label else "C0", "marker": "^" if group == "older" else "o"}
            axes.scatter(*FEATURES, data=groups.get_group((group, label)), s=9, label=name, **style)
        for model in models:
            (color, dashes), line = styles[model], lines.loc[model]
            incomes = -(line["age"] * ages + line["intercept"]) / line["income"]
            axes.plot(incomes, ages, dashes, color=color, label=model)
        axes.set(title=f"{period} test rows", xlabel="Income", xlim=(-25, 125), ylim=ages)
    grid[0].set_ylabel("Age")
    keys = {k: h for axes in grid for h, k in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=7, frameon=False)
    return figure


def main(bench: Bench) -> None:
    results = bench.run("papers-loans", [Cell(experiment, seed=seed) for seed in bench.seeds(20)])
    counts = summarise(results[results["Model"] == "M0"], ["Data"], dict.fromkeys(CELLS, ".0f"))
    bench.table("papers-loans-1", beside(counts, list(CELLS), PAPER_COUNTS, "d"))
    scores = summarise(results, ["Data", "Model"], dict.fromkeys(SCORES, ".3f"))
    bench.table("papers-loans-2", beside(scores, SCORES, PAPER_SCORES.values(), ".3f"))
    bench.figure("papers-loans", draw(results))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
