import datetime as dt
import math
import time

import pytest
import river.evaluate
from river import (
    active,
    base,
    compose,
    ensemble,
    linear_model,
    metrics,
    multiclass,
    naive_bayes,
    preprocessing,
    tree,
    utils,
)

from river_cshift.datasets import RotatedGaussians
from river_cshift.evaluate import iter_progressive_val_score, progressive_val_score
from river_cshift.metrics import DemographicParityDifference, EqualizedOddsDifference

DATA = RotatedGaussians(200, 200)


def logistic():
    return preprocessing.StandardScaler() | linear_model.LogisticRegression()


def sampler():
    return active.EntropySampler(logistic(), seed=0)


def sampler_in_pipeline():
    final = active.EntropySampler(linear_model.LogisticRegression(), seed=0)
    return preprocessing.StandardScaler() | final


class Echo(base.Classifier):
    """Predicts the feature "p", and keeps a log of its calls."""

    def __init__(self):
        self.log = []

    def predict_proba_one(self, x, **kwargs):
        self.log.append(("predict", kwargs))
        return {x["p"]: 1.0, not x["p"]: 0.0}

    def learn_one(self, x, y, **kwargs):
        self.log.append(("learn", kwargs))


class Server(Echo):
    n_learned = 7

    def serve_proba_one(self, x, id=None):
        self.log.append(("serve", {"id": id}))
        return {x["p"]: 1.0}

    def serve_one(self, x, id=None):
        return next(iter(self.serve_proba_one(x, id)))

    def learn_one(self, x, y, **kwargs):
        super().learn_one(x, y, **kwargs)
        self.n_learned += y


class ActiveServer(active.base.ActiveLearningClassifier):
    def serve_one(self, x, id=None):
        raise AssertionError("an active learner is queried")

    def _ask_for_label(self, x, y_pred):
        return x["p"]


ROWS = [
    ({"p": True, "g": "a", "wait": 5}, True),
    ({"p": False, "g": "b", "wait": 1}, True),
    ({"p": True, "g": "c", "wait": 3}, False),
]


@pytest.mark.parametrize("delay", [None, 30])
@pytest.mark.parametrize(
    "make", [logistic, tree.HoeffdingTreeClassifier, sampler, sampler_in_pipeline]
)
def test_agrees_with_rivers_evaluator(make, delay):
    ours = progressive_val_score(
        DATA,
        make(),
        metrics.Accuracy() + metrics.LogLoss() + EqualizedOddsDifference(),
        delay=delay,
    )
    both = metrics.Accuracy() + metrics.LogLoss()
    *_, last = river.evaluate.iter_progressive_val_score(DATA, make(), both, delay=delay, step=400)
    assert ours.get()[:2] == both.get()
    assert ours.n_rows == 400
    assert ours.n_scored == both[0].cm.n_samples
    assert ours.n_labelled == ours.n_learned == last.get("Samples used", 400)
    assert 0 < ours["EqualizedOddsDifference"] < 1


def test_late_labels_meet_their_own_prediction_and_group():
    metric = EqualizedOddsDifference()
    progressive_val_score(ROWS, Echo(), metric, delay="wait", sensitive="g")
    rates = metric.by_group
    assert (rates["a"]["true_positive"], rates["b"]["true_positive"]) == (1, 0)
    assert rates["c"]["false_positive"] == 1


@pytest.mark.parametrize("metric", [metrics.Accuracy, metrics.LogLoss])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_decisions_are_served_by_id_under_delay(metric, in_pipeline):
    server = Server()
    model = compose.Discard("g") | server if in_pipeline else server
    result = progressive_val_score(ROWS, model, metric(), delay="wait")
    calls = " ".join(f"{verb}{kwargs['id']}" for verb, kwargs in server.log)
    assert calls == "serve0 serve1 learn1 serve2 learn0 learn2"
    assert (result.n_labelled, result.n_learned) == (3, 2)


def test_nothing_is_served_without_delay():
    model = Server()
    progressive_val_score(ROWS, model, metrics.Accuracy())
    assert model.log == [("predict", {}), ("learn", {})] * 3


def test_an_active_server_gets_ids_and_only_the_labels_it_asked_for():
    inner = Echo()
    result = progressive_val_score(ROWS, ActiveServer(inner), metrics.Accuracy(), delay=10)
    calls = " ".join(f"{verb}{kwargs['id']}" for verb, kwargs in inner.log)
    assert calls == "predict0 predict1 predict2 learn0 learn2"
    assert (result.n_scored, result.n_labelled) == (3, 2)


@pytest.mark.parametrize("delay", [None, 1])
def test_weights_reach_learning_only_and_stay_in_the_callers_rows(delay):
    rows, model = [({"p": True}, True, {"w": w}) for w in (3.5, 0)], Echo()
    result = progressive_val_score(rows, model, metrics.Accuracy(), delay=delay)
    assert model.log == [("predict", {}), ("learn", {"w": 3.5}), ("predict", {})]
    assert [row[2] for row in rows] == [{"w": 3.5}, {"w": 0}]
    assert (result.n_labelled, result.n_learned) == (2, 1)


