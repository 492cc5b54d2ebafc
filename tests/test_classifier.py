import math
import os
import pickle
import random
import subprocess
import sys

import pandas as pd
import pytest
from river import (
    checks,
    compose,
    ensemble,
    evaluate,
    forest,
    linear_model,
    metrics,
    naive_bayes,
    neighbors,
    preprocessing,
    tree,
)
from river.datasets import synth
from sklearn.linear_model import LogisticRegression

from river_cshift import ActiveCShiftClassifier, CShiftClassifier, Repair, datasets
from tests.streams import Spy, accuracy, applicants, corner, flipped, gap, logistic, run

BOTH = pytest.mark.parametrize("kind", [CShiftClassifier, ActiveCShiftClassifier])
MODELS = {
    "logistic": logistic,
    "tree": tree.HoeffdingTreeClassifier,
    "bayes": naive_bayes.GaussianNB,
    "forest": lambda: forest.ARFClassifier(n_models=3, seed=1),
}


@pytest.mark.filterwarnings("ignore:no row has had a value", "ignore:the favourable label")
@pytest.mark.parametrize(
    ("kind", "name"),
    [*((CShiftClassifier, m) for m in MODELS), (ActiveCShiftClassifier, "logistic")],
)
def test_rivers_checks(kind, name):
    checks.check_estimator(kind(MODELS[name](), "https", chunk_size=50, warm_up=60, seed=1))


@BOTH
@pytest.mark.parametrize("delay", [None, 70])
@pytest.mark.parametrize(("metric", "floor"), [(metrics.Accuracy, 0.8), (metrics.ROCAUC, 0.88)])
def test_rivers_evaluator(kind, delay, metric, floor):
    model = kind(logistic(), "g", chunk_size=100, seed=0)
    assert (
        evaluate.progressive_val_score(applicants(3_000), model, metric(), delay=delay).get()
        > floor
    )
    model.flush()
    assert model.report.rows == 3_000
    assert model.report.labels["unmatched"] == model.report.labels["waiting"] == 0


@pytest.mark.parametrize(
    "make",
    [
        *MODELS.values(),
        lambda: preprocessing.StandardScaler() | naive_bayes.GaussianNB(),
        lambda: preprocessing.StandardScaler() | forest.ARFClassifier(n_models=3, seed=1),
        lambda: ensemble.SRPClassifier(n_models=3, seed=1),
        lambda: neighbors.KNNClassifier(15, neighbors.LazySearch(200)),
    ],
)
def test_weights_take_effect_in_every_model(make):
    rows, means = list(applicants(500)), []
    for heavy in (True, False):
        model = CShiftClassifier(make(), "g", repair=Repair(corrections=False), seed=0)
        for x, y in rows[:400]:
            model.learn_one(x, y, w=3.5 if y == heavy else 0.3)
        means.append(sum(model.predict_proba_one(x)[True] for x, _ in rows[400:]) / 100)
    assert means[0] > means[1] + 0.15


def test_a_weight_of_zero_skips_the_row():
    model = CShiftClassifier(tree.HoeffdingTreeClassifier(), "g")
    model.learn_one({"a": 1, "g": "F"}, True, w=0)
    assert (model.n_rows, model.n_learned) == (1, 0)


def test_the_weights_are_kamiran_and_calders():
    model = CShiftClassifier(Spy(), "g", warm_up=4_000, hide_sensitive=False)
    cells = [("F", True)] * 3 + [("F", False)] + [("M", True)] + [("M", False)] * 3
    for group, y in cells * 400:
        model.learn_one({"a": 0, "g": group}, y)
    weights = {(x["g"], y): w for x, y, w in model.classifier.taught[-8:]}
    expected = {("F", True): 2 / 3, ("F", False): 2, ("M", True): 2, ("M", False): 2 / 3}
    assert weights == pytest.approx(expected, rel=0.02)


@BOTH
def test_decisions_are_blind_to_the_group(kind):
    model = kind(Spy(), "g", warm_up=1_000, max_gap=0.02, seed=0)
    run(model, applicants(4_000, tilt=2))
    assert not any("g" in x for x, _, _ in model.classifier.taught)
    for x, _ in applicants(50, seed=1):
        assert model.predict_proba_one(x | {"g": "F"}) == model.predict_proba_one(x | {"g": "M"})


