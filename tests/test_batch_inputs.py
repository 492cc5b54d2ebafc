"""What `batch.CShift` takes, what it refuses, and how weights reach the estimator."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from river_cshift.batch import CShift, performance


def sample(seed=0, n=400):
    rng = np.random.default_rng(seed)
    sex = rng.integers(2, size=n)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": sex + rng.normal(0, 0.3, n)})
    y = (X.a + X.b + rng.normal(0, 0.7, n) > 0.5 + seed / 2).astype(int)
    return X, y, pd.Series(sex).map({0: "f", 1: "m"})


def trained(estimator, read=lambda *rows: rows, **settings):
    model = CShift(estimator, random_state=0, **settings)
    for seed, step in enumerate((model.fit, model.adapt)):
        X, y, sex = read(*sample(seed))
        step(X, y, sensitive_features=sex)
    return model


@pytest.mark.parametrize("names", [("denied", "approved"), (2, 1)])
def test_the_favourable_label_is_asked_for_where_groups_need_it(names):
    X, y, sex = sample()
    y = y.map(dict(enumerate(names)))
    with pytest.raises(ValueError, match=r"favourable.*pos_val"):
        CShift(LogisticRegression()).fit(X, y, sensitive_features=sex)
    CShift(LogisticRegression(), pos_val=names[1]).fit(X, y, sensitive_features=sex)
    blind = CShift(LogisticRegression(), adjustment=None).fit(X, y).adapt(X, y).adapt(X, y)
    with pytest.raises(ValueError, match="pos_val"):
        blind.adapt(X, y, sensitive_features=sex)


def test_performance_refuses_what_it_would_have_to_guess():
    y, sex = pd.Series(["no", "yes", "no", "yes"]), list("ffmm")
    assert performance(y, ["no", "yes", "no", "no"], sensitive_features=sex).gap == 0.5
    for y_pred, message in [
        (["no", "yes", "no", "maybe"], "pos_val"),
        (list("NYNY"), "written"),
        (y[::-1], "different indexes"),
    ]:
        with pytest.raises(ValueError, match=message):
            performance(y, y_pred, sensitive_features=sex)


def test_indexes_that_disagree_are_refused():
    (X, y, sex), model = sample(), trained(LogisticRegression())
    before = pickle.dumps(model)
    for call in (
        lambda: model.fit(X, y[::-1], sensitive_features=sex),
        lambda: model.adapt(X, y, sensitive_features=sex[::-1]),
        lambda: model.adapt(X, y, sensitive_features=sex, selected=y[::-1]),
        lambda: model.score(X, y[::-1]),
    ):
        with pytest.raises(ValueError, match="different indexes"):
            call()
    assert pickle.dumps(model) == before


def mixed(X, y, sex):
    X = X.round(2).assign(
        loans=np.where(X.index % 9, X.index % 4, np.nan),
        owner=X.index % 3 == 0,
        job=pd.Series(["clerk", "nurse", None, "driver"] * 100),
        town=pd.Categorical(["x", "y"] * 200),
    )
    return X, y, sex.where(X.index % 11 > 0)


def decimal(values):
    return values.map(lambda value: Decimal(str(value)))


def exact(X, y, sex):
    return X.assign(a=decimal(X.a)), decimal(y), sex


FORMS = {
    "polars": lambda *rows: map(pl.from_pandas, rows),
    "polars decimals": lambda *rows: map(pl.from_pandas, exact(*rows)),
    "arrow": lambda X, y, sex: (pa.table(X), pa.chunked_array([y]), pa.array(sex)),
    "arrow frames": lambda X, y, sex: (
        pa.record_batch(X),
        pa.table({"y": y}),
        pa.table({"s": sex}),
    ),
    "decimals": exact,
    "nullable": lambda *rows: (part.convert_dtypes() for part in rows),
    "arrow types": lambda *rows: (part.convert_dtypes(dtype_backend="pyarrow") for part in rows),
    "label frame": lambda X, y, sex: (X, y.to_frame(), sex.to_frame()),
    "category labels": lambda X, y, sex: (X, y.astype("category"), sex.astype("category")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_model(form):
    numbers = make_column_selector(dtype_include=["number", "bool"])
    encoder = make_column_transformer((SimpleImputer(), numbers), remainder=OneHotEncoder())
    estimator = make_pipeline(encoder, LogisticRegression())
    expected = trained(estimator, mixed)
    model = trained(estimator, lambda *rows: FORMS[form](*mixed(*rows)))
    (X, y, _), (other_X, other_y, _) = mixed(*sample(2)), FORMS[form](*mixed(*sample(2)))
    assert (model.regions_ == expected.regions_).all()
    assert model.predict_proba(other_X) == pytest.approx(expected.predict_proba(X))
    assert model.score(other_X, other_y) == expected.score(X, y)


def test_an_array_of_decimals_is_read_as_numbers():
    model = trained(LogisticRegression(), lambda X, y, sex: (decimal(X).to_numpy(), y, sex))
    assert (model.regions_ == trained(LogisticRegression()).regions_).all()


class Weighted(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        assert len(np.unique(X, axis=0)) == len(X), "a row was repeated"
        self.weighted_ = sample_weight is not None
        return super().fit(X, y, sample_weight)


class Unweighted(Weighted):
    def fit(self, X, y):
        return super().fit(X, y)


def search(estimator, grid):
    return GridSearchCV(estimator, grid, cv=2, error_score="raise")


PIPELINE = Pipeline([("scale", StandardScaler()), ("last", Weighted())])


@pytest.mark.parametrize(
    ("estimator", "adjustment"),
    [
        (search(Weighted(), {"tol": [1e-4]}), "reweighing"),
        (search(Unweighted(), {"tol": [1e-4]}), "reweighing"),
        (search(PIPELINE, {"last__tol": [1e-4]}), "reweighing"),
        (search(PIPELINE, {"last": [Unweighted()]}), "reweighing"),
        (CalibratedClassifierCV(Weighted(), cv=2, ensemble=False), "reductions"),
    ],
)
def test_inner_cross_validation_never_meets_a_row_twice(estimator, adjustment):
    def gap(model):
        X, y, sex = sample(0, 3_000)
        return performance(y, model.predict(X), sensitive_features=sex).gap

    unfair = trained(LogisticRegression(), adjustment=None)
    assert gap(trained(estimator, adjustment=adjustment)) < 0.75 * gap(unfair)


def test_a_search_gets_the_weights_themselves():
    assert trained(search(Weighted(), {"tol": [1e-4]})).estimator_.best_estimator_.weighted_
    assert trained(search(PIPELINE, {"last__tol": [1e-4]})).estimator_.best_estimator_[-1].weighted_


@pytest.mark.parametrize("adjustment", ["reweighing", "reductions"])
def test_the_decision_function_agrees_with_the_decisions(adjustment):
    X, model = sample(2)[0], trained(LinearSVC(), adjustment=adjustment)
    assert ((model.decision_function(X) > 0) == model.predict(X)).all()
    assert hasattr(CShift(HistGradientBoostingClassifier()), "decision_function")
    assert not hasattr(CShift(KNeighborsClassifier()), "decision_function")