def test_unlabelled_rows_count_in_selection_rates_only():
    rows = [(x, None) for x, _ in ROWS]
    both = [metrics.Accuracy(), DemographicParityDifference()]
    result = progressive_val_score(rows, Echo(), both, sensitive="g")
    assert repr(result).startswith("Accuracy: undefined\nDemographicParityDifference: 100.00%")
    assert (result.n_rows, result.n_scored, result.n_labelled) == (3, 0, 0)


def test_windows_and_names():
    start = dt.datetime(2024, 1, 1)
    rows = [({**x, "t": start + dt.timedelta(days=i)}, y) for i, (x, y) in enumerate(ROWS)]
    several = [
        metrics.Accuracy(),
        metrics.Accuracy(),
        utils.Rolling(metrics.Accuracy, window_size=2),
        utils.Rolling(DemographicParityDifference, window_size=1),
        utils.TimeRolling(metrics.Accuracy, period=dt.timedelta(hours=1)),
    ]
    result = progressive_val_score(rows, Echo(), several, moment="t", sensitive=("g", "wait"))
    expected = {
        "Accuracy": 1 / 3,
        "Accuracy (2)": 1 / 3,
        "Accuracy@2": 0,
        "DemographicParityDifference@1": math.nan,
        "Accuracy@1:00:00": 0,
    }
    assert result.values == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(("step", "expected"), [(1, [1, 2, 3]), (2, [2, 3]), (9, [3]), (0, [3])])
def test_results_are_snapshots_and_the_last_always_comes(step, expected):
    results = list(iter_progressive_val_score(ROWS, Echo(), {"a": metrics.Accuracy()}, step=step))
    assert [(r.n_rows, r["a"]) for r in results] == [(n, 1 / n) for n in expected]


def test_an_empty_stream_is_undefined():
    assert math.isnan(progressive_val_score([], Echo(), metrics.Accuracy()).get())


def test_time_leaves_out_the_callers_work():
    for result in iter_progressive_val_score(ROWS, Echo(), metrics.Accuracy()):
        assert result.time < dt.timedelta(seconds=0.2)
        time.sleep(0.11)


def test_progress_and_printing(capsys):
    progressive_val_score(DATA, logistic(), metrics.Accuracy())
    assert capsys.readouterr() == ("", "")
    progressive_val_score(DATA, logistic(), metrics.Accuracy(), print_every=200, progress=True)
    out, err = capsys.readouterr()
    assert out.count("Accuracy") == 2
    assert "/400" in err


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        (DemographicParityDifference(), {}, "pass sensitive="),
        (DemographicParityDifference(), {"sensitive": "G"}, "did you mean 'g'"),
        (metrics.Accuracy, {}, "metric object"),
        ([], {}, "at least one"),
        (metrics.MAE(), {}, "does not work with"),
        (utils.TimeRolling(metrics.Accuracy, period=dt.timedelta(1)), {}, "pass moment="),
        (metrics.Accuracy(), {"print_every": -1}, "print_every"),
    ],
)
def test_bad_input_is_named_before_the_model_is_touched(metric, options, message):
    model = Echo()
    with pytest.raises((TypeError, ValueError), match=message):
        progressive_val_score(ROWS, model, metric, **options)
    assert not model.log


def test_an_attribute_that_no_row_has_warns():
    metric = DemographicParityDifference()
    with pytest.warns(UserWarning, match="no row had"):
        result = progressive_val_score(ROWS, Echo(), metric, sensitive="race")
    assert math.isnan(result.get())
    assert metric.by_group[None]["rows"] == 3


@pytest.mark.parametrize(
    "make",
    [
        naive_bayes.GaussianNB,
        lambda: preprocessing.StandardScaler() | naive_bayes.GaussianNB(),
        lambda: ensemble.BaggingClassifier(naive_bayes.GaussianNB(), 2, seed=0),
        lambda: compose.Discard("z") | multiclass.OneVsRestClassifier(linear_model.PAClassifier()),
    ],
)
def test_a_model_that_refuses_weights_learns_without_them(make):
    rows = [(x, y, {"w": 2.0}) for x, y in DATA]
    weighted = progressive_val_score(rows, make(), metrics.Accuracy())
    assert weighted.get() == progressive_val_score(DATA, make(), metrics.Accuracy()).get()


def test_weights_pass_through_an_ensemble_whose_members_take_them():
    model = ensemble.BaggingClassifier(Echo(), 5, seed=0)
    progressive_val_score([({"p": True}, True, {"w": 2})], model, metrics.Accuracy())
    assert any(("learn", {"w": 2}) in member.log for member in model.models)
