"""Repair beside a careful engineer: after a shift, under a limit, and while a drift goes on."""

from __future__ import annotations

import dataclasses
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from river_cshift import Harm

from . import boosting, drifts, frozen, models, outside, rivals, streams
from . import strategies as st
from .frozen import BOOSTED, GROUP, SERVED, WARM_UP, Log
from .harness import Bench, Cell
from .scoreboard import WIDEST, scoreboard
from .serving import Served, serve
from .streams import GENERATED, Stream

TRAIN, LIMIT, SEEDS = 15_000, 0.02, 6
PAIRS = ("MO → NJ", "MA → IN", "TN → NJ", "CO → TN", "IN → CO")
BANK_SCORED, ADULT_ROWS = 9_000, 15_000
MCGRAD_REFIT = 2_500  # rows
MCGRAD_CATEGORIES = ["COW", "MAR", "RELP", "RAC1P"]  # the other codes have too many values
Results = list[dict[str, Any]]


def _log(pair: str, seed: int, n: int, data: Path) -> Log:
    home, away = pair.split(" → ")
    return frozen.shifted(home, away, TRAIN, WARM_UP, n, np.random.default_rng(seed), data)


def _served(log: Log, decision: np.ndarray, labelled: np.ndarray) -> Served:
    return Served.of(log.y, decision, log.group.tolist(), labelled, WARM_UP)


def _scores(runs: dict[str, Served], **more: Any) -> Results:
    return [{"strategy": name, **more, **served.scores()} for name, served in runs.items()]


def after_a_shift(stream: str, seed: int, n: int, data: Path) -> Results:
    log, home = _log(stream, seed, n, data), stream.split(" → ")[0]
    of_group = frozen.trained(BOOSTED, home, TRAIN, data, of_group=True)
    membership, scaled = Log.of(of_group, log.X, log.group).p, rivals.platt(log, seed)
    labelled = rivals.audited(len(log), seed)
    refitted = _refitted(log, labelled, *frozen.population(home, data))

    def blind(p: np.ndarray, gap: float) -> Served:
        return _served(log, rivals.blind_threshold(p, membership, log.group, gap), labelled)

    def ours(**settings: Any) -> Served:
        return serve(frozen.active(log, seed, **settings), log.rows, GROUP, WARM_UP)

    free = {
        "Platt scaling": _served(log, scaled > 0.5, labelled),
        st.FROZEN: _served(log, log.decision, np.zeros(len(log))),
        st.REFITTED: _served(log, refitted > 0.5, labelled),
        st.UNWEIGHED: ours(),
        st.OURS: ours(reweigh=True),
    }
    limited = {
        f"Platt scaling, aimed at {LIMIT / 2}": blind(scaled, LIMIT / 2),
        f"Platt scaling, aimed at {LIMIT}": blind(scaled, LIMIT),
        f"{st.REFITTED}, aimed at {LIMIT / 2}": blind(refitted, LIMIT / 2),
        st.UNWEIGHED: ours(max_gap=LIMIT),
    }
    return _scores(free, limited=False) + _scores(limited, limited=True)