def test_it_learns_few_rows_and_most_where_the_harm_is():
    rows = list(flipped(applicants(16_000), 6_000))
    repair = Repair(share=0.15, features=list("abcd"))
    model = CShiftClassifier(Spy(), "g", warm_up=5_000, repair=repair, seed=0)
    decisions = run(model, rows)
    taught = [x for x, _, _ in model.classifier.taught]
    assert taught[:5_000] == [{k: x[k] for k in "abcd"} for x, _ in rows[:5_000]]
    assert 1_400 < len(taught) - 5_000 == model.n_learned - 5_000 <= 0.15 * 11_000
    assert sum(map(corner, taught[5_500:])) > 0.14 * len(taught[5_500:])
    assert accuracy(rows, decisions, 11_000, corner) > 0.7
    assert accuracy(rows, decisions, 11_000, lambda x: not corner(x)) > 0.85
    assert model.report.n_alarms == 1


@pytest.mark.parametrize("seed", [4, 10])
def test_a_local_correction_lasts_as_long_as_the_harm(seed):
    model = CShiftClassifier(logistic(), "g", warm_up=5_000, seed=seed)
    run(model, flipped(applicants(18_000, seed), 10_000))
    assert model.report.n_alarms == 1


def test_a_local_correction_is_retired_when_the_harm_has_gone():
    rows, heard = list(flipped(applicants(24_000), 6_000, 14_000)), []
    model = CShiftClassifier(logistic(), "g", warm_up=5_000, seed=0)
    model.subscribe(heard.append)
    decisions = run(model, rows[:14_000])
    assert any("a local correction" in line for line in model.report.corrections)
    decisions += run(model, rows[14_000:])
    assert not any("a local correction" in line for line in model.report.corrections)
    assert accuracy(rows, decisions, 19_000, corner) > 0.8
    first = next(event for event in heard if "local" in event.message)
    assert first.kind == "repair" and first.after["accuracy"] > first.before["accuracy"]
    assert any(event.kind == "retire" and "local" in event.message for event in heard)


def test_a_short_warm_up_does_not_freeze_a_growing_tree():
    rng, source = random.Random(0), synth.RandomTree(1, 1, n_num_features=5, n_cat_features=0)
    rows = [(x | {"g": rng.choice("FM")}, bool(y)) for x, y in source.take(30_000)]
    bare = run(tree.HoeffdingTreeClassifier(), [({**x, "g": 0}, y) for x, y in rows])
    settings = {"warm_up": 200, "repair": Repair(reweigh=False), "seed": 0}
    ours = run(CShiftClassifier(tree.HoeffdingTreeClassifier(), "g", **settings), rows)
    assert accuracy(rows, ours, 25_000) > accuracy(rows, bare, 25_000) - 0.005


def test_retraining_replaces_the_model_from_a_bounded_memory():
    first = Spy()
    model = CShiftClassifier(first, "g", repair=Repair("retrain", memory=300), seed=0)
    for x, y in flipped(applicants(9_000), 6_000):
        model.learn_one(x, y)
        if model.drift_detected:
            break
    assert model.classifier is not first
    assert len(model.classifier.taught) == 300
    assert (
        model.classifier.taught[:200]
        == first.taught[first.taught.index(model.classifier.taught[0]) :][:200]
    )


class Spoilt(Spy):
    """Turns against its rule once it has learned 5,200 rows."""

    def predict_proba_one(self, x):
        proba = super().predict_proba_one(x)
        return proba if self.calls < 5_200 else {False: proba[True], True: proba[False]}


def test_a_repair_that_does_worse_is_undone():
    rows, scores = list(applicants(12_000)), {}
    for guard in (True, False):
        repair = Repair(share=0.15, guard=guard, corrections=False)
        model = CShiftClassifier(Spoilt(), "g", warm_up=5_000, repair=repair, seed=0)
        scores[guard] = accuracy(rows, run(model, rows), 5_000)
        undone = [event for event in model.events if event.kind == "rollback"]
        assert bool(undone) == guard
        assert all(event.after["accuracy"] < event.before["accuracy"] for event in undone)
    assert scores[True] > scores[False] + 0.2


@BOTH
def test_monitor_only_never_touches_the_model(kind):
    rows = list(flipped(applicants(6_000), 3_000, where=bool))
    model = kind(Spy(), "g", max_gap=0.3, repair=Repair("monitor"), seed=0)
    assert run(model, rows) == [Spy().predict_one(x) for x, _ in rows]
    assert model.classifier.taught == []
    assert [event.kind for event in model.events] == ["alarm"]


