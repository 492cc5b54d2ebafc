"""A fitted estimator is served as it is, on its own columns."""

import pickle
import random
from decimal import Decimal

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import base, compose, linear_model, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from river_cshift import ActiveCShiftClassifier, CShiftClassifier, Repair

NUMBERS = ["net income", "debt"]
MIXED = ["flag", "net income", "grade", "job", "debt", "branch"]


def loans(n, seed=0, gaps=False):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["debt", "age", "net income"]).assign(
        job=rng.choice(["clerk", "nurse", "driver"], n),
        branch=rng.choice([30, 10, 20], n),
        grade=rng.choice(["low", "mid", "high"], n),
        flag=rng.random(n) < 0.5,
        sex=rng.choice(["f", "m"], n),
    )
    effects = (X.job == "nurse") * 1.0 - (X.branch == 20) + (X.grade == "high") - X.flag * 0.6
    y = (X["net income"] - X.debt + effects + rng.normal(0, 0.7, n) > 0) * 1
    for name in ("debt", "job", "grade") if gaps else ():
        X[name] = X[name].mask(rng.random(n) < 0.15)
    return X, y


def categories(X):
    grades = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    return X[MIXED].astype({"job": "category", "branch": "category", "grade": grades})


def numbers(X):
    return X[NUMBERS]


def pipeline():
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore"), ["job", "branch", "flag"]),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), ["grade"]),
    )
    return make_pipeline(columns, LogisticRegression())


def lgbm():
    return lightgbm.LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1)


def xgb():
    return pytest.importorskip("xgboost").XGBClassifier(
        n_estimators=10, enable_categorical=True, n_jobs=1
    )


def passing_on():
    columns = make_column_transformer((StandardScaler(), NUMBERS), remainder="passthrough")
    return make_pipeline(columns.set_output(transform="pandas"), lgbm())


# How to make each estimator, its input from the whole frame, and whether it takes gaps.
ESTIMATORS = {
    "pipeline that drops the group": (pipeline, lambda X: X, True),
    "search": (lambda: GridSearchCV(pipeline(), {}, cv=2), lambda X: X, True),
    "fixed": (lambda: FixedThresholdClassifier(pipeline(), threshold=0.2), lambda X: X, True),
    "tuned": (lambda: TunedThresholdClassifierCV(lgbm(), scoring="f1", cv=2), categories, True),
    "calibrated": (lambda: CalibratedClassifierCV(lgbm(), cv=2), categories, True),
    "histograms": (lambda: HistGradientBoostingClassifier(max_iter=10), categories, True),
    "lightgbm": (lgbm, categories, True),
    "lightgbm in a pipeline": (passing_on, categories, True),
    "vote": (
        lambda: VotingClassifier([("a", pipeline()), ("b", lgbm())], voting="soft"),
        categories,
        True,
    ),
    "xgboost": (xgb, categories, True),
    "margins": (LinearSVC, numbers, False),
    "decisions": (lambda: OutputCodeClassifier(LinearSVC(), random_state=0), numbers, False),
}


def shuffled_rows(X):
    rng = random.Random(0)
    rows = [[(k, v) for k, v in x.items() if v == v] for x in X.to_dict("records")]
    return [dict(rng.sample(row, len(row))) for row in rows]


def assert_served(model, estimator, own, X):
    decisions = estimator.predict(own).tolist()
    rows = shuffled_rows(X[:8])
    forms = X, X.iloc[:, ::-1].convert_dtypes()
    if all(isinstance(name, str) for name in X):
        forms += pl.from_pandas(X), pa.Table.from_pandas(X, preserve_index=False)
    for frame in forms:
        assert np.asarray(model.predict_many(frame)).tolist() == decisions
    assert [model.predict_one(x) for x in rows] == decisions[:8]
    served = model.predict_proba_many(X)
    if hasattr(estimator, "predict_proba"):
        np.testing.assert_allclose(served, estimator.predict_proba(own), atol=1e-6)
    by_row = pd.DataFrame(map(model.predict_proba_one, rows))
    np.testing.assert_allclose(by_row.reindex(columns=served.columns), served[:8], atol=1e-6)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_gets_its_own_columns(name):
    make, own, gaps = ESTIMATORS[name]
    (X, y), (new, _) = loans(600, gaps=gaps), loans(100, 1, gaps)
    estimator = make().fit(own(X), y)
    assert_served(CShiftClassifier(estimator, "sex"), estimator, own(new), new)


