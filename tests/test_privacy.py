"""Nothing that the package shows names a person, or lets a tiny group's figure be worked out."""

import json

import numpy as np
import pandas as pd
import pytest
from prometheus_client import CollectorRegistry, generate_latest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from river_cshift import CShiftClassifier, CShiftDetector, Regions, Repair, ops

N, SMALL = 2_400, {"chunk_size": 200, "warm_up": 1_200}
WHO = np.random.default_rng(0).zipf(1.3, N) % 3_000  # customer 2 has a tenth of the rows

PEOPLE = {
    "e-mail": lambda k: f"user{k}@example.org",
    "phone": lambda k: f"+44 7700 9{k:05}",
    "phone as a number": lambda k: 447_700_900_001 + k,
    "account": lambda k: 40_312_345 + 7 * k,
    "account as text": lambda k: str(40_312_345 + 7 * k),
    "customer code": lambda k: f"K{k + 4_096:x}q",
    "name": lambda k: f"Ann Lee-{chr(97 + k % 26)}{chr(97 + k // 26 % 26)}{chr(97 + k // 676)}",
}


def log(column, harmed=WHO == 2):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"a": rng.normal(size=N), "who": column, "sex": rng.choice([*"fm"], N)})
    return X, (X.a + rng.normal(0, 0.4, N) > 0) ^ (harmed & (X.index >= N // 2)), X.a > 0


def watch(X, y, p, **settings):
    detector = CShiftDetector("sex", **SMALL, **settings)
    detector.update_many(X, y, p)
    return detector


def repair(X, y, p):
    columns = make_column_transformer(
        ("passthrough", ["a"]), (OneHotEncoder(handle_unknown="ignore"), ["who"])
    )
    estimator = make_pipeline(columns, LogisticRegression()).fit(X[: N // 2], y[: N // 2])
    model = CShiftClassifier(estimator, "sex", repair=Repair(approval="manual"), **SMALL)
    model.learn_many(X, y)
    return model


def everything_shown(model, X):
    report, registry = model.report, CollectorRegistry()
    ops.Gauges(registry).publish(report)
    shown = [report, json.dumps(report.to_dict()), model.clusters, model.events, repr(report)]
    if getattr(model, "proposal", None):
        shown.append(model.proposal)
        model.approve()
        shown += map(model.debug_one, X[WHO == 2][:3].to_dict("records"))
    return " ".join(map(str, [*shown, generate_latest(registry).decode()]))


def assert_nobody_is_named(model, X, people):
    text = everything_shown(model, X).replace(",", "")
    assert not [person for person in people if str(person) in text]


@pytest.mark.parametrize(
    ("kind", "run"), [*((kind, watch) for kind in PEOPLE), ("e-mail", repair), ("account", repair)]
)
def test_a_frequent_customer_is_not_named(kind, run):
    X, y, p = log(list(map(PEOPLE[kind], WHO.tolist())))
    model = run(X, y, p)
    assert model.report.n_alarms and "identifiers: 'who'" in " ".join(model.report.notes)
    assert_nobody_is_named(model, X, set(X.who))


@pytest.mark.parametrize("kind", ["e-mail", "phone", "phone as a number", "account"])
def test_declaring_or_choosing_a_column_does_not_expose_it(kind):
    X, y, p = log(pd.Categorical(map(PEOPLE[kind], WHO.tolist())))
    assert_nobody_is_named(watch(X, y, p, regions=Regions(["a", "who"])), X, set(X.who))


@pytest.mark.parametrize("kind", PEOPLE)
@pytest.mark.parametrize("before", ["none", 0])
def test_people_who_come_into_a_column_later_are_not_named(kind, before):
    people = list(map(PEOPLE[kind], WHO.tolist()))[N // 2 :]
    X, y, p = log([before] * (N // 2) + people)
    assert_nobody_is_named(watch(X, y, p), X, set(people))


def test_rows_are_as_private_as_frames():
    X, y, p = log(list(map(PEOPLE["customer code"], WHO.tolist())))
    detector = CShiftDetector("sex", **SMALL)
    for k, row in enumerate(zip(X.to_dict("records"), y, p, strict=True)):
        detector.update(*row, id=f"ann{k}@example.org")
    assert_nobody_is_named(detector, X, {*X.who, "@example"})


@pytest.mark.parametrize("kind", ["e-mail", "phone"])
def test_a_feature_that_is_named_after_a_person_is_not_shown(kind):
    """One-hot encoding puts values into names."""
    X, y, p = log(list(map(PEOPLE[kind], np.minimum(WHO, 6).tolist())))
    wide = pd.get_dummies(X, columns=["who"])
    assert_nobody_is_named(watch(wide, y, p), X, set(X.who))


@pytest.mark.parametrize("run", [watch, repair])
@pytest.mark.parametrize(("form", "n"), [("branch {:03}", 12), ("Town-on-{}", 150)])
def test_branches_and_towns_are_named(run, form, n):
    weights = 1 / np.arange(1, n + 1)
    places = np.random.default_rng(2).choice(n, N, p=weights / weights.sum())
    model = run(*log(list(map(form.format, places)), places == 1))
    assert form.format(1) in model.report.alarms[0].harmful[0].rule


def test_a_place_that_opens_later_is_named():
    places = np.random.default_rng(2).choice(["Leeds", "York", "Hull", "Bath"], N)
    places[: N // 2][places[: N // 2] == "Bath"] = "York"
    assert "Bath" in watch(*log(places, places == "Bath")).report.alarms[0].summary


@pytest.mark.parametrize("kind", ["e-mail", "phone", "phone as a number"])
def test_an_error_names_nobody(kind):
    X, y, p = log([PEOPLE[kind](k) for k in (WHO % 20).tolist()])
    calls = (
        lambda: CShiftDetector("who").update_many(X, y, p),
        lambda: CShiftDetector("sex").update_many(X, X.who, p),
        lambda: CShiftDetector("sex").update_many(X, y, X.who),
    )
    for call in calls:
        with pytest.raises(ValueError, match="identify individuals") as refusal:
            call()
        assert not any(str(person) in str(refusal.value) for person in set(X.who))


def differences(first, second, path=""):
    if isinstance(first, dict) and first.keys() == second.keys():
        return [d for key in first for d in differences(first[key], second[key], f"{path}.{key}")]
    if isinstance(first, list) and len(first) == len(second):
        return [d for pair in zip(first, second, strict=True) for d in differences(*pair, path)]
    return [] if first == second else [path]


@pytest.mark.parametrize("run", [watch, repair])
def test_no_rate_gives_away_a_tiny_groups_outcomes(run):
    X, y, p = log("Leeds", harmed=np.arange(N) % 3 == 0)
    tiny = X.index.isin([N - 3, N - 2])
    X.loc[tiny, ["a", "sex"]] = 0.1, "x"
    shown = []
    for labels in y, y ^ tiny:
        model = run(X, labels, p)
        proposal = getattr(model, "proposal", None)
        report = model.report.to_dict()
        if proposal:
            model.approve()
        shown.append([report, proposal and proposal.to_dict(), vars(model.events[-1])])
    assert not " ".join(sorted(set(differences(*shown))))