def _refitted(log: Log, labelled: np.ndarray, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """The scores of a model that is refitted on its training rows and the labels since."""
    X, y = pd.concat([X[:TRAIN], log.X]).drop(columns=GROUP), np.r_[y[:TRAIN], log.y]
    p = boosting.refitted(X, y, np.r_[np.ones(TRAIN, bool), labelled], TRAIN + WARM_UP)
    return np.r_[log.p[:WARM_UP], p[TRAIN + WARM_UP :]]


def with_mcgrad(seeds: int, data: Path) -> Results:
    """MCGrad on the labels of Platt scaling, in one call, since its process is slow to start."""
    runs, frames = [], []
    for pair, seed in itertools.product(PAIRS, range(seeds)):
        log = _log(pair, seed, SERVED, data)
        scaled, labelled = rivals.platt(log, seed), rivals.audited(len(log), seed)
        for name, score in {"MCGrad": log.p, "MCGrad after Platt scaling": scaled}.items():
            frame = log.X.assign(run=len(runs), score=score, label=log.y * 1, labelled=labelled)
            frames.append(frame[WARM_UP:])
            runs.append((name, pair, seed, log, scaled, labelled))
    corrected = outside.call(
        "mcgrad",
        pd.concat(frames, ignore_index=True),
        refit=MCGRAD_REFIT,
        numbers=[name for name in log.X if name not in (*MCGRAD_CATEGORIES, GROUP)],
        categories=MCGRAD_CATEGORIES,
    )
    results = []
    for (name, pair, seed, log, scaled, labelled), later in zip(runs, corrected, strict=True):
        p = np.r_[scaled[: -len(later)], later]  # Platt scaling serves until the first fit
        served = _served(log, p > 0.5, labelled)
        results += _scores({name: served}, stream=pair, seed=seed, limited=False)
    return results


def learning(stream: str, model: str, criteria: bool, seed: int, n: int, data: Path) -> Results:
    """An online model with every label: bare, and wrapped at the default warm-up."""
    if stream == "Bank":
        own = streams.named(stream, seed, data)
        own = dataclasses.replace(own, start=len(own.rows) - BANK_SCORED)
    elif stream == "Adult":
        rows = streams.shuffled(stream, data, seed, ADULT_ROWS)
        own = Stream(rows, streams.sensitive_of(stream), WARM_UP)
    else:
        own = Stream(drifts.generate(stream, seed, n), GROUP, WARM_UP)

    def run(name: str, **settings: Any) -> Served:
        return st.play(name, own, seed, model=model, **settings)

    runs = {st.EVERY_ROW: run(st.EVERY_ROW)}
    if criteria:
        for criterion in ("equal_opportunity", "equalized_odds"):
            runs[f'`Harm("{criterion}")`'] = run(st.OURS, harm=Harm(criterion))
    else:
        runs |= {name: run(name) for name in (st.UNWEIGHED, st.OURS)}
    return _scores(runs)


def frozen_model(bench: Bench, n: int) -> None:
    pairs = [f"{GENERATED} → {GENERATED}"] if bench.quick else PAIRS
    cells = [Cell(after_a_shift, stream=p, seed=s, n=n) for p in pairs for s in bench.seeds(SEEDS)]
    results = bench.run("lender-shift", cells)
    if not bench.quick:
        cell = Cell(with_mcgrad, seeds=len(bench.seeds(SEEDS)))
        results = pd.concat([results, bench.run("lender-mcgrad", [cell])], ignore_index=True)
    measures = "accuracy", "lead", "gap"
    bench.table("lender-shift", scoreboard(results[~results.limited], *measures, "labelled"))
    bench.table("lender-limit", scoreboard(results[results.limited], *measures, WIDEST))


def online_model(bench: Bench, n: int) -> None:
    both = models.ENCODED, models.PLAIN
    plan = [(stream, model, False) for stream in (drifts.TURNS, drifts.WANDERS) for model in both]
    plan += [(drifts.UNEQUAL, models.ENCODED, True)]
    if not bench.quick:
        plan += [*(("Bank", model, False) for model in both), ("Adult", models.ENCODED, True)]
    cells = [
        Cell(learning, stream=stream, model=model, criteria=criteria, seed=seed, n=n)
        for stream, model, criteria in plan
        for seed in bench.seeds(streams.n_seeds(stream))
    ]
    results, measures = bench.run("lender-online", cells), ("accuracy", "lead")
    drift, shares = results[~results.criteria], ("learned", "learned_of_scored")
    bench.table(
        "lender-drift", scoreboard(drift, *measures, "gap", *shares, by=("stream", "model"))
    )
    gaps = "opportunity", "odds"
    bench.table("lender-criteria", scoreboard(results[results.criteria], *measures, *gaps))


def main(bench: Bench) -> None:
    n = 2_000 if bench.quick else SERVED
    frozen_model(bench, n)
    online_model(bench, n)


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