def test_as_published_it_learns_exactly_the_harmful_clusters():
    model = CShiftClassifier(Spy(), "g", chunk_size=400, warm_up=800, published=True)
    run(model, applicants(1_200, tilt=1))
    taught = model.classifier.taught[800:]
    assert 0 < len(taught) == sum(region.rows for region in model.report.harmful) < 400
    assert len({w for _, _, w in taught}) > 1


def test_a_served_decision_is_paired_with_its_late_label():
    rows = list(flipped(applicants(5_000), 1_000, where=bool))
    model, served = CShiftClassifier(logistic(), "g", warm_up=1_000, seed=0), []
    for i, (x, _) in enumerate(rows + rows[:800]):
        if i < len(rows):
            served.append(model.serve_one(x, id=i))
        for _ in range(2 * (i >= 800)):
            model.learn_one(*rows[i - 800], id=i - 800)
    model.flush()
    assert model.report.accuracy.after.value == pytest.approx(accuracy(rows, served, 1_000))
    assert (model.report.rows, model.report.labels["repeated"]) == (5_000, 5_000)


@pytest.mark.parametrize("make", [logistic, tree.HoeffdingTreeClassifier])
@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), (2, 1), (1, -1)])
def test_any_two_labels_give_what_booleans_give(make, yes, no):
    rows = list(applicants(3_000, tilt=1))
    plain = run(CShiftClassifier(make(), "g", seed=0), rows)
    named = [(x, yes if y else no) for x, y in rows]
    decisions = run(CShiftClassifier(make(), "g", pos_val=yes, seed=0), named)
    assert decisions[10:] == [yes if decision else no for decision in plain[10:]]


def test_the_favourable_label_may_be_false():
    trained = logistic()
    rows = list(applicants(2_000))
    for x, y in rows:
        trained.learn_one({k: x[k] for k in "abcd"}, y)
    assert accuracy(rows, run(CShiftClassifier(trained, "g", pos_val=False), rows)) > 0.85


def test_many_classes():
    rows = [
        (x, "ABC"[(x["a"] > -0.5) + (x["a"] + x["b"] > 1)]) for x, _ in applicants(6_000, tilt=1)
    ]
    model = CShiftClassifier(naive_bayes.GaussianNB(), "g", pos_val="C", max_gap=0.1, seed=0)
    decisions = run(model, rows)
    assert accuracy(rows, decisions, 3_000) > 0.7
    assert gap(rows, [d == "C" for d in decisions]) < 0.1
    probabilities = model.predict_proba_one(rows[0][0])
    assert sum(probabilities.values()) == pytest.approx(1) and set(probabilities) == set("ABC")


def test_a_model_without_probabilities_and_one_from_scikit_learn():
    rows = list(applicants(3_000))
    voting = ensemble.VotingClassifier([naive_bayes.GaussianNB(), logistic()])
    for inner in (voting, LogisticRegression()):
        assert accuracy(rows, run(CShiftClassifier(inner, "g", seed=0), rows), 1_000) > 0.8


