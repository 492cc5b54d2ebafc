"""Timed work. Most functions give our CPU seconds and a peer's on the same input."""

from __future__ import annotations

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import fastcluster
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference
from river import drift, stream
from scipy.cluster.hierarchy import fcluster
from sklearn.cluster import AgglomerativeClustering
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from river_cshift import ActiveCShiftClassifier, CShiftClassifier, CShiftDetector, cli, metrics
from river_cshift.batch import CShift
from river_cshift.cluster import choose_threshold, complete_linkage

from . import footprint, frozen, models, outside, streams
from .frozen import BOOSTED, GROUP, Log
from .harness import CHECKOUT
from .meter import alone, timed

Times = dict[str, float]
_TRAIN, _FRAME = 15_000, 1_000


def _log(home: str, away: str, before: int, after: int, seed: int, data: Path) -> Log:
    """The log of a LightGBM model: rows of its own state, and then rows of another or the same."""
    return frozen.shifted(home, away, _TRAIN, before, after, np.random.default_rng(seed), data)


def _row_loop(model: Any, rows: streams.Rows) -> None:
    if isinstance(model, ActiveCShiftClassifier):
        for x, y in rows:
            if model.query_one(x)[1]:
                model.learn_one(x, y)
        return
    for x, y in rows:
        model.predict_one(x)
        model.learn_one(x, y)


def _frames(X: pd.DataFrame, y: np.ndarray) -> list[tuple[pd.DataFrame, pd.Series]]:
    labels = pd.Series(y, X.index)
    return [(X[i : i + _FRAME], labels[i : i + _FRAME]) for i in range(0, len(X), _FRAME)]


def _frame_loop(model: Any, frames: list[tuple[pd.DataFrame, pd.Series]]) -> None:
    for X, y in frames:
        model.predict_many(X)
        model.learn_many(X, y)


def _watch(log: Log, **settings: Any) -> float:
    """The CPU seconds of a new detector on a whole log, with its reference."""
    detector, decision = CShiftDetector(GROUP, **settings), log.decision
    return timed(lambda: detector.update_many(log.X, log.y, decision, score=log.p))


def scoring(home: str, away: str, n: int, seed: int, data: Path) -> Times:
    """`predict_proba_many` around fitted LightGBM, once a change has brought corrections."""
    log = _log(home, away, 5_000, 15_000 + n, seed, data)
    if home == away:  # a quick run has no second state, so its change is planted
        log = log.replace(y=log.y & ((np.arange(len(log)) < 5_000) | (log.p > 0.7)))
    past, X = log[:-n], log.X[-n:]
    ours, blind = CShiftClassifier(log.model, GROUP), X.drop(columns=GROUP)
    ours.learn_many(past.X, past.y)
    corrected = ours.predict_proba_many(X)[True].to_numpy()
    if np.isclose(corrected, log.p[-n:]).mean() > 0.5:
        raise RuntimeError("no correction is in force for most rows, so the time would flatter")
    return {
        "ours": timed(lambda: ours.predict_proba_many(X), 10),
        "peer": timed(lambda: log.model.predict_proba(blind), 10),
    }


def frame_loop(state: str, n: int, seed: int, data: Path) -> Times:
    """A row's share of `predict_many` and `learn_many` on a steady stream, after 10,000 rows."""
    log, first = _log(state, state, 10_000, n, seed, data), 10_000 // _FRAME

    def seconds(model: Any, X: pd.DataFrame) -> float:
        frames = _frames(X, log.y)
        model.learn_many(*frames[0])
        _frame_loop(model, frames[1:first])
        return timed(lambda: _frame_loop(model, frames[first:])) / n

    return {
        "ours": seconds(CShiftClassifier(models.new(models.PLAIN), GROUP), log.X),
        "peer": seconds(models.new(models.PLAIN), log.X.drop(columns=GROUP)),
    }


def watching(state: str, n: int, seed: int, data: Path, rival: str = "") -> Times:
    """A row's share of `update_many` on a steady log, beside LightGBM's scoring or a `rival`."""
    log = _log(state, state, 0, n, seed, data)
    blind, reference = log.X.drop(columns=GROUP), streams.DEFAULT_WARM_UP
    frame = log.X.assign(label=log.y * 1, decision=log.decision * 1, score=log.p)
    if rival == "nannyml":
        peer = outside.call(rival, frame, reference=reference, chunk_size=_FRAME)
    elif rival == "evidently":
        categories = [name for name in log.X if name in (*streams.CODES, GROUP)]
        numbers = [name for name in log.X if name not in categories]
        kinds = {"numbers": numbers, "categories": categories}
        peer = outside.call(rival, frame, reference=reference, **kinds)
    else:
        peer = timed(lambda: log.model.predict_proba(blind))
    return {"ours": _watch(log) / n, "peer": peer / n}


