"""How often and how soon detectors alarm on a frozen model's decisions."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from river import drift
from sklearn.preprocessing import scale

from river_cshift import CShiftDetector, datasets

from . import models, rivals, streams
from .baselines import DDLA
from .harness import Bench, Cell, caught, median_delay
from .scenarios import harmless_order

TRAIN, REFERENCE, SERVED, BATCH = 5_000, streams.DEFAULT_WARM_UP, 20_000, 1_000
OURS, UNSCORED, SEEDS = "C-SHIFT", "C-SHIFT, no scores", 24
REAL = ("Bank", "NYPD", *streams.PAIRS)
RIVER = {
    "ADWIN": drift.ADWIN,
    "DDM": drift.binary.DDM,
    "HDDM-A": drift.binary.HDDMA,
    "HDDM-W": drift.binary.HDDMW,
    "PageHinkley": drift.PageHinkley,
}
QUIET = ("steady, by sex", "steady, by sex × race", "harmless covariate shift")
HARMFUL = ("labels flip in a box", "labels flip in a ball", "decisions follow the group")
# Each rival's own dial, from cautious to eager.
DIALS = {"ADWIN": ("delta", (1e-5, 0.1, 0.9)), "PageHinkley": ("threshold", (200, 100, 25))}


@dataclass
class Log:
    """A frozen model's decisions. From row `change` on, something happens to the rows `inside`."""

    X: pd.DataFrame
    numeric: np.ndarray
    y: np.ndarray
    decision: np.ndarray
    score: np.ndarray | None
    sensitive: Any
    change: int = REFERENCE
    inside: np.ndarray | None = None
    labelled: bool = True


def _hidden(name: str) -> tuple[str, str]:
    return streams.sensitive_of(name), streams.RACE.get(name, "RAC1P")


def decide(rows: streams.Rows, name: str) -> Log:
    """Teach the encoded model the first rows, without sex and race, and log it on the others."""
    model, hidden = models.new(models.ENCODED), _hidden(name)
    blind = [({k: v for k, v in x.items() if k not in hidden}, y) for x, y in rows]
    for x, y in blind[:TRAIN]:
        model.learn_one(x, y)
    score = np.array([model.predict_proba_one(x)[True] for x, _ in blind[TRAIN:]])
    X, y = pd.DataFrame([x for x, _ in rows[TRAIN:]]), np.array([y for _, y in rows[TRAIN:]])
    dummies = pd.get_dummies(X.drop(columns=list(hidden), errors="ignore"))
    return Log(X, scale(np.nan_to_num(dummies.to_numpy(float))), y, score > 0.5, score, hidden[0])


