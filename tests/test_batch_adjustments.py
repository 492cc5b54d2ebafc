import importlib.util
import pickle

import numpy as np
import pytest
from river import checks
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from river_cshift.batch import CShift, SklearnClassifier, performance

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
ADJUSTMENTS = ["reweighing", "reductions", pytest.param("adversarial", marks=needs_torch)]
LR = LogisticRegression()
MLP = MLPClassifier((8,), learning_rate_init=0.03, max_iter=10, batch_size=100)


def sample(seed, n=1_000, cut=0.0):
    """The label depends on a merit and on the group, which the second feature gives away."""
    rng = np.random.default_rng(seed)
    group, merit = rng.integers(2, size=n), rng.normal(size=n)
    X = np.c_[5 + 2 * merit, group + rng.normal(0, 0.1, n)]
    return X, merit + 0.8 * (group - 0.5) + rng.normal(0, 0.7, n) > cut, group


def measure(predict, cut=0.0):
    X, y, group = sample(9, 2_000, cut)
    return performance(y, predict(X), sensitive_features=group)


def fitted(estimator, **settings):
    X, y, group = sample(0)
    model = CShift(make_pipeline(StandardScaler(), estimator), random_state=0, **settings)
    return model.fit(X, y, sensitive_features=group)


@pytest.mark.parametrize("update", ["retrain", "fine_tune"])
@pytest.mark.parametrize("estimator", [LR, MLP], ids=["LR", "MLP"])
@pytest.mark.parametrize("adjustment", ADJUSTMENTS)
def test_an_update_regains_accuracy_and_stays_fair(adjustment, estimator, update):
    unfair = measure(fitted(estimator, adjustment=None).predict)
    model = fitted(estimator, adjustment=adjustment, update=update)
    before = measure(model.predict, cut=0.8)
    X, y, group = sample(1, 2_000, cut=0.8)
    after = measure(model.adapt(X, y, sensitive_features=group).predict, cut=0.8)
    assert max(before.gap, after.gap) < 0.6 * unfair.gap
    assert after.accuracy > before.accuracy + 0.03


@pytest.mark.parametrize("adjustment", ADJUSTMENTS)
def test_a_row_always_gets_the_same_answer(adjustment):
    X, model = sample(1)[0], fitted(LR, adjustment=adjustment)
    said = model.predict(X)
    assert (model.predict(X[::-3]) == said[::-3]).all()
    assert (model.predict_proba(X).argmax(1) == said).all()
    assert (pickle.loads(pickle.dumps(model)).predict(X) == said).all()
    assert (fitted(LR, adjustment=adjustment).predict_proba(X) == model.predict_proba(X)).all()


@pytest.mark.parametrize("pos_val", [True, False])
def test_reductions_equalise_opportunity_for_the_favourable_label(pos_val):
    def gap(model):
        X, y, group = sample(0)
        right = model.predict(X) == y
        return np.ptp([right[(y == pos_val) & (group == g)].mean() for g in (0, 1)])

    model = fitted(LR, adjustment="reductions", criterion="equal_opportunity", pos_val=pos_val)
    assert gap(model) < 0.04 < 0.1 < gap(fitted(LR, adjustment=None))


def test_an_estimator_without_weights_is_reweighed_by_resampling():
    neighbours = KNeighborsClassifier(50)
    unfair = measure(fitted(neighbours, adjustment=None).predict)
    assert measure(fitted(neighbours).predict).gap < unfair.gap / 2


def test_fine_tuning_starts_from_the_model_and_keeps_its_scaling_and_settings():
    model = fitted(MLP, update="fine_tune")
    old, (X, y, group) = model.estimator_, sample(1)
    new = model.adapt(X + np.array([0.5, 0]), y, sensitive_features=group).estimator_
    assert (new[0].mean_ == old[0].mean_).all()
    assert new[1].get_params() == old[1].get_params()
    assert new[1].t_ == old[1].t_ + 5 * model.selected_.sum()
    assert 0 < np.abs(new[1].coefs_[0] - old[1].coefs_[0]).max() < 0.3


