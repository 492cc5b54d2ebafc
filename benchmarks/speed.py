"""Each interface's CPU time beside its fastest peer's. Run it on a quiet machine."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import io
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import fastcluster
import numpy as np
import pandas as pd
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

from . import streams
from .harness import Bench, Cell, cpu_time, mean_sd

WARM_UP = 10_000
Times = dict[str, float]


def timed(work: Callable[[], Any], repeats: int = 1) -> float:
    gc.collect()
    with cpu_time() as seconds:
        for _ in range(repeats):
            work()
    return seconds() / repeats


def variant(name: str, rows: streams.Rows, sensitive: str, seed: int) -> streams.Rows:
    """The rows with ten times the features or the groups, or with sparse words."""
    rng = random.Random(seed)
    if name == "features":
        return [(x | {f"noise{j}": rng.random() for j in range(90)}, y) for x, y in rows]
    if name == "groups":
        return [(x | {sensitive: f"{x[sensitive]}/{rng.randrange(10)}"}, y) for x, y in rows]
    if name == "text":
        words = [[int(rng.paretovariate(0.2)) % 50_000 for _ in range(30)] for _ in rows]
        return [(x | {f"w{k}": 1 for k in w}, y) for (x, y), w in zip(rows, words, strict=True)]
    return rows


def loop(model: Any, rows: streams.Rows) -> None:
    if isinstance(model, ActiveCShiftClassifier):
        for x, y in rows:
            if model.query_one(x)[1]:
                model.learn_one(x, y)
        return
    for x, y in rows:
        model.predict_one(x)
        model.learn_one(x, y)


def streaming(
    pair: str,
    seed: int,
    data: Path,
    front: str,
    model: str = "logistic",
    size: str = "",
    **more: Any,
) -> Times:
    sensitive, after = streams.sensitive_of(pair), more.pop("after", 20_000)
    rows = streams.one_hot(streams.shift(pair, data, seed, WARM_UP, after), sensitive)
    rows = variant(size, rows, sensitive, seed)
    # Fresh dicts in stream order, as a reader would give them.
    rows = [(dict(x), y) for x, y in rows]
    blind = [({k: v for k, v in x.items() if k != sensitive}, y) for x, y in rows]
    bare, serving = streams.new_model(model, seed), rows[WARM_UP:]
    loop(bare, blind[:WARM_UP])
    if front == "detector":
        ours: Any = CShiftDetector(sensitive, warm_up=WARM_UP, **more)
        log = [(x, y, bare.predict_one(b)) for (x, y), (b, _) in zip(rows, blind, strict=True)]
        for entry in log[:WARM_UP]:
            ours.update(*entry)
        own = timed(lambda: [ours.update(*entry) for entry in log[WARM_UP:]])
        peer = timed(lambda: [bare.learn_one(x, y) for x, y in blind[WARM_UP:]])
        return {"ours": own / len(serving), "peer": peer / len(serving)}
    kind = ActiveCShiftClassifier if front == "active" else CShiftClassifier
    ours = kind(streams.new_model(model, seed), sensitive, warm_up=WARM_UP, seed=seed, **more)
    loop(ours, rows[:WARM_UP])
    if front == "frames":
        parts = (serving[i : i + 1_000] for i in range(0, len(serving), 1_000))
        frames = [(pd.DataFrame([x for x, _ in p]), pd.Series([y for _, y in p])) for p in parts]
        own = timed(lambda: [(ours.predict_many(X), ours.learn_many(X, y)) for X, y in frames])
    else:
        own = timed(lambda: loop(ours, serving))
    return {
        "ours": own / len(serving),
        "peer": timed(lambda: loop(bare, blind[WARM_UP:])) / len(serving),
    }


def clustering(source: str, seed: int, data: Path, n: int, width: int = 10) -> Times:
    frame = pd.DataFrame([x for x, _ in streams.shuffled(source, data, seed, n)])
    X = scale(pd.get_dummies(frame).to_numpy(float)[:, :width])
    r, repeats = choose_threshold(X), max(1, 20_000 // n if n < 2_000 else 1)
    return {
        "ours": timed(lambda: complete_linkage(X, r), repeats),
        "peer": timed(lambda: fcluster(fastcluster.linkage(X, "complete"), r, "distance"), repeats),
    }


def adapting(pair: str, seed: int, data: Path, before: int, after: int) -> Times:
    rows, sensitive = streams.shift(pair, data, seed, before, after), streams.sensitive_of(pair)
    X = (
        pd.DataFrame([x for x, _ in rows])
        .select_dtypes("number")
        .drop(columns=sensitive, errors="ignore")
    )
    y, group = np.array([y for _, y in rows]), np.array([x[sensitive] for x, _ in rows])

    def adapt() -> float:
        model = CShift(make_pipeline(StandardScaler(), LogisticRegression()), random_state=seed)
        model.fit(X[:before], y[:before], sensitive_features=group[:before])
        return timed(lambda: model.adapt(X[before:], y[before:], sensitive_features=group[before:]))

    def agglomerative(points: np.ndarray, r: float) -> np.ndarray:
        return AgglomerativeClustering(None, linkage="complete", distance_threshold=r).fit_predict(
            points
        )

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


def auditing(source: str, seed: int, data: Path, n: int) -> Times:
    rows, rng = streams.load(source, data), np.random.default_rng(seed)
    frame = pd.DataFrame([x | {"label": int(y)} for x, y in rows]).sample(
        n, replace=True, random_state=seed
    )
    frame["decision"] = frame.label ^ (rng.random(n) < 0.2)

    def peer() -> None:
        adwin = drift.ADWIN()
        for x, _ in stream.iter_csv(file):
            adwin.update(x["label"] != x["decision"])

    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(file := Path(folder, "log.csv"), index=False)
        flags = f"--label label --prediction decision --sensitive {streams.sensitive_of(source)}"
        with (
            mock.patch(
                "sys.argv", ["river-cshift", "audit", str(file), *flags.split(), "--out", folder]
            ),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
            cpu_time() as seconds,
            contextlib.suppress(SystemExit),
        ):
            cli.main()
        assert Path(folder, "report.html").exists()
        return {"ours": seconds(), "peer": timed(peer)}


def in_new_process(code: str, **environment: str) -> float:
    """The CPU seconds that a fresh interpreter spends on `code`."""
    script = f"import time; start = time.process_time()\n{code}\nprint(time.process_time() - start)"
    return float(
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment)
    )


def importing(seed: int, statement: str) -> Times:
    peer = "import river.linear_model"
    return {"ours": in_new_process(f"{peer}; {statement}"), "peer": in_new_process(peer)}


def compiling(seed: int) -> Times:
    code = (
        "from benchmarks import speed, streams; from river_cshift import CShiftClassifier\n"
        "rows = streams.one_hot(streams.shift('Lending', None, 0, 3_000, 2_000), 'sex')\n"
        "start = time.process_time()\n"
        "speed.loop(CShiftClassifier(streams.new_model('logistic'), 'sex', seed=0), rows)"
    )
    with tempfile.TemporaryDirectory() as cache:
        first, second = (in_new_process(code, NUMBA_CACHE_DIR=cache) for _ in range(2))
    return {"ours": first, "peer": second}


def pausing(pair: str, seed: int, data: Path, chunk_size: int) -> Times:
    sensitive = streams.sensitive_of(pair)
    model = CShiftClassifier(
        streams.new_model("logistic"), sensitive, chunk_size, WARM_UP, seed=seed
    )
    pauses = []
    gc.disable()  # a collection's pause depends on the rows that the benchmark holds
    for x, y in streams.one_hot(streams.shift(pair, data, seed), sensitive):
        start = time.process_time()
        model.learn_one(x, y)
        pauses.append(time.process_time() - start)
    gc.enable()
    ends = pauses[WARM_UP + chunk_size - 1 :: chunk_size]
    return {"ours": max(pauses), "peer": float(np.median(ends))}


def measure(what: str, function: str, seed: int, data: Path, arguments: dict[str, Any]) -> Times:
    work = globals()[function]
    needs = {"data": data} if "data" in work.__annotations__ else {}
    return work(seed=seed, **needs, **arguments)


def plan(quick: bool) -> dict[str, tuple[str, dict[str, Any]]]:
    pair, state = ("Lending", "Lending") if quick else ("MO → NJ", "PA")

    def loops(front: str, **more: Any) -> tuple[str, dict[str, Any]]:
        return "streaming", {"pair": pair, "front": front, **more} | (
            {"after": 2_000} if quick else {}
        )

    def clusters(n: int, source: str = state, **more: Any) -> tuple[str, dict[str, Any]]:
        return "clustering", {"source": source, "n": n, **more}

    split = {"before": 2_000, "after": 1_000} if quick else {"before": 19_000, "after": 10_000}
    short = {
        "classifier, logistic; peer: the bare loop": loops("classifier"),
        "`predict_many` and `learn_many`, logistic": loops("frames"),
        "detector; peer: the logistic model's `learn_one`": loops("detector"),
        "clustering 500 rows; peer: fastcluster": clusters(500),
        "batch `adapt`; peer: the same on `AgglomerativeClustering`": (
            "adapting",
            {"pair": pair, **split},
        ),
        "parity over 1,000 rows; peer: fairlearn": ("measuring", {"odds": False}),
        "`audit` of a million rows; peer: `iter_csv` and ADWIN": (
            "auditing",
            {"source": state, "n": 10_000 if quick else 1_000_000},
        ),
        "`import river_cshift` after river's linear models; peer: those alone": (
            "importing",
            {"statement": "import river_cshift"},
        ),
        "worst pause; peer: the median chunk's end": ("pausing", {"pair": pair, "chunk_size": 500}),
    }
    if quick:
        return short
    sizes = {"100 features": "features", "20 groups": "groups", "sparse text": "text"}
    return short | {
        "classifier, ARF": loops("classifier", model="forest"),
        "classifier, Hoeffding tree": loops("classifier", model="tree"),
        "classifier, logistic, `max_gap=0.02`": loops("classifier", max_gap=0.02),
        "classifier, logistic, chunks of 5,000": loops("classifier", chunk_size=5_000),
        **{
            f"classifier, logistic, {title}": loops("classifier", size=s)
            for title, s in sizes.items()
        },
        "classifier, active, logistic": loops("active"),
        "detector, chunks of 2,500": loops("detector", chunk_size=2_500),
        **{f"detector, {title}": loops("detector", size=s) for title, s in sizes.items()},
        "clustering 5,000 rows": clusters(5_000),
        "clustering 20,000 rows": clusters(20_000),
        "clustering 5,000 rows of 100 features": clusters(5_000, "Adult", width=100),
        "equalised odds over 1,000 rows": ("measuring", {"odds": True}),
        "the same, importing `CShiftClassifier`": (
            "importing",
            {"statement": "from river_cshift import CShiftClassifier"},
        ),
        "first run, compiling; peer: the second run": ("compiling", {}),
    }


def _duration(seconds: pd.Series) -> str:
    mean = seconds.mean()
    unit, factor = ("s", 1) if mean >= 0.5 else ("ms", 1e3) if mean >= 5e-4 else ("µs", 1e6)
    return f"{mean * factor:.3g} {unit}"


def main(bench: Bench) -> None:
    cases = plan(bench.quick)
    if not bench.render:  # load the compiled code before anything is timed
        for function, arguments in plan(quick=True).values():
            if function not in ("importing", "pausing"):
                measure("", function, 0, bench.data, arguments)
    cells = [
        Cell(measure, what=what, function=function, seed=seed, arguments=arguments)
        for what, (function, arguments) in cases.items()
        for seed in bench.seeds(2 if function in ("adapting", "compiling") else 3)
    ]
    results = dataclasses.replace(bench, jobs=1).run("speed", cells)
    groups = results.assign(ratio=results.peer / results.ours).groupby("what", sort=False)
    table = {
        "ours": groups.ours.agg(_duration),
        "peer": groups.peer.agg(_duration),
        "peer ÷ ours": groups.ratio.agg(mean_sd, ".2f"),
    }
    order = results.groupby("function", sort=False).what.unique().explode()
    bench.table("speed", pd.DataFrame(table).loc[order].reset_index(names="what"))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
