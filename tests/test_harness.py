import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

from benchmarks import boosting, frozen, rivals, scenarios, strategies, streams
from benchmarks.ablations import SWITCHES
from benchmarks.baselines import DDLA, random_selection
from benchmarks.harness import CHECKOUT, Bench, Cell, summarise
from benchmarks.loop import with_few_labels
from benchmarks.meter import cpu_time
from benchmarks.scoreboard import scoreboard


def square(seed, data):
    if (data / f"fail-{seed}").exists():
        raise RuntimeError("interrupted")
    with (data / "calls").open("a") as calls:
        calls.write(str(seed))
    return [{"kind": "None", "value": np.int64(seed) ** 2}, {"kind": "one", "value": 1}]


CELLS = [Cell(square, seed=seed) for seed in range(3)]


def test_a_run_resumes_after_a_failure_and_fresh_starts_again(tmp_path):
    (tmp_path / "fail-2").touch()
    with pytest.raises(RuntimeError, match="interrupted"):
        Bench(tmp_path, tmp_path).run("squares", CELLS)
    (tmp_path / "fail-2").unlink()
    results = Bench(tmp_path, tmp_path).run("squares", CELLS)
    assert (tmp_path / "calls").read_text() == "012"
    assert results.query("kind == 'None'")["value"].tolist() == [0, 1, 4]
    Bench(tmp_path, tmp_path, fresh=True).run("squares", CELLS)
    assert (tmp_path / "calls").read_text() == "012012"


def test_tables_and_pictures_come_from_the_saved_results(tmp_path):
    Bench(tmp_path, tmp_path).run("squares", CELLS)
    bench = Bench(tmp_path, tmp_path, render=True)
    bench.table("squares", summarise(bench.run("squares", []), ["kind"], {"value": ".1f"}))
    assert (tmp_path / "docs/results/tables/squares.txt").read_text("utf-8").splitlines() == [
        "| kind | value |",
        "| --- | --- |",
        "| None | 1.7 ± 2.1 |",
        "| one | 1.0 ± 0.0 |",
    ]
    figure = Figure()
    figure.subplots().plot([0, 1])
    bench.figure("line", figure)
    with Image.open(tmp_path / "docs/results/img/line.png") as image:
        assert image.mode == "P"


def test_parallel_cells_keep_their_order(tmp_path):
    cells = [Cell(lambda seed: {"twice": 2 * seed}, seed=seed) for seed in range(6)]
    results = Bench(tmp_path, tmp_path, jobs=2).run("twice", cells)
    assert results.equals(pd.DataFrame({"seed": range(6), "twice": range(0, 12, 2)}))


def test_a_quick_run_stays_out_of_the_checkout(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("CSHIFT_DATA", str(tmp_path / "absent"))
    quick = Bench.from_command_line("", ["--quick"])
    assert quick.root.parent == tmp_path
    assert list(quick.seeds(5)) == [0]
    assert not quick.has_data
    assert Bench.from_command_line("", []).root == CHECKOUT


def test_cpu_time_stops_with_its_block():
    with cpu_time() as seconds:
        sum(range(500_000))
    first = seconds()
    sum(range(500_000))
    assert 0 < first == seconds()


def test_ddla_spends_its_budget_on_the_least_accurate_leaf():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 1))
    error_rate = np.select([X[:, 0] > 0.9, X[:, 0] > 0.7], [1.0, 0.6], 0.0)
    ddla = DDLA().fit(X, rng.random(3000) < error_rate)
    assert ddla.select(X).mean() == pytest.approx(0.3, abs=0.03)
    assert ddla.select(X, 0.05).sum() == 150
    assert X[ddla.select(X, 0.05)].min() > 0.89


def test_ddla_selects_nothing_for_a_model_without_mistakes():
    X = np.arange(100.0)[:, None]
    ddla = DDLA().fit(X, np.zeros(100, bool))
    assert not ddla.select(X).any()
    assert not ddla.is_harmful(X)


def test_random_selection_has_the_size_asked_for():
    assert random_selection(100, 37, seed=0).sum() == 37
    assert (random_selection(100, 37, seed=0) != random_selection(100, 37, seed=1)).any()


