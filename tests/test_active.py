import itertools
import random

import pytest
from river import evaluate, metrics

from river_cshift import ActiveCShiftClassifier, CShiftClassifier, Harm, Repair, datasets
from tests.streams import Spy, accuracy, applicants, corner, flipped, gap, logistic, run


@pytest.mark.parametrize("budget", [0.01, 0.05, 0.6, 1.0])
def test_the_budget_holds_at_every_row_and_is_used(budget):
    model, asks = ActiveCShiftClassifier(logistic(), "g", budget, warm_up=500, seed=0), []
    for x, y in flipped(applicants(8_500), 3_000):
        asks.append(model.query_one(x)[1])
        if asks[-1]:
            model.learn_one(x, y)
    assert all(asks[:500])
    spent = list(itertools.accumulate(asks[500:]))
    assert all(n <= budget * i for i, n in enumerate(spent, 1))
    assert spent[-1] > 0.85 * budget * 8_000


def test_rivers_evaluator_gives_only_the_labels_asked_for():
    model = ActiveCShiftClassifier(logistic(), "g", warm_up=500, seed=0)
    (end,) = evaluate.iter_progressive_val_score(
        applicants(3_000), model, metrics.Accuracy(), step=3_000
    )
    assert 500 < end["Samples used"] == model.n_asked == model.n_learned <= 625


def test_reported_accuracy_is_that_of_all_decisions():
    rows, decisions, asked = list(applicants(31_000)), [], []
    model = ActiveCShiftClassifier(Spy(), "g", 0.1, warm_up=1_000, seed=0)
    for x, y in rows:
        decision, ask = model.query_one(x)
        decisions.append(decision)
        if ask:
            asked.append(decision == y)
            model.learn_one(x, y)
    true, reported = accuracy(rows, decisions, 1_000), model.report.accuracy.after
    assert not reported.low < sum(asked[1_000:]) / len(asked[1_000:]) < reported.high
    assert reported.low < true < reported.high
    assert model.report.n_alarms == 0


def test_few_labels_repair_a_region():
    rows = list(flipped(applicants(35_000), 5_000))
    decisions = run(ActiveCShiftClassifier(logistic(), "g", warm_up=5_000, seed=0), rows)
    assert accuracy(rows, decisions, 25_000, corner) > 0.6
    assert accuracy(rows, decisions, 25_000) > accuracy(rows, run(Spy(), rows), 25_000) + 0.02


def test_labels_out_of_order_twice_or_never():
    rows, rng = list(applicants(3_000)), random.Random(0)
    model = ActiveCShiftClassifier(Spy(), "g", 0.2, warm_up=200, max_waiting=500, seed=0)
    asked = [row for row in rows if model.query_one(row[0])[1]]
    brought = rng.sample(asked[-500:], 400)
    for x, y in brought + brought[:50]:
        model.learn_one(x, y)
    model.flush()
    labels = model.report.labels
    assert (labels["received"], labels["repeated"], labels["waiting"]) == (400, 50, 100)
    assert labels["expired"] == len(asked) - 500 > 0
    assert len(model.classifier.taught) == 400


@pytest.mark.parametrize(("groups", "limit"), [("FM", 0.02), ("ABCD", 0.05)])
def test_a_parity_limit_is_held_with_hardly_any_labels(groups, limit):
    rows = list(applicants(16_000, groups=groups, tilt=1.5))
    free, held = (
        ActiveCShiftClassifier(logistic(), "g", 0.01, warm_up=2_000, max_gap=g, seed=0)
        for g in (None, limit)
    )
    decisions = run(held, rows)
    assert gap(rows, decisions, 2_000) <= limit < 0.15 < gap(rows, run(free, rows), 2_000)
    assert accuracy(rows, decisions, 2_000) > 0.7
    assert not any("limit" in note for note in held.report.notes)


@pytest.mark.parametrize("criterion", ["equal_opportunity", "equalized_odds"])
def test_a_limit_on_error_rates_is_held(criterion):
    rows = list(applicants(20_000, tilt=2))
    gaps = []
    for limit in (None, 0.04):
        model = CShiftClassifier(
            Spy(), "g", max_gap=limit, harm=Harm(criterion), seed=0, repair=Repair(reweigh=False)
        )
        decisions = run(model, rows)
        labels = (True,) if criterion == "equal_opportunity" else (True, False)
        gaps.append(max(gap(rows, decisions, 2_500, where=label.__eq__) for label in labels))
    assert gaps[1] <= 0.04 < 0.1 < gaps[0]


def test_a_limit_out_of_reach_is_reported_and_nobody_is_refused_for_it():
    rng = random.Random(0)
    groups = [rng.random() < 0.5 for _ in range(8_000)]
    rows = [({"a": float(g), "g": g}, g != (rng.random() < 0.02)) for g in groups]
    model = CShiftClassifier(logistic(), "g", max_gap=0.01, repair=Repair(reweigh=False), seed=0)
    decisions = run(model, rows)
    assert 0.25 <= sum(decisions[2_500:]) / 5_500 <= 0.75
    assert accuracy(rows, decisions, 2_500) > 0.7
    assert "cannot be met" in str(model.report) and "is not met" in str(model.report)


@pytest.mark.parametrize("kind", [CShiftClassifier, ActiveCShiftClassifier])
def test_missouri_to_new_jersey(data, kind):
    states = (("MO", 10_000), ("NJ", 20_000))
    rows = [row for state, n in states for row in datasets.ACSIncome(state, data).take(n)]
    model, bare = kind(logistic(), "SEX", warm_up=10_000, seed=0), logistic()
    ours, theirs = run(model, rows), run(bare, [(x | {"SEX": 0}, y) for x, y in rows])
    assert model.n_learned - 10_000 <= 0.15 * 20_000
    assert accuracy(rows, ours, 10_000) > accuracy(rows, theirs, 10_000) - 0.002
    grouped = [({"g": x["SEX"]}, y) for x, y in rows]
    assert gap(grouped, ours, 10_000) < gap(grouped, theirs, 10_000)