@pytest.mark.parametrize("names", [["flag", "rank"], ["rank", "flag"], ["zero", "same", "debt"]])
def test_categories_that_lightgbm_stores_like_numbers(names):
    X, y = loans(300)
    rank = pd.Categorical(np.where(X.debt > 0, "b", "a"), ordered=True)
    X = X.assign(rank=rank, same=pd.Categorical(["k"] * 300), zero=0.0)
    estimator = lgbm().fit(X[names], y)
    first = CShiftClassifier(estimator, "sex").predict_proba_one(X.to_dict("records")[0])
    assert first[1] == estimator.predict_proba(X[names])[0, 1]
    assert_served(CShiftClassifier(estimator, "sex"), estimator, X[names], X)


def test_a_frozen_estimator_and_a_threshold_on_it():
    X, y = loans(400, gaps=True)
    frozen = FrozenEstimator(lgbm().fit(categories(X), y))
    for estimator in frozen, FixedThresholdClassifier(frozen, threshold=0.8):
        assert_served(CShiftClassifier(estimator, "sex"), estimator, categories(X), X)


@pytest.mark.parametrize("make", [LogisticRegression, lgbm, xgb])
@pytest.mark.parametrize("names", [None, [0, 1], [7, 3]])
def test_an_estimator_without_names(make, names):
    X, y = loans(300)
    X = X[[*NUMBERS, "sex"]].set_axis([*(names or NUMBERS), "sex"], axis=1)
    own = X.iloc[:, :2] if names else X.iloc[:, :2].to_numpy()
    estimator = make().fit(own, y)
    assert_served(CShiftClassifier(estimator, "sex"), estimator, own, X)


def test_without_names_the_first_row_gives_the_order():
    X, y = loans(300)
    estimator = lgbm().fit(numbers(X).to_numpy(), y)
    model, positional = CShiftClassifier(estimator, "sex"), CShiftClassifier(estimator, "sex")
    with pytest.raises(ValueError, match="2 columns without names"):
        model.predict_one({"a": 1, "b": 2, "c": 3})
    model.predict_one({"b": None, "a": 0.0, "sex": "f"})
    expected = estimator.predict_proba(np.array([[1.0, -1.0]]))[0, 1]
    assert model.predict_proba_one({"a": -1.0, "c": 5, "b": 1.0})[1] == expected
    assert positional.predict_proba_one({1: -1.0, "c": 5, 0: 1.0})[1] == expected


@pytest.mark.parametrize("make", [LogisticRegression, LinearSVC])
@pytest.mark.parametrize(
    ("classes", "pos_val"),
    [(["bad", "good"], "good"), (["ok", "risky"], "ok"), ([2, 4], 2), ([-1, 1], None),
     ([0, 1], 0), ([False, True], None), (["c", "a", "b"], "b"), ([0, 1, 2], 2)],
)  # fmt: skip
def test_any_classes(make, classes, pos_val):
    X, y = loans(700)
    y = pd.Series(np.take(classes, y + (len(classes) > 2) * (X.debt < -0.5)))
    estimator = make().fit(numbers(X), y)
    model = CShiftClassifier(estimator, "sex", pos_val=pos_val, chunk_size=100, warm_up=300)
    model.learn_many(X, y)
    assert_served(model, estimator, numbers(X), X)
    assert model.report.accuracy.after.value == pytest.approx(
        estimator.score(numbers(X)[300:], y[300:])
    )