@pytest.fixture(scope="module")
def flipped():
    return scenarios.make(scenarios.BOX, 0, CHECKOUT, generated=True, n=6_000)


def test_planted_harm_costs_accuracy_only_after_its_start(flipped):
    log, start = flipped.log, flipped.start
    assert (flipped.informed == log.decision)[:start].all()
    assert (flipped.informed != log.decision)[start:].mean() == pytest.approx(0.05, abs=0.025)
    assert (flipped.informed == log.y)[start:].mean() > (log.decision == log.y)[start:].mean()


def test_a_looked_up_score_is_the_estimators_own(flipped):
    model, rows = frozen.Lookup(flipped.log), [x for x, _ in flipped.log.rows[:50]]
    own = model.probabilities(model.of_rows(rows))[:, 1]
    assert [model.predict_proba_one(x)[True] for x in rows] == pytest.approx(own)


def test_platt_scaling_undoes_a_bias_from_past_labels_alone(flipped):
    log = flipped.log.replace(p=flipped.log.p**3)
    scaled = rivals.platt(log, seed=0)
    assert abs((scaled - log.y)[-500:].mean()) < abs((log.p - log.y)[-500:].mean()) / 2
    other = log.replace(y=log.y ^ (np.arange(len(log)) >= 7_000))
    assert (rivals.platt(other, seed=0) == scaled)[:7_250].all()


def test_the_blind_threshold_reaches_the_gap_that_it_aims_at():
    rng = np.random.default_rng(0)
    membership = rng.random(40_000)
    group, p = rng.random(40_000) < membership, (membership + rng.random(40_000)) / 2
    served = pd.Series(rivals.blind_threshold(p, membership, group, 0.05))[frozen.WARM_UP :]
    rates = served.groupby(group[frozen.WARM_UP :]).mean()
    assert rates[True] - rates[False] == pytest.approx(0.05, abs=0.015)


def test_a_switch_takes_its_part_out_and_puts_it_back(flipped):
    with SWITCHES["local corrections"].off():
        without = with_few_labels(flipped, seed=0)["gain"]
    assert with_few_labels(flipped, seed=0)["gain"] > without


@pytest.fixture(scope="module")
def lending():
    return streams.named(streams.GENERATED, 0, CHECKOUT)


@pytest.mark.parametrize(
    "name", [strategies.OURS, strategies.ENTROPY, strategies.LEAVES, strategies.REFITTED]
)
def test_labels_used_are_the_default_warm_up_and_then_the_budget(lending, name):
    used = strategies.play(name, lending, seed=0, budget=0.05).labelled * len(lending.rows)
    share = (used - streams.DEFAULT_WARM_UP) / (len(lending.rows) - streams.DEFAULT_WARM_UP)
    assert 0.04 < share < 0.055


def test_the_refitted_model_reads_no_label_before_its_time(lending):
    X, y = boosting.frame(lending.rows, lending.sensitive), np.array([y for _, y in lending.rows])
    labelled, later = np.ones(len(y), bool), np.arange(len(y)) >= 5_000
    same = boosting.refitted(X, y, labelled, 5_000) == boosting.refitted(
        X, y ^ later, labelled, 5_000
    )
    assert same[:7_500].all()
    assert not same[7_500:].any()


def test_a_lead_is_over_the_first_strategy_with_the_same_stream_and_seed():
    rows = [("NYPD", 0, "a", 0.5), ("NYPD", 1, "a", 0.7), ("Bank", 0, "a", 0.9)]
    rows += [("NYPD", 0, "b", 0.51), ("NYPD", 1, "b", 0.71)]
    results = pd.DataFrame(rows, columns=["stream", "seed", "strategy", "accuracy"])
    assert scoreboard(results, "lead").to_numpy().tolist() == [
        ["NYPD (held out)", "a", "0.00 ± 0.00"],
        ["NYPD (held out)", "b", "1.00 ± 0.00"],
        ["Bank", "a", "0.00"],
    ]