@needs_torch
def test_adversarial_debiasing_leaves_the_global_generator_alone():
    import torch

    before = torch.get_rng_state()
    fitted(LR, adjustment="adversarial", criterion="equalized_odds")
    assert torch.equal(before, torch.get_rng_state())


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"river-cshift\[adversarial\]"):
        fitted(LR, adjustment="adversarial")


def as_rows(X):
    return [{"merit": a, "proxy": b, "kind": "xy"[int(a > 5)]} for a, b in X.tolist()]


def stream_model(estimator=LR, n=1_000, **settings):
    X, y, group = sample(0, n)
    model = SklearnClassifier(estimator, **settings)
    model.learn_rows(as_rows(X), y.tolist(), [None, *group[1:].tolist()], [1.0] * n)
    return model


def predictor(model):
    return lambda X: [model.predict_one(x) for x in as_rows(X)]


@pytest.mark.parametrize("adjustment", ["reweighing", "reductions"])
def test_the_adapter_passes_rivers_checks(adjustment):
    checks.check_estimator(SklearnClassifier(LR, adjustment, window_size=100))


@pytest.mark.parametrize("adjustment", ADJUSTMENTS)
def test_the_adapter_applies_its_adjustment(adjustment):
    unfair = measure(predictor(stream_model(adjustment=None)))
    fair = measure(predictor(stream_model(adjustment=adjustment)))
    assert fair.gap < unfair.gap / 2
    assert fair.accuracy > unfair.accuracy - 0.06


def test_the_adapters_shortcut_for_logistic_regression_changes_no_probability():
    direct, piped = stream_model(), stream_model(make_pipeline(LR))
    for x in [*as_rows(sample(1, 5)[0]), {}, {"merit": None, "kind": "new"}]:
        assert direct.predict_proba_one(x) == pytest.approx(piped.predict_proba_one(x))


def test_the_adapter_honours_weights_and_needs_no_probabilities():
    X, y, group = sample(0)
    model = SklearnClassifier(LinearSVC())
    assert model.predict_proba_one({"merit": 1}) == {}
    model.learn_rows(as_rows(X), y.tolist(), group.tolist(), np.where(y, 5.0, 1.0).tolist())
    assert np.mean(predictor(model)(X[:300])) > y.mean() + 0.2


def test_the_adapter_refits_seldom_in_bounded_memory_and_follows_a_shift(monkeypatch):
    fits, fit = [], LogisticRegression.fit
    monkeypatch.setattr(LogisticRegression, "fit", lambda *a, **k: fits.append(1) or fit(*a, **k))
    model, sizes = SklearnClassifier(LR, window_size=500, refit_every=250), []
    for seed, cut in enumerate([0, 0, 0, 0, 1]):
        X, y, group = sample(seed, cut=cut)
        for i, x in enumerate(as_rows(X)):
            model.learn_one(x | {"id": f"{seed}-{i:04}"}, bool(y[i]), group=int(group[i]))
        sizes.append(len(pickle.dumps(model)))
    assert len(fits) < 25
    assert sizes[-1] < 1.05 * sizes[0]
    assert measure(predictor(model), cut=1).accuracy > 0.8


@pytest.mark.parametrize(
    ("row", "label", "group", "weight", "message"),
    [
        ({"merit": np.inf}, True, 0, 1, "infinite"),
        ({"merit": 1}, "yes", 0, 1, "True or False"),
        ({"merit": 1}, True, [0], 1, "hashable"),
        ({"merit": 1}, True, 0, -1, "weight"),
    ],
)
def test_the_adapter_takes_all_rows_or_none(row, label, group, weight, message):
    model = SklearnClassifier(LR, "reductions")
    before = pickle.dumps(model)
    with pytest.raises((ValueError, TypeError), match=message):
        model.learn_rows([{"merit": 0}, row], [False, label], [1, group], [1, weight])
    assert pickle.dumps(model) == before
