"""Rows and frames of every kind enter through one door, whole or not at all."""

import pickle
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import compose, linear_model, preprocessing, stream, utils
from sklearn.linear_model import LogisticRegression

from river_cshift import (
    ActiveCShiftClassifier,
    CShiftClassifier,
    CShiftDetector,
    Harm,
    Regions,
    Repair,
)
from tests.streams import Spy

SMALL = {"chunk_size": 200, "warm_up": 600}


def log(n=1_400, harm=lambda X: X.branch.isin([2, 7])):
    """Features, labels and decisions. In the second half, labels flip where there is `harm`."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 2)).round(2), columns=["a", "b"]).assign(
        branch=rng.integers(1, 10, n),
        town=rng.choice(["Leeds", "York", "Hull"], n),
        owner=rng.random(n) < 0.4,
        sex=rng.choice(["f", "m"], n),
    )
    y = (X.a + X.b + rng.normal(0, 0.4, n) > 0) ^ (harm(X) & (X.index >= n // 2))
    return X, y * 1, (X.a + X.b > 0) * 1


X, Y, P = log()
FITTED = LogisticRegression().fit(X[["a", "b"]][:700], Y[:700])
MODELS = {
    "detector": lambda **k: CShiftDetector("sex", **SMALL, **k),
    "river": lambda **k: CShiftClassifier(Spy(), "sex", **SMALL, **k),
    "fitted": lambda **k: CShiftClassifier(FITTED, "sex", **SMALL, **k),
    "active": lambda **k: ActiveCShiftClassifier(Spy(), "sex", **SMALL, **k),
}
every_model = pytest.mark.parametrize("kind", MODELS)


def many(model, X, y, p=P):
    if isinstance(model, CShiftDetector):
        model.update_many(X, y, p)
    else:
        model.learn_many(X, y)
    return model


def one(model, x, y, p=1, **keywords):
    if isinstance(model, CShiftDetector):
        model.update(x, y, p, **keywords)
    else:
        model.learn_one(x, y, **keywords)


def by_row(model, X, y, p=P):
    for row in zip(X.to_dict("records") if hasattr(X, "columns") else X, y, p, strict=True):
        one(model, *row)
    return model


def said(model):
    model.flush()
    return str(model.report), list(map(str, model.events))


def rules(model):
    return " ".join(region.rule for alarm in model.report.alarms for region in alarm.harmful)


def decimals(column):
    return column.map(lambda value: Decimal(str(value)))


def arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


DECIMAL = X.assign(a=decimals(X.a), branch=decimals(X.branch))
FORMS = {
    "polars": (pl.from_pandas(X), pl.from_pandas(Y), pl.from_pandas(P)),
    "arrow": (arrow(X), pa.chunked_array([Y[:5], Y[5:]]), pa.array(P)),
    "nullable": (X.convert_dtypes(), Y.astype("Int8"), P.astype("boolean")),
    "arrow in pandas": (X.convert_dtypes(dtype_backend="pyarrow"), Y.astype("int64[pyarrow]"), P),
    "decimals": (DECIMAL, decimals(Y), decimals(P)),
    "arrow decimals": (arrow(DECIMAL), pa.array(decimals(Y)), list(P)),
    "polars decimals": (pl.from_pandas(DECIMAL), pl.from_pandas(decimals(Y)), P.to_numpy()),
    "label frames": (X.astype(object), Y.to_frame(), pl.from_pandas(P.to_frame("p"))),
    "categories": (X.astype({"sex": "category", "town": "category"}), Y.astype("category"), P),
}


@pytest.mark.parametrize("kind", ["detector", "river", "fitted"])
def test_every_form_gives_one_result(kind):
    expected = said(many(MODELS[kind](), X, Y))
    assert "alarm" in "".join(expected[1])
    for name in FORMS if kind == "detector" else ("polars", "nullable", "arrow decimals"):
        assert said(many(MODELS[kind](), *FORMS[name])) == expected, name
    if kind != "fitted":
        assert said(by_row(MODELS[kind](), *FORMS["decimals"])) == expected


@pytest.mark.parametrize("kind", ["detector", "fitted", "active"])
def test_gaps_give_one_result(kind):
    rng = np.random.default_rng(1)
    gaps = X.convert_dtypes()
    for name in "branch", "town", "owner", "sex":
        gaps[name] = gaps[name].mask(rng.random(len(X)) < 0.1)
    y = Y.astype("Int64").mask(rng.random(len(X)) < 0.1)
    expected = said(many(MODELS[kind](), gaps, y))
    assert said(many(MODELS[kind](), pl.from_pandas(gaps), pl.from_pandas(y))) == expected
    assert said(many(MODELS[kind](), arrow(gaps), pa.array(y))) == expected
    assert kind == "fitted" or said(by_row(MODELS[kind](), gaps, y)) == expected


@pytest.mark.parametrize("classes", [(0, 1), (False, True), ("no", "yes")])
def test_probabilities_give_the_decision_and_the_score(classes):
    p = FITTED.predict_proba(X[["a", "b"]])
    frame, y = pd.DataFrame(p, columns=classes), np.take(classes, Y)
    make = lambda: MODELS["detector"](pos_val=classes[1])  # noqa: E731
    dicts = frame.to_dict("records")
    expected = said(by_row(make(), X, y, dicts))
    assert said(many(make(), X, y, dicts)) == said(many(make(), X, y, frame)) == expected
    # These libraries have only text for the names of columns.
    assert said(many(make(), X, y, pl.DataFrame(p, schema=list(map(str, classes))))) == expected


@every_model
def test_indexes_that_disagree_are_refused(kind):
    model = MODELS[kind]()
    with pytest.raises(ValueError, match="different indexes"):
        many(model, X, Y.sample(frac=1, random_state=0))
    assert model.n_rows == 0


@every_model
@pytest.mark.parametrize("library", [lambda frame: frame, arrow])
def test_a_declared_category_is_never_a_range(kind, library):
    model = many(MODELS[kind](), library(X.astype({"branch": "category"})), Y)
    assert model.report.alarms[0].harmful[0].rule.count("branch") == 1
    assert "2" in rules(model) and "7" in rules(model)
    assert "branch <" not in rules(model) and "branch ≥" not in rules(model)


def test_numbers_as_text_are_numbers(tmp_path):
    X, y, p = log(700, harm=lambda X: X.a > 0.8)
    X = X[["a", "b", "sex"]]
    X.to_csv(tmp_path / "log.csv", index=False)
    rows = [x for x, _ in stream.iter_csv(tmp_path / "log.csv")]
    text, numbers = by_row(MODELS["detector"](), rows, y, p), many(MODELS["detector"](), X, y, p)
    assert said(text) == said(numbers) and text.clusters == numbers.clusters
    assert said(many(MODELS["fitted"](), pd.DataFrame(rows), y)) == said(
        many(MODELS["fitted"](), X, y)
    )


def test_text_that_a_river_model_cannot_take_is_refused_by_name():
    model = CShiftClassifier(linear_model.LogisticRegression(), "sex")
    for feed in by_row, many:
        with pytest.raises((TypeError, ValueError), match="'a'"):
            feed(model, X[["a", "sex"]].astype(str), Y)
    assert model.n_rows == 0


@pytest.mark.parametrize("kind", ["detector", "fitted"])
def test_a_word_among_numbers_is_not_missing(kind):
    X, y, p = log(harm=lambda X: X.index % 6 == 0)
    X["income"] = (
        X.a.cumsum().astype(object).mask((X.index % 6 == 0) & (X.index >= 700), "withheld")
    )
    assert "withheld" in rules(many(MODELS[kind](), X, y, p))


@pytest.mark.parametrize("feed", [many, by_row])
@pytest.mark.parametrize(
    ("labels", "decisions"),
    [(("no", "yes"), ("N", "Y")), (("no", "yes"), (0, 1)), ((0, 1), ("0", "1")), ((-1, 1), (0, 1)),
     (("bad", "good"), ("refuse", "approve")), (("no", "yes"), ("No", "yes"))],
)  # fmt: skip
def test_decisions_spelt_unlike_labels_are_refused(feed, labels, decisions):
    with pytest.raises(ValueError, match=repr(decisions[0])):
        feed(MODELS["detector"](pos_val=labels[1]), X, np.take(labels, Y), np.take(decisions, P))


@pytest.mark.parametrize("labels", [("0", "1"), (-1, 1), (1, 2)])
def test_labels_spelt_unlike_a_fitted_estimators_classes_are_refused(labels):
    with pytest.raises(ValueError, match=repr(labels[labels[0] == 1])):
        many(MODELS["fitted"](), X, np.take(labels, Y))


@pytest.mark.parametrize("ids", [np.arange(len(X)), [f"loan {k}" for k in X.index]])
def test_what_comes_again_under_its_id_counts_once(ids):
    once, twice = MODELS["detector"](), MODELS["detector"]()
    for model, times in (once, 1), (twice, 2):
        for _ in range(times):
            model.update_many(X[:900], None, P[:900], id=ids[:900])
        for _ in range(times):
            model.add_labels(pl.Series(ids[:900]).reverse(), Y[:900].to_numpy()[::-1])
        model.update_many(X[900:], Y[900:], P[900:], id=ids[900:])
    twice.update_many(DECIMAL[800:1_000], Y[800:1_000], P[800:1_000], id=ids[800:1_000])
    twice.update(X.to_dict("records")[-1], Y.iloc[-1], P.iloc[-1], id=ids[-1])
    once.flush(), twice.flush()
    assert twice.n_rows == twice.report.labels["received"] == len(X)
    assert twice.report.accuracy == once.report.accuracy and twice.report.labels["repeated"] > 900


@every_model
def test_an_id_on_a_different_row_is_not_dropped(kind):
    model, x = MODELS[kind](), {"a": 1.0, "b": 1.0, "sex": "f"}
    others = [x | {"a": 2.0}, x | {"sex": "m"}, x | {"c": 1.0}, {"a": 1.0, "b": 1.0}]
    for row in [x, *others] * 2:
        if kind == "active":
            model.query_one(row, id=7)
        one(model, row, 1, id=7)
    model.flush()
    assert model.n_rows == model.report.labels["received"] == 5
    assert "had the id of a different one" in " ".join(model.report.notes)


def test_a_label_finds_its_own_row_under_a_reused_id():
    model, rows = MODELS["detector"](), [{"a": float(k), "sex": "f"} for k in range(10)]
    for k, x in enumerate(rows):
        model.update(x, None, k < 5, id=7)
    for k, x in reversed(list(enumerate(rows))):
        model.add_label(x, k < 5, id=7)
    model.flush()
    assert model.report.accuracy.before.value == 1


@every_model
def test_nested_settings_expand(kind):
    grid = {"harm": {"criterion": ["equalized_odds"], "horizon": [5, 6]}, "chunk_size": [50]}
    for model in MODELS[kind](), MODELS[kind](harm=Harm(min_ratio=0.8)):
        models = utils.expand_param_grid(model, grid)
        assert [(m.harm.horizon, m.chunk_size) for m in models] == [(5, 50), (6, 50)]
        assert models[0].harm.min_ratio == (model.harm and 0.8)


def test_the_wrapped_models_settings_expand():
    model = CShiftClassifier(linear_model.LogisticRegression(), "sex")
    grid = {"classifier": {"l2": [0.1, 0.2]}, "repair": [(Repair, {"share": [0.3]})]}
    models = utils.expand_param_grid(model, grid)
    assert [(m.classifier.l2, m.repair.share) for m in models] == [(0.1, 0.3), (0.2, 0.3)]


@pytest.mark.parametrize("kind", ["detector", "river", "active"])
def test_two_threads_lose_nothing(kind):
    model, errors = MODELS[kind](), []

    def feed():
        try:
            for k, x in enumerate(X[:500].to_dict("records")):
                one(model, x, Y[k])
                if not k % 100:
                    assert model.report.rows <= model.n_rows
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=feed) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    model.flush()
    assert not errors and model.n_rows == model.report.labels["received"] == 1_000


BAD_ROWS = {
    "infinite": ({"a": np.inf}, 1),
    "infinite decimal": ({"a": Decimal("Infinity")}, 1),
    "a score for a label": ({"sex": "new"}, 0.7),
    "a list for a label": ({"sex": "new"}, [1]),
    "text for a label": ({"sex": "new", "town": "Bath"}, "yes"),
    "a person for a group": ({"sex": "ann@example.org"}, 1),
    "a list for a group": ({"sex": ["f"]}, 1),
}


@every_model
@pytest.mark.parametrize("n", [3, 650])
def test_a_refused_call_leaves_no_trace(kind, n):
    model = many(MODELS[kind](), X[:n], Y[:n], P[:n])
    before, good = pickle.dumps(model), X[:300].to_dict("records")
    for name, (change, y) in BAD_ROWS.items():
        with pytest.raises((TypeError, ValueError)):
            one(model, good[0] | change, y, id=1)
        with pytest.raises((TypeError, ValueError)):
            many(model, pd.DataFrame([*good, good[0] | change]), [*Y[:300], y], P[:301])
        assert pickle.dumps(model) == before, name


@every_model
def test_a_transformer_learns_nothing_from_a_refused_call(kind):
    model = MODELS[kind](regions=Regions(compose.Select("town") | preprocessing.OneHotEncoder()))
    before = pickle.dumps(model)
    with pytest.raises(KeyError, match="town"):
        many(model, X.assign(town=X.town.mask(X.index == 9)), Y)
    with pytest.raises(ValueError, match="not a class label"):
        one(model, X.to_dict("records")[0], 0.7)
    assert pickle.dumps(model) == before
