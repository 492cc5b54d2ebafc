"""Frames around river models: the rows' results, from few calls of the model."""

import pandas as pd
import polars as pl
import pytest
from river import compose, linear_model, optim, preprocessing

from river_cshift import CShiftClassifier, Repair, ops
from tests.streams import applicants, flipped

ROWS = [
    (x | {"years": round(3 * x["d"]), "owner": x["c"] > 0}, y)
    for x, y in flipped(applicants(9_000, tilt=0.5), 6_500)
]
X, Y = pd.DataFrame([x for x, _ in ROWS]), pd.Series([y for _, y in ROWS])


class Counted(linear_model.LogisticRegression):
    calls = 0

    def predict_proba_one(self, x):
        Counted.calls += 1
        return super().predict_proba_one(x)

    def predict_proba_many(self, X):
        return super().predict_proba_many(X)


class Cautious(linear_model.LogisticRegression):
    """Its inherited method on frames no longer says what it does to a row."""

    def predict_proba_one(self, x):
        p = super().predict_proba_one(x)[True] * (x["d"] < 1.5)
        return {False: 1 - p, True: p}


def wrapped(final=linear_model.LogisticRegression, **settings):
    quick = final(optim.SGD(0.05))  # it stops growing within these rows
    return CShiftClassifier(preprocessing.StandardScaler() | quick, "g", **settings)


def feed(model, X, y, size):
    for first in range(0, len(X), size):
        model.learn_many(X[first : first + size], y[first : first + size])
    return model


def assert_same(many, one, X=X):
    assert (many.n_learned, many.version) == (one.n_learned, one.version)
    assert [event.message for event in many.events] == [event.message for event in one.events]
    rows = X[-200:].to_dict("records")
    expected = pd.DataFrame(map(one.predict_proba_one, rows), X.index[-200:])
    pd.testing.assert_frame_equal(many.predict_proba_many(X[-200:]), expected, check_like=True)
    assert many.predict_many(X[-200:]).tolist() == list(map(one.predict_one, rows))


def by_row(model, X=X, y=Y):
    for x, label in zip(X.to_dict("records"), y.tolist(), strict=True):
        model.learn_one(x, label)
    return model


@pytest.fixture(scope="module")
def one():
    model = by_row(wrapped())
    assert model.n_learned < 7_500 and model.report.n_alarms and model.report.corrections
    return model


@pytest.mark.parametrize("size", [333, 9_000])
def test_frames_of_any_size_give_the_rows_results(one, size):
    assert_same(feed(wrapped(), X, Y, size), one)


def test_polars_frames_do_too_across_a_restart_within_a_chunk(one, tmp_path):
    frame, y = pl.from_pandas(X), pl.from_pandas(Y)
    ops.save(feed(wrapped(), frame[:6_250], y[:6_250], 1_250), tmp_path / "model")
    assert_same(feed(ops.load(tmp_path / "model"), frame[6_250:], y[6_250:], 1_000), one)


@pytest.mark.parametrize(
    "settings",
    [
        {"final": Cautious},
        {"threshold": 0.7, "pos_val": False},
        {"published": True},
        {"repair": Repair(approval="manual")},
    ],
    ids=str,
)
def test_other_models_and_settings_give_the_rows_results(settings):
    some, y = X[:6_000], Y[:6_000]
    assert_same(feed(wrapped(**settings), some, y, 700), by_row(wrapped(**settings), some, y))


def test_missing_values_and_text_labels_give_the_rows_results():
    gaps = X.assign(a=X.a.mask(X.index % 1_700 == 1_699))
    y = Y.map({True: "repaid", False: "lost"}).astype(object).mask(Y.index % 9 == 0, None)
    many, one = feed(wrapped(pos_val="repaid"), gaps, y, 800), wrapped(pos_val="repaid")
    assert_same(many, by_row(one, gaps, y), gaps)


def test_a_settled_model_is_seldom_asked_about_single_rows():
    model = feed(wrapped(Counted), X[:5_500], Y[:5_500], 5_500)
    Counted.calls = 0
    model.predict_many(X[5_500:6_500])
    model.learn_many(X[5_500:6_500], Y[5_500:6_500])
    assert Counted.calls < 100  # the guard asks about the rows that are learned


def test_a_row_that_a_step_of_the_pipeline_refuses_refuses_the_whole_frame():
    model = CShiftClassifier(compose.Select("a", "b") | linear_model.LogisticRegression(), "g")
    with pytest.raises(KeyError):
        model.learn_many(X.assign(a=X.a.mask(X.index == 700))[:1_000], Y[:1_000])
    assert model.n_rows == 0


def test_labels_in_a_frame_find_their_decisions_by_id():
    model = feed(wrapped(), X[:100], Y[:100], 100)
    for k, (x, _) in enumerate(ROWS[100:150]):
        model.serve_one(x, id=k)
    model.learn_many(X[100:150], Y[100:150], id=range(50))
    model.flush()
    assert (model.report.labels["waiting"], model.report.labels["unmatched"]) == (0, 0)


def test_a_label_that_has_not_come_yet_keeps_its_type():
    model = wrapped(pos_val="ok", threshold=0.999)
    model.learn_many(X[:20], ["ok"] * 20)
    assert model.predict_many(X[:3]).tolist() == [model.predict_one(x) for x, _ in ROWS[:3]]
