"""Each interface's CPU time beside a peer's, at default settings. Run it on a quiet machine."""

from __future__ import annotations

import dataclasses
from functools import partial
from pathlib import Path

import pandas as pd

from . import models
from . import workloads as work
from .harness import Bench, Cell, mean_sd
from .streams import GENERATED

Plan = dict[str, dict[str, partial[work.Times]]]
USUAL = "usual"
_ONE_SEED = (work.compiling,)  # the seed hardly matters to it, and it takes longest
_COLD = (work.many_categories, work.importing, work.compiling)  # each starts a new process


def plan(quick: bool, data: Path) -> Plan:
    """Each table's rows. A quick run has small generated inputs, and no outside rival."""

    def size(n: int) -> int:
        return min(n, max(n // 100, 4_000)) if quick else n

    home, away, state = (GENERATED,) * 3 if quick else ("MO", "NJ", "PA")
    pair = GENERATED if quick else f"{home} → {away}"
    rows = partial(work.row_loop, pair, size(20_000), data=data, model=models.PLAIN)
    watch = partial(work.watching, state, size(50_000), data=data)
    clusters, scaled = partial(work.clustering, data=data), partial(work.scaling, n=size(8_000))
    headline = {
        "Scoring a frame around LightGBM": partial(work.scoring, home, away, 5_000, data=data),
        "Frame loop, logistic": partial(work.frame_loop, state, size(20_000), data=data),
        "Detector on a frame": watch,
        "Row loop, logistic": rows,
        "Row loop, ARF": partial(rows, model=models.FOREST),
        "`audit` of a million rows": partial(work.auditing, state, size(1_000_000), data=data),
        "128 categorical features": partial(work.many_categories, size(20_000)),
    }
    tenfold = {USUAL: scaled, "10× groups": partial(scaled, groups=20)}
    clustering = {"500 × 10": partial(clusters, state, 500)}
    others = {
        "Active classifier": partial(rows, active=True),
        "Detector on rows": partial(work.updating, state, size(20_000), data=data),
        "Batch `adapt`": partial(work.adapting, home, away, 500 if quick else 2_500, data=data),
        "Parity gap": partial(work.measuring, odds=False),
        "Equalised odds": partial(work.measuring, odds=True),
        "Longest pause": partial(work.pausing, pair, size(20_000), data=data),
    }
    tables = {"headline": headline, "tenfold": tenfold, "clustering": clustering, "others": others}
    if quick:
        return tables
    tenfold |= {
        "10× rows": partial(scaled, n=80_000),
        "10× features": partial(scaled, features=100),
        "10× chunk size": partial(scaled, chunks=10),
    }
    clustering |= {
        "5,000 × 10": partial(clusters, state, 5_000),
        "10,000 × 10": partial(clusters, state, 10_000),
        "5,000 × 100": partial(clusters, "Adult", 5_000, width=100),
    }
    tables["others"] = {
        "Row loop, encoded": partial(rows, model=models.ENCODED),
        "Row loop, tree": partial(rows, model=models.TREE),
        "Row loop, `max_gap`": partial(rows, max_gap=0.02),
        **others,
        "Import": partial(work.importing),
        "First run": partial(work.compiling),
    }
    rivals = {"NannyML": "nannyml", "Evidently": "evidently"}
    return tables | {"monitors": {name: partial(watch, rival=r) for name, r in rivals.items()}}


def measure(table: str, what: str, seed: int, quick: bool, data: Path) -> work.Times:
    return plan(quick, data)[table][what](seed=seed)


def _duration(seconds: pd.Series, spread: bool = False) -> str:
    mean = seconds.mean()
    if pd.isna(mean):
        return ""
    unit, factor = ("s", 1) if mean >= 1 else ("ms", 1e3) if mean >= 1e-3 else ("µs", 1e6)
    spec = ".2f" if mean * factor < 10 else ".1f" if mean * factor < 100 else ".0f"
    return f"{mean_sd(factor * seconds, spec) if spread else format(factor * mean, spec)} {unit}"


def _beside_the_peer(what: str, runs: pd.DataFrame) -> dict[str, str]:
    if runs.peer.isna().all():
        memory = f"{mean_sd(runs.megabytes, '.0f')} MB, of which it adds {runs.added.mean():.0f}"
        return {"work": what, "ours": f"{_duration(runs.ours, spread=True)}, {memory}"}
    ratio = runs.ours / runs.peer
    return {
        "work": what,
        "ours": _duration(runs.ours),
        "peer": _duration(runs.peer),
        "ours ÷ peer": mean_sd(ratio, ".2f" if ratio.mean() >= 0.1 else ".3f"),
    }


def _tenfold(results: pd.DataFrame) -> pd.DataFrame:
    times = results.set_index(["what", "seed"])[["detector", "row loop"]]
    table = times.groupby("what", sort=False).agg(_duration)
    growth = (times / times.loc[USUAL]).groupby("what", sort=False).agg(mean_sd, ".1f")
    table.update((table + " (" + growth + "×)").drop(USUAL))
    return table.reset_index(names="input")


def main(bench: Bench) -> None:
    if not bench.render:  # load the compiled code before anything is timed
        for cases in plan(True, bench.data).values():
            for case in cases.values():
                if case.func not in _COLD:
                    case(seed=0)
    cells = [
        Cell(measure, table=table, what=what, seed=seed, quick=bench.quick)
        for table, cases in plan(bench.quick, bench.data).items()
        for what, case in cases.items()
        for seed in bench.seeds(1 if case.func in _ONE_SEED else 3)
    ]
    results = dataclasses.replace(bench, jobs=1).run("speed", cells)
    headings = {"clustering": "rows × features", "monitors": "rival"}
    for table, runs in results.groupby("table", sort=False):
        if table == "tenfold":
            bench.table("speed-tenfold", _tenfold(runs))
            continue
        lines = pd.DataFrame(_beside_the_peer(*own) for own in runs.groupby("what", sort=False))
        bench.table(f"speed-{table}", lines.rename(columns={"work": headings.get(table, "work")}))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