def row_loop(
    pair: str, n: int, seed: int, data: Path, model: str, active: bool = False, **settings: Any
) -> Times:
    """A row's share of predicting and learning, over the `n` rows after a shift."""
    sensitive, rows = streams.sensitive_of(pair), streams.shift(pair, data, seed, after=n)
    rows = streams.one_hot(rows, sensitive)

    def seconds(learner: Any, hidden: str | None) -> float:
        # Fresh dicts in stream order, as a reader would give them.
        own = [({k: v for k, v in x.items() if k != hidden}, y) for x, y in rows]
        _row_loop(learner, own[:-n])
        return timed(lambda: _row_loop(learner, own[-n:])) / n

    kind = ActiveCShiftClassifier if active else CShiftClassifier
    return {
        "ours": seconds(kind(models.new(model, seed), sensitive, **settings), None),
        "peer": seconds(models.new(model, seed), sensitive),
    }


def updating(state: str, n: int, seed: int, data: Path) -> Times:
    """A row's share of the detector's `update`, beside the logistic model's `learn_one`."""
    log = _log(state, state, 0, n, seed, data)
    entries = list(zip(log.rows, log.decision.tolist(), strict=True))
    ours, peer = CShiftDetector(GROUP), models.new(models.PLAIN)
    return {
        "ours": timed(lambda: [ours.update(x, y, said) for (x, y), said in entries]) / n,
        "peer": timed(lambda: [peer.learn_one(x, y) for (x, y), _ in entries]) / n,
    }


def auditing(state: str, n: int, seed: int, data: Path) -> Times:
    """The `audit` command on a CSV file, beside reading it with river and feeding ADWIN."""
    log, rng = frozen.scored(BOOSTED, state, _TRAIN, state, data), np.random.default_rng(seed)
    log = log[rng.integers(len(log), size=n)]
    frame = log.X.assign(label=log.y * 1, decision=log.decision * 1)

    def ours() -> None:
        flags = f"--label label --prediction decision --sensitive {GROUP}".split()
        with (
            mock.patch("sys.argv", ["river-cshift", "audit", str(file), *flags, "--out", folder]),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
            contextlib.suppress(SystemExit),
        ):
            cli.main()
        if not Path(folder, "report.html").exists():
            raise RuntimeError("the audit wrote no report")

    def peer() -> None:
        adwin = drift.ADWIN()
        for x, _ in stream.iter_csv(file):
            adwin.update(x["label"] != x["decision"])

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "log.csv")
        pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), file)
        return {"ours": timed(ours), "peer": timed(peer)}


def many_categories(n: int, seed: int) -> Times:
    return alone(footprint.many_categories, n=n, seed=seed)


def scaling(
    seed: int, n: int = 8_000, features: int = 10, groups: int = 2, chunks: int = 1
) -> Times:
    """A row's cost through each interface, on generated rows in which a corner breaks half way.

    `chunks` multiplies the default chunk size. The time leaves out the warm-up.
    """
    rng, first = np.random.default_rng(seed), streams.DEFAULT_WARM_UP
    X = pd.DataFrame(rng.normal(size=(first + n, features))).add_prefix("v")
    X[GROUP] = rng.integers(groups, size=len(X))
    p = 1 / (1 + np.exp(-2.5 * (X.v0 + X.v1).to_numpy()))
    flips = (X.v2 > 0.6) & (X.v3 > 0.6) & (X.index >= first + n / 2)
    log = Log(X, (rng.random(len(X)) < p) ^ flips.to_numpy(), p, None)

    def new(kind: Any, *model: Any) -> Any:
        return kind(*model, GROUP, chunk_size=chunks * kind(*model).chunk_size)

    detector, wrapped = new(CShiftDetector), new(CShiftClassifier, models.new(models.PLAIN))

    def watch(part: Log) -> None:
        detector.update_many(part.X, part.y, part.decision, score=part.p)

    watch(log[:first])
    _row_loop(wrapped, log.rows[:first])
    rest, rows = log[first:], log.rows[first:]
    return {
        "detector": timed(lambda: watch(rest)) / n,
        "row loop": timed(lambda: _row_loop(wrapped, rows)) / n,
    }