@pytest.mark.parametrize("name", ["pipeline that drops the group", "lightgbm", "xgboost"])
def test_values_in_other_types(name):
    make, own, _ = ESTIMATORS[name]
    X, y = loans(400, gaps=True)
    model = CShiftClassifier(make().fit(own(X), y), "sex")
    x = X.dropna().to_dict("records")[0] | {"branch": 20, "debt": 0.25}
    for same in {"branch": "20", "debt": "0.25"}, {"branch": 20.0, "debt": Decimal("0.25")}:
        assert model.predict_proba_one(x | same) == model.predict_proba_one(x)
    assert model.predict_one(x | {"job": "pilot"}) in (0, 1)
    with pytest.raises(ValueError, match="'debt'") as refusal:
        model.learn_one(x | {"debt": "ann@example.org"}, 1)
    assert "ann@" not in str(refusal.value) and model.n_rows == 0


def test_what_cannot_be_served_is_refused_by_name():
    X, y = loans(200)
    model = CShiftClassifier(LogisticRegression().fit(numbers(X), y), "sex")
    with pytest.raises(ValueError, match=r"missing values in \['debt'\]"):
        model.predict_one({"net income": 1.0})
    with pytest.raises(ValueError, match=r"needs the columns \['debt'\]"):
        model.learn_many(X.drop(columns="debt"), y)
    model.serve_one(X.to_dict("records")[0])
    with pytest.raises(ValueError, match=r"missing values in \['debt'\]"):
        model.learn_many(X.assign(debt=X.debt.mask(X.index == 150)), y)
    model.flush()
    assert model.report.labels["received"] == 0
    with pytest.raises(TypeError, match="classes_"):
        CShiftClassifier(LinearRegression().fit(numbers(X), y), "sex")
    with pytest.raises(ValueError, match="pos_val"):
        CShiftClassifier(LogisticRegression().fit(numbers(X), y + 2), "sex")


def test_the_group_is_shown_only_on_request():
    X, y = loans(300)
    X = X.rename(columns={"flag": "is female"})
    own = X[[*NUMBERS, "is female"]]
    for estimator in LogisticRegression().fit(own, y), lgbm().fit(own, y):
        with pytest.raises(ValueError, match="hide_sensitive"):
            CShiftClassifier(estimator, "is female")
        model = CShiftClassifier(estimator, "is female", hide_sensitive=False)
        assert_served(model, estimator, own, X)


@pytest.mark.parametrize("wrapper", [CShiftClassifier, ActiveCShiftClassifier])
def test_it_is_never_refitted(wrapper):
    X, y = loans(1_500)
    estimator = LogisticRegression().fit(numbers(X), y)
    before, model = pickle.dumps(estimator), wrapper(estimator, "sex", chunk_size=50)
    model.learn_many(X, y ^ (X.index > 700))
    assert model.version > 0 and model.n_learned == 0
    assert model.classifier is estimator and pickle.dumps(estimator) == before
    assert_served(model.clone(), estimator, numbers(X), X)


def test_a_row_costs_one_call_once_the_threshold_is_known(monkeypatch):
    X, y = loans(1_000)
    estimator = LogisticRegression().fit(numbers(X), y)
    model = CShiftClassifier(estimator, "sex", chunk_size=50)
    model.learn_many(X[:900], y[:900])
    calls, margins = [], estimator.decision_function
    monkeypatch.setattr(estimator, "decision_function", lambda X: calls.append(1) or margins(X))
    for x, label in zip(X[900:940].to_dict("records"), y[900:], strict=False):
        model.predict_one(x)
        model.learn_one(x, label)
    assert 40 <= len(calls) <= 42


class Lenient(base.Classifier):
    """Approves from 15%, but never the rare applicant with a very large debt."""

    def learn_one(self, x, y):
        pass

    def predict_proba_one(self, x):
        p = 1 / (1 + np.exp(-2 * x["net income"]))
        return {False: 1 - p, True: p}

    def predict_one(self, x):
        return self.predict_proba_one(x)[True] > 0.15 and x["debt"] < 9


class Strict(base.Wrapper, base.Classifier):
    def __init__(self, model):
        self.model = model

    @property
    def _wrapped_model(self):
        return self.model

    def learn_one(self, x, y):
        pass

    def predict_proba_one(self, x):
        return self.model.predict_proba_one(x)

    def predict_one(self, x):
        return self.predict_proba_one(x)[True] > 0.8


