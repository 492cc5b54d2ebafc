"""CShift at its defaults against reweighed retraining on every row, on ACSIncome state pairs."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

import pandas as pd

from ..baselines import random_selection
from ..harness import Bench, Cell, mean_sd, summarise
from .protocol import HEADINGS, MEASURES, STATES, adapt, every, fit, load

PAIRS = ("MO → NJ", "MA → IN", "TN → NJ")  # the paper's three worst shifts


def compare(pair: str, seed: int, data: Path) -> list[dict[str, Any]]:
    shift = load(pair, seed, data)
    first = fit(shift.train, seed)
    common = (first, shift.batch, shift.test)
    chosen, defaults = adapt(*common)
    chance = random_selection(len(shift.batch), chosen.selected_.sum(), seed)
    methods = {
        "no update": {"share": 0, **shift.test.measure(first)},
        "all rows": adapt(*common, every(shift.batch))[1],
        "random": adapt(*common, chance)[1],
        "random, weighted up": adapt(*common, chance / chance.mean())[1],
        "defaults": defaults,
        "`forget=True`": adapt(*common, forget=True)[1],
        "forget, random": adapt(*common, chance, forget=True)[1],
        "forget, all rows": adapt(*common, every(shift.batch), forget=True)[1],
    }
    return [{"method": name, **row} for name, row in methods.items()]


def against_all_rows(results: pd.DataFrame) -> pd.DataFrame:
    """Each method's accuracy less that of retraining on every row, over the pairs."""
    wide = results.pivot(index="pair", columns="method", values="accuracy")
    rows = []
    for method, part in results.groupby("method", sort=False):
        lead = 100 * (wide[method] - wide["all rows"])
        rows.append(
            {
                "Method": method,
                "Most rows": f"{part['share'].max():.0%}",
                "Accuracy points": mean_sd(lead, ".2f"),
                "Worst pair": f"{lead.min():.2f}",
                "Pairs within 1 point, or better": f"{(lead >= -1).sum()} of {len(lead)}",
                "DP": mean_sd(part["dp"]),
            }
        )
    return pd.DataFrame(rows)


def main(bench: Bench) -> None:
    pairs = ["Synthetic"] if bench.quick else PAIRS
    cells = [Cell(compare, pair=pair, seed=seed) for pair in pairs for seed in bench.seeds(5)]
    table = summarise(bench.run("papers-target", cells), ["pair", "method"], MEASURES)
    table["share"] = table["share"].str.replace(" ± 0%", "")
    bench.table("papers-target", table.rename(columns=lambda c: HEADINGS.get(c, c.capitalize())))
    if not bench.quick:
        pairs = [" → ".join(pair) for pair in itertools.permutations(STATES, 2)]
    results = bench.run("papers-all-pairs", [Cell(compare, pair=pair, seed=5) for pair in pairs])
    bench.table("papers-all-pairs", against_all_rows(results))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
