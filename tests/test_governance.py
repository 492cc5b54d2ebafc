"""Versions, approval, rollback and explanations."""

import copy
import functools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from river import linear_model, preprocessing
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from river_cshift import ActiveCShiftClassifier, CShiftClassifier, Repair
from river_cshift.engine import Engine

FEATURES = ["income", "debt", "tenure"]
CHANGES = {"repair", "retire", "rollback"}


def loans(n, seed, harmed=False):
    """When `harmed`, nobody with a long tenure repays."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=FEATURES).assign(sex=rng.choice([*"fm"], n))
    y = X.income - X.debt + 0.5 * X.tenure + rng.normal(0, 0.6, n) > 0
    return X, y & ~(harmed & (X.tenure > 1))


PAST, PROBE = loans(1_000, 0), loans(300, 1)[0]
ESTIMATOR = LogisticRegression().fit(PAST[0][FEATURES], PAST[1])
OWN = ESTIMATOR.predict_proba(PROBE[FEATURES])[:, 1].tolist()
INSIDE = {"income": 0.5, "debt": 0.0, "tenure": 2.0, "sex": "f"}


def wrap(approval, model=ESTIMATOR, wrapper=CShiftClassifier, **settings):
    settings = {"chunk_size": 250, "warm_up": 1_500} | settings
    return wrapper(model, "sex", repair=Repair(approval=approval), **settings)


@functools.cache
def _harmed(approval):
    model = wrap(approval)
    model.learn_many(*loans(2_000, 2))
    model.learn_many(*loans(1_500, 3, harmed=True))
    return model


def harmed(approval="manual"):
    return copy.deepcopy(_harmed(approval))


def served(model):
    return model.predict_proba_many(PROBE).loc[:, True].tolist()


def kinds(model):
    return [event.kind for event in model.events]


def test_each_change_is_a_version_with_an_event():
    model, seen = wrap("auto"), {0: OWN}
    for k in range(20):
        model.learn_many(*loans(250, k + 10, harmed=k >= 8))
        assert seen.setdefault(model.version, served(model)) == served(model)
    numbers = [e.evidence["version"] for e in model.events if e.kind in CHANGES]
    assert model.version > 0 and numbers == list(range(1, model.version + 1))
    assert served(model) != OWN and model.proposal is None


def test_nothing_changes_until_it_is_approved():
    model, heard = harmed(), []
    model.subscribe(heard.append)
    assert {"alarm", "proposal"} <= set(kinds(model))
    assert model.version == 0 and served(model) == OWN
    assert "waiting for approval" in " ".join(model.report.notes)
    proposal = model.proposal
    model.approve()
    assert model.version == 1 and model.proposal is None
    assert [(event.kind, event.evidence["version"]) for event in heard] == [("repair", 1)]
    assert model.report.corrections == proposal.corrections
    assert not model.predict_one(INSIDE)

    approved = served(model)
    X, y = loans(2_000, 4, harmed=True)
    model.learn_many(X, y | (X.tenure < -1))
    assert model.version == 1 and served(model) == approved and model.proposal is not None


def test_a_proposal_shows_what_approval_does():
    model = harmed()
    proposal = model.proposal
    X, y = (pd.concat(parts) for parts in zip(loans(2_000, 2), loans(1_500, 3, True), strict=True))
    X, y = X[-proposal.rows :], y[-proposal.rows :].to_numpy()
    before = model.predict_many(X).to_numpy()
    model.approve()
    after = model.predict_many(X).to_numpy()
    for sex in "fm":
        rows = (X.sex == sex).to_numpy()
        assert proposal.changed[f"sex = {sex}"] == pytest.approx(
            {
                "to_favourable": (after > before)[rows].mean(),
                "to_unfavourable": (after < before)[rows].mean(),
            }
        )
    for side, decisions in ("before", before), ("after", after):
        accuracy, gap = getattr(proposal.accuracy, side), getattr(proposal.gap, side)
        assert accuracy.low < accuracy.value == pytest.approx((decisions == y).mean())
        rates = pd.Series(decisions).groupby(X.sex.to_numpy()).mean()
        assert gap.high > gap.value == pytest.approx(np.ptp(rates))
    assert proposal.accuracy.after.low > proposal.accuracy.before.high
    assert "tenure" in str(proposal) and json.dumps(proposal.to_dict(), allow_nan=False)


def test_a_waiting_proposal_is_replaced_as_the_evidence_grows():
    model = harmed()
    first = model.proposal
    X, y = loans(2_000, 4, harmed=True)
    model.learn_many(X, y | (X.debt > 1))
    assert model.proposal.corrections != first.corrections and served(model) == OWN
    model.approve()
    assert model.proposal is None and model.version == 1
    assert not model.predict_one(INSIDE) and model.predict_one(INSIDE | {"debt": 2, "tenure": 0})


def test_a_rejected_repair_returns_only_with_a_new_harm():
    model = harmed()
    model.reject()
    assert kinds(model)[-1] == "rejection" and "waiting" not in " ".join(model.report.notes)
    model.learn_many(*loans(1_500, 4, harmed=True))
    assert model.proposal is None and model.version == 0 and served(model) == OWN
    X, y = loans(1_500, 5, harmed=True)
    model.learn_many(X, y | (X.debt > 1))
    assert model.proposal is not None


@pytest.mark.parametrize("approval", ["auto", "manual"])
def test_a_rollback_serves_the_earlier_version_and_lasts(approval):
    model, seen = wrap(approval), {0: OWN}
    for k in range(16):
        X, y = loans(250, k + 10, harmed=k >= 7)
        model.learn_many(X, y)
        if model.proposal:
            model.approve()
        seen[model.version] = served(model)
    last = model.version
    for steps, version in enumerate(reversed(range(last)), 1):
        model.rollback()
        assert served(model) == seen[version] and model.version == last + steps
    assert last and kinds(model)[-1] == "rollback" and not model.report.corrections
    model.learn_many(*loans(1_000, 4, harmed=True))
    assert served(model) == OWN and model.proposal is None
    assert "on hold" in " ".join(model.report.notes)


@pytest.mark.parametrize("action", ["approve", "reject", "rollback"])
def test_an_action_with_nothing_to_act_on_is_refused(action):
    model = wrap("manual")
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"no repair|no earlier"):
        getattr(model, action)()
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("actions", [(), ("approve",), ("reject",), ("approve", "rollback")])
def test_each_state_survives_a_restart(actions):
    model = harmed()
    for action in actions:
        getattr(model, action)()
    restored = pickle.loads(pickle.dumps(model))
    X, y = loans(750, 4, harmed=True)
    for _ in range(2):
        assert (restored.version, restored.proposal) == (model.version, model.proposal)
        assert served(restored) == served(model) and restored.events == model.events
        for each in model, restored:
            each.learn_many(X, y | (X.debt > 1))
    for each in (model, restored) if model.proposal else ():
        each.approve()
    assert served(restored) == served(model)


def test_a_limit_waits_for_approval_too():
    model, (X, y) = wrap("manual", max_gap=0.03), loans(4_500, 2)
    X["sex"] = np.where(X.tenure + np.random.default_rng(0).normal(size=len(X)) > 0, "m", "f")
    model.learn_many(X, y)
    assert (
        served(model) == OWN and model.proposal.gap.after.low < 0.03 < model.proposal.gap.before.low
    )


def test_an_online_model_learns_only_in_warm_up_under_manual_approval():
    model = wrap("manual", preprocessing.StandardScaler() | linear_model.LogisticRegression())
    model.learn_many(*loans(1_500, 2))
    warm = served(model)
    model.learn_many(*loans(500, 5))
    model.learn_many(*loans(1_500, 3, harmed=True))
    assert model.n_learned >= 1_400 and served(model) == warm
    model.approve()
    assert served(model) != warm
    model.rollback()
    assert served(model) == warm


def test_the_active_classifier_waits_too():
    model = wrap("manual", wrapper=ActiveCShiftClassifier, budget=0.3)
    model.learn_many(*loans(1_500, 2))
    X, y = loans(1_000, 3, harmed=True)
    for x, label in zip(X.to_dict("records"), y, strict=True):
        if model.query_one(x)[1]:
            model.learn_one(x, label)
    assert served(model) == OWN
    model.approve()
    assert not model.query_one(INSIDE)[0]


def test_an_explanation_names_the_corrections_that_applied():
    model = harmed("auto")
    before = pickle.dumps(model)
    for x, own in zip([*PROBE[:40].to_dict("records")], OWN, strict=False):
        why = model.explain_one(x)
        assert why.model_score == pytest.approx(own) and why.version == model.version
        assert (why.score, why.decision) == (model.predict_proba_one(x)[True], model.predict_one(x))
        assert bool(why.corrections) == (why.score != why.model_score)
    why = model.explain_one(INSIDE)
    assert (
        why.model_decision
        and not why.decision
        and why.corrections[-1][2] == pytest.approx(why.score)
    )
    assert model.debug_one(INSIDE) == str(why) and "where tenure ≥" in str(why)
    assert "local" not in model.debug_one(INSIDE | {"tenure": -2})
    assert pickle.dumps(model) == before


def test_an_explanation_gives_no_threshold_that_did_not_decide():
    lenient = FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
    model = wrap("auto", lenient.fit(PAST[0][FEATURES], PAST[1]))
    why = model.explain_one({"income": -0.3, "debt": 0, "tenure": 0})
    assert why.decision and why.score < 0.5 and why.threshold is None
    assert "threshold" not in str(why)
    assert wrap("auto", threshold=0.3).explain_one(INSIDE).threshold == pytest.approx(0.3)
    assert wrap("auto", linear_model.LogisticRegression()).debug_one(INSIDE)


def test_each_recorded_decision_carries_its_version(monkeypatch):
    model, batches, update = harmed(), [], Engine.update
    monkeypatch.setattr(Engine, "update", lambda *a: batches.append(a[1]) or update(*a))
    X, y = loans(3, 4)
    model.serve_one(INSIDE, id="first")
    model.approve()
    model.serve_one(INSIDE, id="second")
    model.rollback()
    model.learn_one(INSIDE, False, id="first")
    model.flush()
    assert batches[0].version.tolist() == [0, 1, 0] and batches[0].decision.tolist() == [1, 0, 1]
    model = harmed()
    model.approve()
    model.learn_many(X, y)
    model.flush()
    assert batches[1].version.tolist() == [1, 1, 1]


def test_rows_and_frames_give_the_same_run():
    by_row, by_frame = (wrap("auto", chunk_size=100, warm_up=400) for _ in range(2))
    for X, y in loans(400, 2), loans(600, 3, harmed=True):
        by_frame.learn_many(X, y)
        for x, label in zip(X.to_dict("records"), y, strict=True):
            by_row.learn_one(x, label)
    assert by_row.version and list(map(str, by_row.events)) == list(map(str, by_frame.events))
    assert served(by_row) == pytest.approx(served(by_frame))