def trained():
    model = compose.Select(*NUMBERS) | linear_model.LogisticRegression()
    X, y = loans(300)
    for x, label in zip(X.to_dict("records"), y, strict=True):
        model.learn_one(x, label)
    return model


@pytest.mark.parametrize(
    "make",
    [Lenient, lambda: Strict(trained()), lambda: compose.Select(*NUMBERS) | Strict(trained())],
)
def test_monitoring_serves_the_models_own_decisions(make):
    (X, y), own = loans(800), make()
    X.loc[700:, "debt"] += 9
    model = CShiftClassifier(own, "sex", chunk_size=50, repair=Repair("monitor"))
    for x, label in zip(X.to_dict("records"), y, strict=True):
        assert model.predict_one(x) == own.predict_one(x)
        model.learn_one(x, label)
    assert model.version == 0


def test_monitoring_never_corrects_a_fitted_estimator():
    X, y = loans(3_000)
    estimator = FixedThresholdClassifier(LogisticRegression(), threshold=0.2).fit(numbers(X), y)
    model = CShiftClassifier(estimator, "sex", chunk_size=100, repair=Repair("monitor"))
    model.learn_many(X, y ^ (X.index > 1_500))
    assert model.report.n_alarms and model.version == 0
    assert_served(model, estimator, numbers(X), X)


@pytest.mark.parametrize("pos_val", [0, 1])
def test_a_score_of_threshold_or_more_is_favourable(pos_val):
    X, y = loans(200)
    estimator = lgbm().fit(numbers(X), y)
    scores = estimator.predict_proba(numbers(X))[:, pos_val]
    threshold = np.sort(scores)[40]
    model = CShiftClassifier(estimator, "sex", pos_val=pos_val, threshold=threshold)
    expected = np.where(scores >= threshold, pos_val, 1 - pos_val).tolist()
    assert model.predict_many(X).tolist() == expected
    assert list(map(model.predict_one, X.to_dict("records"))) == expected


@pytest.mark.parametrize("name", ["pipeline that drops the group", "fixed", "lightgbm"])
def test_no_harm_no_change(name):
    make, own, _ = ESTIMATORS[name]
    (X, y), (new, labels) = loans(1_500), loans(10_000, 1)
    estimator = make().fit(own(X), y)
    model, served = CShiftClassifier(estimator, "sex"), []
    for start in range(0, len(new), 1_000):
        part = slice(start, start + 1_000)
        served += model.predict_many(new[part]).tolist()
        model.learn_many(new[part], labels[part])
    assert np.mean(served == estimator.predict(own(new))) >= 0.99


def moved_by_age(model, X):
    young, old = (model.predict_proba_many(X[:200].assign(age=age)) for age in (-1.5, 1.5))
    return not young.equals(old)


@pytest.mark.parametrize("features", [None, [*NUMBERS, "age"]])
@pytest.mark.parametrize("max_gap", [None, 0.03])
def test_corrections_read_only_what_the_model_does(features, max_gap):
    X, y = loans(6_000)
    X["age"] += X.sex == "f"
    estimator = pipeline().fit(X, y)
    model = CShiftClassifier(estimator, "sex", max_gap=max_gap, repair=Repair(features=features))
    model.learn_many(X, y * ((X.index < 3_000) | (X.age < 1)))
    assert "age" in model.report.alarms[0].summary or max_gap
    assert moved_by_age(model, X) == bool(features)
    assert any("may not use" in note for note in model.report.notes) == (not features)


def test_a_feature_that_a_river_model_discards_moves_no_score():
    X, y = loans(5_000)
    X = X[[*NUMBERS, "age", "sex"]]
    own = compose.Discard("age") | preprocessing.StandardScaler()
    model = CShiftClassifier(own | linear_model.LogisticRegression(), "sex", warm_up=1_500)
    model.learn_many(X, y * ((X.index < 3_000) | (X.age < 0.5)))
    assert model.report.n_alarms and not moved_by_age(model, X)
