"""A real shift between states, with every label at hand: how few rows need to be learned."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

from . import streams
from .harness import Bench, Cell, summarise
from .strategies import serve, strategy

WARM_UP = 10_000
BEFORE_OURS = ("frozen", "every row", "every row reweighed", "DriftRetrainingClassifier")


def compare(pair: str, model: str, seed: int, data: Path) -> list[dict[str, Any]]:
    sensitive = streams.sensitive_of(pair)
    rows = streams.one_hot(streams.shift(pair, data, seed), sensitive)

    def run(name: str, **settings: Any) -> dict[str, Any]:
        learner = strategy(name, streams.new_model(model), sensitive, WARM_UP, seed, **settings)
        return {"strategy": name, **serve(learner, rows, sensitive, WARM_UP).scores()}

    ours = run("C-SHIFT")
    random = run("random, same size, reweighed", budget=ours["learned"])
    return [*map(run, BEFORE_OURS), random, run("C-SHIFT as published"), ours]


def main(bench: Bench) -> None:
    pairs, models = ("Lending",) if bench.quick else streams.PAIRS, ("logistic", "tree")
    grid = itertools.product(models, pairs, bench.seeds(4))
    results = bench.run("shift", [Cell(compare, model=m, pair=p, seed=s) for m, p, s in grid])
    specs = {"accuracy": ".4f", "gap": ".3f", "odds": ".3f", "learned": ".0%", "seconds": ".2f"}
    for model in models:
        table = summarise(results[results.model == model], ["pair", "strategy"], specs)
        names = {"gap": "parity gap", "odds": "equalised odds", "learned": "rows learned"}
        bench.table(f"shift-{model}", table.rename(columns=names))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