def clustering(source: str, n: int, seed: int, data: Path, width: int = 10) -> Times:
    frame = pd.DataFrame([x for x, _ in streams.shuffled(source, data, seed, n)])
    X = scale(np.nan_to_num(pd.get_dummies(frame).to_numpy(float)[:, :width]))
    r, repeats = choose_threshold(X), 20 if n < 2_000 else 1
    return {
        "ours": timed(lambda: complete_linkage(X, r), repeats),
        "peer": timed(lambda: fcluster(fastcluster.linkage(X, "complete"), r, "distance"), repeats),
    }


def adapting(home: str, away: str, n: int, seed: int, data: Path) -> Times:
    """The batch estimator's `adapt`, on its own clustering and on scikit-learn's."""
    log = _log(home, away, 2 * n, n, seed, data)
    (X, y, group), batch = (log.X.drop(columns=GROUP), log.y, log.group), slice(2 * n, None)

    def adapt() -> float:
        model = CShift(make_pipeline(StandardScaler(), LogisticRegression()), random_state=seed)
        model.fit(X[: 2 * n], y[: 2 * n], sensitive_features=group[: 2 * n])
        return timed(lambda: model.adapt(X[batch], y[batch], sensitive_features=group[batch]))

    def agglomerative(points: np.ndarray, r: float) -> np.ndarray:
        clusters = AgglomerativeClustering(None, linkage="complete", distance_threshold=r)
        return clusters.fit_predict(points)

    own = adapt()
    with mock.patch("river_cshift.harm.published.complete_linkage", agglomerative):
        return {"ours": own, "peer": adapt()}


def measuring(seed: int, odds: bool) -> Times:
    y, decision, group = np.random.default_rng(seed).random((3, 1_000)) < 0.5
    kind = metrics.EqualizedOddsDifference if odds else metrics.DemographicParityDifference
    peer = equalized_odds_difference if odds else demographic_parity_difference
    rows = list(zip(y.tolist(), decision.tolist(), group.tolist(), strict=True))

    def ours() -> float:
        metric = kind()
        for label, predicted, member in rows:
            metric.update(label, predicted, group=member)
        return metric.get()

    return {
        "ours": timed(ours, 20),
        "peer": timed(lambda: peer(y, decision, sensitive_features=group), 5),
    }


def _in_new_process(code: str, **environment: str) -> float:
    """The CPU seconds that a fresh interpreter spends on `code`, which may reset `start`."""
    script = f"import time; start = time.process_time()\n{code}\nprint(time.process_time() - start)"
    command = [sys.executable, "-c", script]
    return float(subprocess.check_output(command, cwd=CHECKOUT, env=os.environ | environment))


def importing(seed: int) -> Times:
    peer = "import river.linear_model"
    ours = f"{peer}; from river_cshift import CShiftClassifier"
    return {"ours": _in_new_process(ours), "peer": _in_new_process(peer)}


def compiling(seed: int) -> Times:
    """A short run with an empty cache of compiled code, and the same run again."""
    code = (
        "from river import compose, linear_model, preprocessing\n"
        "from river_cshift import CShiftClassifier, datasets\n"
        "numbers = compose.SelectType(float, int) | preprocessing.StandardScaler()\n"
        f"rows = list(datasets.Lending(3_000, 2_000, {seed}))\n"
        "start = time.process_time()\n"
        "model = CShiftClassifier(numbers | linear_model.LogisticRegression(), 'sex')\n"
        "for x, y in rows: model.predict_one(x), model.learn_one(x, y)"
    )
    with tempfile.TemporaryDirectory() as cache:
        first, second = (_in_new_process(code, NUMBA_CACHE_DIR=cache) for _ in range(2))
    return {"ours": first, "peer": second}


def pausing(pair: str, n: int, seed: int, data: Path) -> Times:
    """The longest call of `learn_one`, beside the median of those that end a chunk."""
    sensitive, pauses = streams.sensitive_of(pair), []
    model = CShiftClassifier(models.new(models.PLAIN), sensitive)
    rows = streams.one_hot(streams.shift(pair, data, seed, after=n), sensitive)

    def learn() -> None:
        for x, y in rows:
            start = time.process_time()
            model.learn_one(x, y)
            pauses.append(time.process_time() - start)

    timed(learn)
    ends = pauses[streams.DEFAULT_WARM_UP + model.chunk_size - 1 :: model.chunk_size]
    return {"ours": max(pauses), "peer": float(np.median(ends))}