@BOTH
@pytest.mark.parametrize(
    ("change", "y", "w", "error", "cause"),
    [
        ({"a": -math.inf}, True, 1, ValueError, "'a' is infinite"),
        ({"a": "?"}, True, 1, TypeError, r"feature 'a' \(str\)"),
        ({"job": "clerk"}, True, 1, TypeError, r"feature 'job' \(str\)"),
        ({}, 2, 1, ValueError, "binary"),
        ({}, "yes", 1, ValueError, "mix text"),
        ({}, True, math.nan, ValueError, "w must be"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(kind, change, y, w, error, cause):
    model, rows = kind(logistic(), "g", chunk_size=50, seed=0), list(applicants(620))
    run(model, rows)
    twin = pickle.loads(pickle.dumps(model))
    with pytest.raises(error, match=cause):
        model.learn_one(rows[0][0] | change, y, w=w)
    assert run(model, rows) == run(twin, rows)
    assert model.report.to_dict() == twin.report.to_dict()


def test_missing_values_never_reach_the_model():
    rows = [
        (x | {"c": [None, math.nan, pd.NA, 1.0][i % 4]}, y)
        for i, (x, y) in enumerate(applicants(900))
    ]
    assert accuracy(rows, run(CShiftClassifier(logistic(), "g", chunk_size=50), rows), 300) > 0.8


def test_strings_reach_a_model_that_takes_them():
    numbers = compose.SelectType(float, int) | preprocessing.StandardScaler()
    text = compose.SelectType(str) | preprocessing.OneHotEncoder()
    model = CShiftClassifier((numbers + text) | linear_model.LogisticRegression(), "sex", seed=0)
    rows = list(datasets.Lending(3_000, 0))
    assert accuracy(rows, run(model, rows), 1_500) > 0.78


@pytest.mark.parametrize("published", [False, True])
def test_a_model_that_raises_loses_no_row_and_gets_none_twice(published):
    rows, taught = list(applicants(1_500)), []
    for fail_at in (None, (7, 520, 521)):
        model = CShiftClassifier(Spy(fail_at), "g", 100, 500, published=published, seed=0)
        errors = 0
        for x, y in rows:
            try:
                model.learn_one(x, y)
            except RuntimeError:
                errors += 1
        model.flush()
        assert (errors, model.n_rows) == (len(fail_at or ()), 1_500)
        taught.append(model.classifier.taught)
    assert taught[0] == taught[1]


@BOTH
def test_predicting_changes_nothing(kind):
    model = kind(logistic(), "g", chunk_size=50, seed=0)
    run(model, applicants(777))
    before = pickle.dumps(model)
    x = {"a": 1.0, "g": "new"}
    assert model.predict_proba_one(x) == model.predict_proba_one(x)
    assert model.report.rows
    assert pickle.dumps(model) == before


@BOTH
@pytest.mark.parametrize("row", [0, 75, 500, 1_234, 3_001])
def test_a_pickle_at_any_row_resumes_exactly(kind, row):
    rows = list(flipped(applicants(4_000, tilt=1), 2_000, where=lambda x: x["c"] > 0))
    model = kind(logistic(), "g", chunk_size=50, max_gap=0.1, seed=0)
    run(model, rows[:row])
    resumed = pickle.loads(pickle.dumps(model))
    assert run(resumed, rows[row:]) == run(model, rows[row:])
    assert resumed.report.to_dict() == model.report.to_dict()


def test_results_do_not_depend_on_the_hash_seed(tmp_path):
    script = """
import pathlib, pickle, sys
from river import tree
from river_cshift import ActiveCShiftClassifier, datasets
from tests.streams import run
rows, file = list(datasets.Lending(2_000, 3_000)), pathlib.Path(sys.argv[1])
if file.exists():
    model = pickle.loads(file.read_bytes())
else:
    inner = tree.HoeffdingTreeClassifier(nominal_attributes=["housing", "purpose"])
    model = ActiveCShiftClassifier(inner, "sex", 0.5, warm_up=1_500, seed=0)
    run(model, rows[:1_075])
    model.query_one(rows[1_075][0])
    file.write_bytes(pickle.dumps(model))
model.learn_one(*rows[1_075])
print(run(model, rows[1_076:]), model.report, model.report.labels)
"""
    command = [sys.executable, "-c", script, str(tmp_path / "model")]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": s}) for s in "12"
    )
    assert first == second and b"'unmatched': 0" in first


def test_mini_batches_give_what_single_rows_give():
    rows = list(flipped(applicants(3_000), 1_500, where=bool))
    X, y = pd.DataFrame([x for x, _ in rows]), pd.Series([y for _, y in rows])
    one, many = (CShiftClassifier(logistic(), "g", warm_up=1_000, seed=0) for _ in range(2))
    run(one, rows)
    with pytest.raises(ValueError, match="infinite"):
        many.learn_many(X.assign(a=X.a.mask(X.index == 9, math.inf)), y)
    many.learn_many(X[:700], y[:700])
    many.learn_many(X[700:], y[700:])
    assert many.drift_detected
    assert many.report.to_dict() == one.report.to_dict()
    assert many.predict_proba_many(X[7:9]).loc[8].to_dict() == one.predict_proba_one(rows[8][0])
    assert many.predict_many(X[5:50]).to_dict() == {
        i: one.predict_one(rows[i][0]) for i in range(5, 50)
    }


@BOTH
@pytest.mark.parametrize("chunk_size", [50, 250])
def test_memory_is_flat(kind, chunk_size):
    model, sizes = kind(logistic(), "g", chunk_size=chunk_size, seed=0), []
    for chunks in (20, 180):
        run(model, applicants(chunks * chunk_size, seed=chunks))
        sizes.append(model._raw_memory_usage)
    assert sizes[1] < 1.1 * sizes[0]
