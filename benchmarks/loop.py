"""The loop around a frozen model: its alarms, what it wins back, and what each part adds."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from river import drift, linear_model

from river_cshift import CShiftClassifier, CShiftDetector, Repair

from . import drifts, frozen, rivals
from . import scenarios as sc
from .ablations import SWITCHES
from .frozen import GROUP, SERVED, WARM_UP, Log
from .harness import Bench, Cell, caught, mean_sd
from .scenarios import Scenario
from .serving import serve

FEW, ALL = "C-SHIFT, 5% of labels", "C-SHIFT, every label"
ADWIN_FEW, ADWIN_ALL = "ADWIN, a random 5%", "ADWIN, every label"
SLICES, PLATT = "sliceline, every label", "Platt, a random 5%"
SEEDS = {  # the two kinds of cluster make 24 runs together
    **dict.fromkeys((sc.BOX, sc.TURN_BAD, sc.STEADY, sc.MISCALIBRATED), 48),
    **dict.fromkeys((sc.OLD, sc.NEW), 12),
    **dict.fromkeys((sc.GRADUAL, sc.TWO, sc.HARMLESS, sc.STATE_SHIFT), 8),
}
SLICED = sc.BOX, sc.TURN_BAD, sc.STEADY, sc.GRADUAL, sc.TWO, sc.HARMLESS, sc.STATE_SHIFT
DETECTED = sc.MISFIT, sc.WATCHED  # ablations of the detector, which has every label
SLICED_SEEDS, ABLATION_SEEDS, ABLATION_ROWS = 6, 6, 10_000


def first_alarm(alarms: Iterable[int], case: Scenario) -> dict[str, Any]:
    """The delay of the first alarm after the change, and whether a false one came before it."""
    early = False
    for row in alarms:
        if row > case.start:
            return {"delay": row - case.start, "early": early}
        early |= row > WARM_UP
    return {"delay": None, "early": early}


def gains(decision: np.ndarray, case: Scenario) -> dict[str, float]:
    """The accuracy of the decisions since the change, its lead on the model, and the best lead."""
    y, bare = case.log.y[case.start :], case.log.decision[case.start :]
    accuracy, before = np.mean(decision[-len(y) :] == y), np.mean(bare == y)
    best = np.nan if case.informed is None else np.mean(case.informed[case.start :] == y)
    return {"accuracy": accuracy, "gain": accuracy - before, "lost": best - before}


def with_few_labels(case: Scenario, seed: int) -> dict[str, Any]:
    model, events = frozen.active(case.log, seed), []
    model.subscribe(events.append)
    served = serve(model, case.log.rows, GROUP, WARM_UP)
    alarms = [event.row for event in events if event.kind == "alarm"]
    misreported = abs(model.report.accuracy.after.value - np.mean(served.y == served.decision))
    own = {"misreported": misreported, "clusters": len(model.clusters)}
    return first_alarm(alarms, case) | gains(served.decision, case) | own


def detector_alarms(log: Log, seed: int) -> Iterator[int]:
    """The alarms of a detector at its defaults, whose reference ends where the others' does."""
    detector, events = CShiftDetector(GROUP, seed=seed), []
    detector.subscribe(events.append)
    for first in range(WARM_UP // 2, len(log), 1_000):
        rows = slice(first, first + 1_000)
        detector.update_many(log.X[rows], log.y[rows], log.decision[rows], score=log.p[rows])
        yield from (WARM_UP // 2 + event.row for event in events if event.kind == "alarm")
        events.clear()


def compare(scenario: str, seed: int, generated: bool, n: int, data: Path) -> list[dict[str, Any]]:
    case = sc.make(scenario, seed, data, generated, n)
    log, wrong = case.log, case.log.y != case.log.decision
    audited = np.flatnonzero(rivals.audited(len(log), seed)).tolist()
    alarms = {
        ADWIN_FEW: rivals.river_alarms(drift.ADWIN(), wrong, audited),
        ALL: detector_alarms(log, seed),
        ADWIN_ALL: rivals.river_alarms(drift.ADWIN(), wrong, range(len(log))),
    }
    if scenario in SLICED and seed < SLICED_SEEDS:
        alarms[SLICES] = rivals.slice_alarms(log)
    return [
        {"method": FEW, **with_few_labels(case, seed)},
        {"method": PLATT, **gains(rivals.platt(log, seed) > 0.5, case)},
        *({"method": name, **first_alarm(rows, case)} for name, rows in alarms.items()),
    ]


def ablate(
    scenario: str, without: str, seed: int, generated: bool, n: int, data: Path
) -> dict[str, Any]:
    with SWITCHES[without].off() if without in SWITCHES else contextlib.nullcontext():
        if scenario in (drifts.TURNS, drifts.CORRUPT, drifts.SPOILT):
            kind = drifts.Spoilt if scenario == drifts.SPOILT else linear_model.LogisticRegression
            model = CShiftClassifier(kind(), GROUP, repair=Repair(reweigh=False), seed=seed)
            served = serve(model, drifts.generate(scenario, seed, n), GROUP, WARM_UP)
            return {"accuracy": served.scores()["accuracy"]}
        case = sc.make(scenario, seed, data, generated, n)
        if scenario in DETECTED:
            return first_alarm(detector_alarms(case.log, seed), case)
        return with_few_labels(case, seed)


def won_back(runs: pd.DataFrame) -> str:
    """The share of all the runs' lost accuracy, and the quartiles of single runs."""
    if runs.lost.isna().all():
        return ""
    low, high = (runs.gain / runs.lost).quantile([0.25, 0.75])
    return f"{runs.gain.sum() / runs.lost.sum():.0%} ({low:.0%} to {high:.0%})"


def false_alarms(runs: pd.DataFrame) -> str:
    return f"{(runs.delay.notna() | runs.early.eq(True)).sum()} of {len(runs)}"


MEASURES = {
    "won back": won_back,
    "delay": lambda runs: caught(runs.delay),
    "false alarms": false_alarms,
    "accuracy": lambda runs: mean_sd(runs.accuracy, ".4f"),
    "clusters": lambda runs: mean_sd(runs.clusters, ".0f"),
    "error of the report": lambda runs: mean_sd(runs.misreported),
}


def _wide(results: pd.DataFrame, summary: Any) -> pd.DataFrame:
    groups = results.groupby(["scenario", "method"], sort=False)
    table = groups.apply(summary, include_groups=False).unstack(sort=False)
    table.insert(0, "runs", results.groupby("scenario").seed.nunique())
    return table.reset_index()


def comparison(bench: Bench) -> None:
    seeds = dict.fromkeys((sc.BOX, sc.STEADY), 1) if bench.quick else SEEDS
    size = {"generated": bench.quick, "n": 3_000 if bench.quick else SERVED}
    cells = [
        Cell(compare, scenario=scenario, seed=seed, **size)
        for scenario, count in seeds.items()
        for seed in bench.seeds(count)
    ]
    results = bench.run("loop", cells)
    quiet, alarms = results.scenario.isin(sc.QUIET), results.method != PLATT
    bench.table("loop-false-alarms", _wide(results[quiet & alarms], false_alarms))
    bench.table("loop-delays", _wide(results[~quiet & alarms], MEASURES["delay"]))
    early = results[~quiet & alarms].groupby("method", sort=False).early
    counts = early.agg(lambda own: f"{own.eq(True).sum()} of {len(own)}")
    bench.table("loop-early", counts.reset_index(name="runs that alarm before the change"))
    repairs = results[results.method.isin((FEW, PLATT))]
    groups = repairs.groupby(["scenario", "method"], sort=False)
    table = {
        "runs": groups.size(),
        "points lost": groups.lost.agg(lambda lost: mean_sd(100 * lost, ".2f")),
        "points gained": groups.gain.agg(lambda gain: mean_sd(100 * gain, ".2f")),
        "won back": groups.apply(won_back, include_groups=False),
    }
    bench.table("loop-repair", pd.DataFrame(table).reset_index())


def ablation(bench: Bench) -> None:
    parts = ["local corrections", "the guard"] if bench.quick else list(SWITCHES)
    whole = dict.fromkeys((SWITCHES[part].scenario, "nothing") for part in parts)
    size = {"generated": bench.quick, "n": 3_000 if bench.quick else ABLATION_ROWS}
    cells = [
        Cell(ablate, scenario=scenario, without=part, seed=seed, **size)
        for scenario, part in (*whole, *((SWITCHES[part].scenario, part) for part in parts))
        # A false alarm is a rare event, and a detector's run is cheap.
        for seed in bench.seeds(ABLATION_SEEDS * (4 if scenario in DETECTED else 1))
    ]
    runs, table = bench.run("loop-ablation", cells).groupby(["scenario", "without"]), []
    for part in parts:
        scenario, measure = SWITCHES[part].scenario, SWITCHES[part].measure
        figures = (MEASURES[measure](runs.get_group((scenario, p))) for p in ("nothing", part))
        table.append((part, scenario, measure, *figures))
    columns = ["part", "scenario", "measure", "with it", "without it"]
    bench.table("loop-ablation", pd.DataFrame(table, columns=columns))


def main(bench: Bench) -> None:
    comparison(bench)
    ablation(bench)


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