def plant(scenario: str, steady: Log, rows: streams.Rows, name: str, seed: int) -> Log:
    rng = np.random.default_rng(seed)
    log, hidden = replace(steady), _hidden(name)
    group = (log.X[hidden[0]] == log.X[hidden[0]].iloc[0]).to_numpy()
    if scenario == "steady, by sex × race":
        log.sensitive = hidden
    elif scenario == "harmless covariate shift":
        order = harmless_order(log.numeric, log.y, log.decision, group, REFERENCE, rng)
        arrays = log.numeric, log.y, log.decision, log.score
        log = Log(log.X.iloc[order], *(array[order] for array in arrays), log.sensitive)
    elif scenario in HARMFUL:
        unfair = scenario == "decisions follow the group"
        draw = datasets.random_ball if "ball" in scenario or (unfair and seed // 4 % 2) else None
        share = (0.11, 0.13) if unfair else (0.04, 0.06)
        region = (draw or datasets.random_box)(rows[:TRAIN], share, exclude=hidden, seed=seed)
        log.inside = np.array([region.contains(x) for x, _ in rows[TRAIN:]])
        log.change = REFERENCE + int(rng.integers(1_000, 3_000))
        hit = log.inside & (np.arange(len(log.y)) >= log.change)
        if unfair:
            right = log.y == log.decision
            log.decision = np.where(hit & (rng.random(len(hit)) < 0.6), group, log.decision)
            log.y, log.labelled = log.decision == right, False
            log.score = None  # the decisions no longer follow it
        else:
            log.y = log.y ^ hit
    return log


def watch(log: Log, detector: CShiftDetector) -> tuple[list[int], float]:
    """The rows at which it alarms, and the overlap of the first alarm after the change."""
    overlap = np.nan
    alarms: list[int] = []
    for start in range(0, len(log.y), BATCH):
        rows = slice(start, start + BATCH)
        y = log.y[rows] if log.labelled else None
        score = None if log.score is None else log.score[rows]
        detector.update_many(log.X[rows], y, log.decision[rows], score=score)
        if not detector.drift_detected:
            continue
        new = [alarm for alarm in detector.report.alarms if alarm.row > start]
        alarms += [alarm.row for alarm in new]
        first = next((alarm for alarm in new if alarm.row > log.change), None)
        if first and log.inside is not None and not detector.published:
            sample = log.X[:4_000].to_dict("records")
            named = np.array([any(r.contains(x) for r in first.harmful) for x in sample])
            overlap = (named & log.inside[:4_000]).sum() / (named | log.inside[:4_000]).sum()
        if first:
            break
    return alarms, overlap


def river_alarms(log: Log, detector: Any) -> Iterator[int]:
    alarms = rivals.river_alarms(detector, log.y != log.decision, range(len(log.y)))
    return (row for row in alarms if row > REFERENCE)


def ddla_alarms(log: Log, ddla: DDLA) -> Iterator[int]:
    ends = range(REFERENCE + BATCH, len(log.y) + 1, BATCH)
    return (end for end in ends if ddla.is_harmful(log.numeric[end - BATCH : end]))


def one_seed(source: str, seed: int, quick: bool, data: Path) -> list[dict[str, Any]]:
    """The scenarios share their rows, their model and DDLA's tree."""
    states = streams.HELD_OUT_STATES
    name = states[seed % len(states)] if source == "ACS" else source
    rows = streams.shuffled(name, data, seed, TRAIN + REFERENCE + SERVED)
    log = decide(rows, name)
    ddla = DDLA(seed).fit(log.numeric[:REFERENCE], (log.y != log.decision)[:REFERENCE])
    return [
        result
        for scenario in ((QUIET[0], HARMFUL[0]) if quick else QUIET + HARMFUL)
        for result in compare(scenario, plant(scenario, log, rows, name, seed), ddla, seed)
    ]


def compare(scenario: str, log: Log, ddla: DDLA, seed: int) -> list[dict[str, Any]]:
    def ours(log: Log, **settings: Any) -> tuple[Any, float]:
        return watch(log, CShiftDetector(log.sensitive, seed=seed, **settings))

    unscored, runs = replace(log, score=None), {(OURS, ""): ours(log)}
    runs[UNSCORED, ""] = runs[OURS, ""] if log.score is None else ours(unscored)
    runs["published", ""] = ours(unscored, published=True, chunk_size=BATCH)
    runs |= {(name, ""): (river_alarms(log, new()), np.nan) for name, new in RIVER.items()}
    runs["DDLA", ""] = ddla_alarms(log, ddla), np.nan
    if scenario in (QUIET[0], HARMFUL[0]):
        for name, (argument, dials) in DIALS.items():
            for dial in dials:
                runs[name, str(dial)] = river_alarms(log, RIVER[name](**{argument: dial})), np.nan
    return [
        {
            "scenario": scenario,
            "detector": name,
            "dial": dial,
            "delay": next((row - log.change for row in alarms if row > log.change), None),
            "overlap": overlap,
        }
        for (name, dial), (alarms, overlap) in runs.items()
    ]


def real_shift(stream: str, data: Path) -> list[dict[str, Any]]:
    """Every alarm of C-SHIFT and ADWIN. One that raises none has a single line with no row."""
    log = decide(streams.named(stream, 0, data).rows, stream)
    detector, events = CShiftDetector(log.sensitive), []
    detector.subscribe(events.append)
    detector.update_many(log.X, log.y, log.decision, score=log.score)
    ours = [
        {
            "row": event.row + TRAIN,
            "finding": event.message,
            "kinds of shift": ", ".join(s["kind"] for s in event.evidence["shifts"]),
        }
        for event in events
        if event.kind == "alarm"
    ]
    adwin = [{"row": row + TRAIN} for row in river_alarms(log, drift.ADWIN())]
    return [
        {"detector": name, "row": None, "finding": None, "kinds of shift": None, **alarm}
        for name, alarms in {OURS: ours, "ADWIN": adwin}.items()
        for alarm in alarms or [{}]
    ]


def real_shifts(bench: Bench) -> None:
    names = [streams.GENERATED] if bench.quick else REAL
    found = bench.run("real-shifts", [Cell(real_shift, stream=name) for name in names])
    rows = found.row.map("{:,.0f}".format, na_action="ignore").astype(object)
    found = found.assign(stream=found.stream.map(streams.title), row=rows)
    by_row = found.groupby(["stream", "detector"], sort=False).row
    alarms = by_row.agg(lambda own: "; ".join(own.dropna()) or "none")
    bench.table("real-shifts-alarms", alarms.unstack(sort=False).reset_index())
    bench.table("real-shifts", found.dropna(subset="finding").drop(columns="detector"))


def _wide(results: pd.DataFrame, scenarios: tuple[str, ...], summary: Any) -> pd.DataFrame:
    rows = results[results.scenario.isin(scenarios) & results.dial.isna()]
    cells = rows.groupby(["scenario", "source", "detector"], sort=False).delay.agg(summary)
    return cells.unstack(sort=False).reset_index()


def trade_off(results: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 3.8))
    sources = results.groupby("source", sort=False)
    for ax, (source, runs) in zip(figure.subplots(1, 2, sharey=True), sources, strict=False):
        for name, own in runs.groupby("detector", sort=False):
            points = sorted(
                (
                    100 * dial[dial.scenario == QUIET[0]].delay.notna().mean(),
                    -min(median_delay(dial[dial.scenario == HARMFUL[0]].delay), SERVED),
                )
                for _, dial in own.groupby("dial", dropna=False)
            )
            ax.plot([x for x, _ in points], [-y for _, y in points], "o-", label=name, alpha=0.8)
        ax.set(title=source, xlabel="steady runs with a false alarm (%)", yscale="log")
    figure.axes[0].set_ylabel(f"median delay in rows ({SERVED:,} is never)")
    figure.axes[len(sources) - 1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def main(bench: Bench) -> None:
    sources = (streams.GENERATED,) if bench.quick else ("ACS", "Adult")
    grid = itertools.product(sources, bench.seeds(SEEDS))
    cells = [Cell(one_seed, source=s, seed=k, quick=bench.quick) for s, k in grid]
    results = bench.run("detection", cells)
    bench.table("false-alarms", _wide(results, QUIET, lambda delay: f"{delay.notna().mean():.0%}"))
    bench.table("delays", _wide(results, HARMFUL, caught))
    located = results[(results.detector == OURS) & results.dial.isna()].dropna(subset="overlap")
    overlap = located.groupby(["scenario", "source"], sort=False).overlap.quantile(
        [0.5, 0.25, 0.75]
    )
    names = {0.5: "median overlap", 0.25: "lower quartile", 0.75: "upper quartile"}
    bench.table("overlap", overlap.unstack().rename(columns=names).round(2).reset_index())
    bench.figure("delay", trade_off(results))
    real_shifts(bench)


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
