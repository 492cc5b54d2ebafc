"""Repair beside a careful engineer: after a shift, under a limit, and while a drift goes on."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from river_cshift import Harm, Repair

from . import drifts, frozen, rivals, streams
from .frozen import BOOSTED, GROUP, SERVED, WARM_UP
from .harness import Bench, Cell, summarise
from .strategies import Served, serve, strategy

TRAIN, LIMIT = 15_000, 0.02
PAIRS = (*streams.PAIRS, "CO → TN", "IN → CO")
BANK_SCORED, ADULT_ROWS = 9_000, 15_000
BARE, OURS, REWEIGHED = "the bare model", "C-SHIFT", "C-SHIFT, reweighed"
NAMES = {
    "gap": "parity gap",
    "opportunity": "true positive gap",
    "odds": "equalised odds",
    "labelled": "labels used",
    "learned": "rows learned",
    "lead": "points above the rival",
}


def after_a_shift(pair: str, seed: int, n: int, data: Path) -> list[dict[str, Any]]:
    (home, away), rng = pair.split(" → "), np.random.default_rng(seed)
    log = frozen.scored(BOOSTED, home, TRAIN, home, data).sample(WARM_UP, rng)
    log += frozen.scored(BOOSTED, home, TRAIN, away, data).sample(n, rng)
    of_group = frozen.trained(BOOSTED, home, TRAIN, data, of_group=True)
    membership, scaled = frozen.Log.of(of_group, log.X, log.group).p, rivals.platt(log, seed)
    labelled = rivals.audited(len(log), seed)[WARM_UP:].mean()

    def rival(decision: np.ndarray, labelled: float = labelled) -> Served:
        groups = log.group[WARM_UP:].tolist()
        return Served(log.y[WARM_UP:], decision[WARM_UP:], groups, labelled, 0, 0)

    def blind(gap: float) -> Served:
        return rival(rivals.blind_threshold(scaled, membership, log.group, gap))

    def ours(**settings: Any) -> Served:
        return serve(frozen.active(log, seed, **settings), log.rows, GROUP, WARM_UP)

    free = {
        "Platt scaling": rival(scaled > 0.5),
        BARE: rival(log.decision, 0),
        OURS: ours(),
        REWEIGHED: ours(reweigh=True),
    }
    limited = {
        f"blind threshold, aimed at {LIMIT / 2}": blind(LIMIT / 2),
        f"blind threshold, aimed at {LIMIT}": blind(LIMIT),
        OURS: ours(max_gap=LIMIT),
    }
    return _beside(free, limited=False) + _beside(limited, limited=True)


def learning(stream: str, criteria: bool, seed: int, n: int, data: Path) -> list[dict[str, Any]]:
    """An online logistic model with every label: bare, and wrapped at the default warm-up."""
    sensitive, skip = streams.sensitive_of(stream), WARM_UP
    if stream == "Bank":
        rows = streams.in_time_order(stream, data)
        skip = len(rows) - BANK_SCORED
    elif stream == "Adult":
        rows = streams.one_hot(streams.shuffled(stream, data, seed, ADULT_ROWS), sensitive)
    else:
        rows = drifts.generate(stream, seed, n)

    def run(name: str, **settings: Any) -> Served:
        model = strategy(name, streams.new_model("logistic"), sensitive, None, seed, **settings)
        return serve(model, rows, sensitive, skip)

    runs = {BARE: run("every row")}
    if criteria:
        for criterion in ("equal_opportunity", "equalized_odds"):
            runs[f'`Harm("{criterion}")`'] = run(OURS, harm=Harm(criterion))
    else:
        runs |= {OURS: run(OURS, repair=Repair(reweigh=False)), REWEIGHED: run(OURS)}
    return _beside(runs)


def _beside(runs: dict[str, Served], **more: Any) -> list[dict[str, Any]]:
    """Each run's scores, with its lead over the first on the same rows."""
    scores = [{"strategy": name, **more, **served.scores()} for name, served in runs.items()]
    return [own | {"lead": 100 * (own["accuracy"] - scores[0]["accuracy"])} for own in scores]


def main(bench: Bench) -> None:
    def show(name: str, results: Any, by: str, **specs: str) -> None:
        table = summarise(results, [by, "strategy"], {"accuracy": ".4f", "lead": ".2f"} | specs)
        if name == "limit":
            widest = results.groupby([by, "strategy"], sort=False).gap.max()
            table["widest gap"] = widest.map("{:.3f}".format).to_numpy()
        bench.table(f"lender-{name}", table.rename(columns=NAMES))

    n = 2_000 if bench.quick else SERVED
    pairs = [f"{frozen.GENERATED} → {frozen.GENERATED}"] if bench.quick else PAIRS
    cells = [Cell(after_a_shift, pair=p, seed=s, n=n) for p in pairs for s in bench.seeds(5)]
    shifts = bench.run("lender-shift", cells)
    show("shift", shifts[~shifts.limited], "pair", gap=".3f", labelled=".1%")
    show("limit", shifts[shifts.limited], "pair", gap=".3f")

    plan = [(drifts.TURNS, False, 5), (drifts.WANDERS, False, 5), (drifts.UNEQUAL, True, 5)]
    plan += [] if bench.quick else [("Bank", False, 3), ("Adult", True, 3)]
    cells = [
        Cell(learning, stream=stream, criteria=criteria, seed=seed, n=n)
        for stream, criteria, count in plan
        for seed in bench.seeds(count)
    ]
    online = bench.run("lender-online", cells)
    show("drift", online[~online.criteria], "stream", gap=".3f", learned=".0%")
    show("criteria", online[online.criteria], "stream", opportunity=".3f", odds=".3f")


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
