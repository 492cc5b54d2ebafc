"""C-SHIFT's Tables 2 to 7: four data sets, two models, three adjustments and two updates."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import Any

import pandas as pd

from ..baselines import DDLA, random_selection
from ..harness import Bench, Cell, summarise
from ..meter import cpu_time
from .protocol import HEADINGS, MEASURES, adapt, every, fit, load

PAPER = pd.read_csv(Path(__file__).with_name("published.csv"))
KEYS = ["dataset", "update", "model", "adjustment", "method"]
TABLES = {
    "2": ("ACSIncome", "retrain"),
    "3": ("COMPAS", "retrain"),
    "4-acs": ("ACSIncome", "fine_tune"),
    "4-compas": ("COMPAS", "fine_tune"),
    "4-synthetic": ("Synthetic", "fine_tune"),
    "5": ("Synthetic", "retrain"),
    "6": ("NYPD", "retrain"),
    "7": ("NYPD", "fine_tune"),
}


def unadjusted(dataset: str, model: str, seed: int, data: Path) -> list[dict[str, Any]]:
    shift = load(dataset, seed, data)
    first = fit(shift.train, seed, model, adjustment=None)
    with cpu_time() as choosing:
        wrong = first.predict(shift.held_out.X) != shift.held_out.y
        ddla = DDLA(seed).fit(shift.held_out.X, wrong)
        weak = ddla.select(shift.batch.X, _paper_share(dataset, model, "none", "DDLA"))
    masks = {
        "random": random_selection(len(weak), weak.sum(), seed),
        "all rows": every(shift.batch),
        "DDLA": weak,
    }
    rows: list[dict[str, Any]] = [
        {"adjustment": "none", "update": "retrain", "method": method}
        | adapt(first, shift.batch, shift.test, mask)[1]
        for method, mask in masks.items()
    ]
    rows[-1]["seconds"] += choosing()
    rows[-1]["gate"] = int(ddla.is_harmful(shift.batch.X))
    return rows


def adjusted(
    dataset: str, model: str, adjustment: str, seed: int, data: Path
) -> list[dict[str, Any]]:
    shift = load(dataset, seed, data)
    first = fit(shift.train, seed, model, adjustment=adjustment)
    # The paper gives no τ for its tables. A budget sets it to select as many rows as they report.
    budget = _paper_share(dataset, model, adjustment, "C-SHIFT")
    rows = []
    for update in ("retrain", "fine_tune"):
        common = (first, shift.batch, shift.test)
        chosen, cshift = adapt(
            *common, update=update, published=True, budget=budget, harm_threshold=0
        )
        chance = random_selection(len(shift.batch), chosen.selected_.sum(), seed)
        methods = {
            "random": adapt(*common, chance, update=update, published=True)[1],
            "all rows": adapt(*common, every(shift.batch), update=update, published=True)[1],
            "C-SHIFT": cshift,
        }
        if adjustment == "reweighing":
            methods["CShift's defaults"] = adapt(*common, update=update)[1]
        rows += [{"update": update, "method": name, **row} for name, row in methods.items()]
    return rows


def _paper_share(dataset: str, model: str, adjustment: str, method: str) -> float:
    return float(PAPER.set_index(KEYS)["share"][dataset, "retrain", model, adjustment, method])


def side_by_side(results: pd.DataFrame) -> pd.DataFrame:
    """Each cell as our mean ± sd, and the paper's mean in brackets."""
    table = summarise(results, KEYS, MEASURES)
    paper = table[KEYS].merge(PAPER, how="left")
    for name, spec in MEASURES.items():
        quoted = ["" if pd.isna(value) else f" ({value:{spec}})" for value in paper[name]]
        table[name] = (table[name] + quoted).str.replace(r"\b0(\.\d{3})", r"\1", regex=True)
    table["share"] = table["share"].str.replace(" ± 0%", "")
    return table.drop(columns=KEYS[:2]).rename(columns=lambda c: HEADINGS.get(c, c.capitalize()))


def claims(results: pd.DataFrame) -> pd.DataFrame:
    """The paper's claims, averaged over the two models and three adjustments."""
    ours = results.groupby(KEYS)[list(MEASURES)].mean()
    paper = PAPER.set_index(KEYS)[list(MEASURES)]
    rows = []
    for key in results.groupby(KEYS[:2], sort=False).groups:
        near = (ours.loc[key] - paper.sort_index().loc[key])["accuracy"].dropna().abs() <= 0.01
        row = {"Data": key[0], "Update": key[1].replace("_", "-")}
        row["Accuracies within .01 of the paper's"] = f"{near.sum()} of {len(near)}"
        for measure, rival in (("accuracy", "all rows"), ("accuracy", "random"), ("dp", "random")):
            leads = []
            for source in (ours, paper.sort_index()):
                wide = source.loc[key][measure].unstack("method")
                leads.append((wide["C-SHIFT"] - wide[rival]).mean())
            row[f"{HEADINGS[measure]}: C-SHIFT less {rival}"] = "{:+.3f} ({:+.3f})".format(*leads)
        rows.append(row)
    return pd.DataFrame(rows)


def main(bench: Bench) -> None:
    names = ["Synthetic"] if bench.quick else ["ACSIncome", "COMPAS", "Synthetic", "NYPD"]
    adjustments = ["reweighing", "reductions"]
    if not bench.quick or importlib.util.find_spec("torch"):
        adjustments.append("adversarial")
    cells = []
    for dataset in names:
        for model in ["LR"] if bench.quick else ["LR", "MLP"]:
            common = {"dataset": dataset, "model": model}
            cells += [Cell(unadjusted, **common, seed=seed) for seed in bench.seeds(5)]
            for adjustment in adjustments:
                seeds = bench.seeds(3 if (model, adjustment) == ("MLP", "reductions") else 5)
                cells += [Cell(adjusted, **common, adjustment=adjustment, seed=s) for s in seeds]
    results = bench.run("papers-tables", cells)
    for number, (dataset, update) in TABLES.items():
        if dataset in names:
            part = results[(results["dataset"] == dataset) & (results["update"] == update)]
            bench.table(f"papers-table-{number}", side_by_side(part))
    gates = results.dropna(subset="gate").groupby("dataset", sort=False)["gate"]
    fired = gates.agg(lambda gate: f"{gate.sum():.0f} of {len(gate)}").reset_index()
    bench.table("papers-gate", fired.set_axis(["Data", "Runs in which DDLA's gate opens"], axis=1))
    bench.table("papers-claims", claims(results))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
