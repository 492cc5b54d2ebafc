import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics
from scipy.cluster import hierarchy
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from river_cshift.batch import CShift, performance
from river_cshift.cluster import Clusters, complete_linkage, merge
from river_cshift.datasets import ACSIncome, Lending


def sample(seed, n=1_000, cut=0.0):
    """Two features, a group tied to the second, and a label whose boundary moves with `cut`."""
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=n)
    X = rng.normal(size=(n, 2)) + np.outer(group, [0, 1])
    return X, (X[:, 0] + X[:, 1] / 2 + rng.normal(0, 0.5, n) > cut).astype(int), group


def fitted(rows=None, **settings):
    X, y, group = rows or sample(0)
    model = CShift(LogisticRegression(), random_state=0, **settings)
    return model.fit(X, y, sensitive_features=group)


def adapt(model, rows, **options):
    return model.adapt(rows[0], rows[1], sensitive_features=rows[2], **options)


@pytest.mark.filterwarnings("ignore:sensitive_features names fewer")
@parametrize_with_checks([CShift(LogisticRegression())])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_published_selection_is_algorithm_1():
    (X0, y0, z0), (X1, y1, z1) = sample(0, 300), sample(1, 200, cut=1)
    settings = {"distance_threshold": 1.5, "fairness_weight": 0.3, "harm_threshold": 0.1}
    model = fitted((X0, y0, z0), published=True, **settings)
    X, y, z, new = np.r_[X0, X1], np.r_[y0, y1], np.r_[z0, z1], np.arange(500) >= 300
    said = model.predict(X)
    tree = hierarchy.linkage((X - X0.mean(0)) / X0.std(0), "complete")
    cluster = hierarchy.fcluster(tree, 1.5, "distance")
    favoured = z == np.argmax([said[~new & (z == g)].mean() for g in (0, 1)])

    def fair(rows):
        a, b = said[rows & favoured], said[rows & ~favoured]
        return a.mean() - b.mean() if len(a) and len(b) else 0

    right, regions = said == y, [cluster == c for c in cluster[new]]
    accuracy = np.array([right[~new].mean() - right[rows & new].mean() for rows in regions])
    fairness = np.array([fair(rows) - fair(rows & ~new) for rows in regions])
    expected = 0.7 * accuracy / abs(accuracy).max() + 0.3 * fairness / abs(fairness).max()

    adapt(model, (X1, y1, z1))
    assert model.harm_scores_ == pytest.approx(expected)
    assert (model.selected_ == (expected > 0.1)).all()
    assert 0 < model.selected_.sum() < 200
    kept = np.r_[np.ones(300, bool), model.selected_]
    retrained = fitted((X[kept], y[kept], z[kept]))
    assert model.estimator_.coef_ == pytest.approx(retrained.estimator_.coef_)


def test_later_batches_are_merged_into_the_earlier_clusters():
    chunks = [sample(seed, 300, cut=seed / 2) for seed in range(4)]
    model = fitted(chunks[0], published=True, distance_threshold=1.0)
    clusters = None
    for number, chunk in enumerate(chunks):
        points = (chunk[0] - chunks[0][0].mean(0)) / chunks[0][0].std(0)
        labels, said = complete_linkage(points, 1.0), model.predict(chunk[0])
        if clusters is None:
            clusters = Clusters.of(points, labels, said)
            continue
        clusters, merged, _ = merge(clusters, points, labels, said, 1.0)
        adapt(model, chunk)
        if number > 1:
            assert (model.regions_ == merged).all()
            assert (merged != labels).any()


def test_the_budget_goes_to_the_region_that_changed():
    X, y, group = sample(1, 2_000)
    changed = X[:, 0] > 1
    model = adapt(fitted(budget=0.1), (X, np.where(changed, 0, y), group))
    assert model.selected_.sum() == 200
    assert changed[model.selected_].mean() > 0.4 > 0.2 > changed.mean()
    assert model.selected_[model.harm_scores_ == model.harm_scores_.max()].sum() >= 50


def test_the_selection_stands_for_the_whole_batch():
    batch, (X, _, _) = sample(1, 3_000, cut=1), sample(2, 5_000)
    full = adapt(fitted(), batch, selected=np.ones(3_000, bool)).predict(X)
    model = adapt(fitted(), batch)
    unweighted = adapt(fitted(), batch, selected=model.selected_)
    assert (model.predict(X) != full).mean() < (unweighted.predict(X) != full).mean() / 2
    assert adapt(fitted(budget=1), batch).selected_.all()


@pytest.mark.parametrize("settings", [{"forget": True}, {"update": "fine_tune"}])
def test_leaving_stale_rows_out_follows_a_shift_further(settings):
    batch, (X, y, _) = sample(1, cut=1), sample(2, 5_000, cut=1)
    frozen, kept = fitted().score(X, y), adapt(fitted(), batch).score(X, y)
    model = adapt(fitted(**settings), batch)
    assert frozen + 0.03 < kept < model.score(X, y) - 0.03
    assert model.selected_.sum() == 400


@pytest.mark.parametrize("settings", [{"forget": True}, {"update": "fine_tune"}])
def test_a_tiny_batch_of_one_class_does_not_wreck_the_model(settings):
    (X, _, group), test = sample(1, 5), sample(2)[:2]
    batch = X, np.zeros(5, int), group
    assert adapt(fitted(**settings), batch).score(*test) > fitted().score(*test) - 0.03
    assert adapt(fitted(published=True, **settings), batch).predict_proba(X).shape == (5, 2)


def test_nothing_selected_leaves_the_model_alone():
    model = fitted(harm_threshold=1)
    before = model.estimator_
    assert not adapt(model, sample(1, cut=1)).selected_.any()
    assert model.estimator_ is before


def test_the_clustering_does_not_see_a_copy_of_the_sensitive_column():
    def with_copies(rows):
        return np.c_[rows[0], rows[2], 1 - rows[2]], rows[1], rows[2]

    seeing = adapt(fitted(with_copies(sample(0))), with_copies(sample(1)))
    assert (seeing.regions_ == adapt(fitted(), sample(1)).regions_).all()


def test_a_pickle_resumes_exactly_and_the_callers_arrays_are_not_kept():
    rows = sample(0)
    model = adapt(fitted(rows), sample(1, cut=1))
    twin = pickle.loads(pickle.dumps(model))
    untouched = fitted(rows)
    rows[0][:], rows[1][:] = 0, 0
    adapt(untouched, sample(1, cut=1))
    for seed in (2, 3):
        for each in (model, twin, untouched):
            adapt(each, sample(seed, cut=1))
    assert (model.estimator_.coef_ == twin.estimator_.coef_).all()
    assert (model.estimator_.coef_ == untouched.estimator_.coef_).all()


@pytest.mark.parametrize("native", [False, True])
def test_frames_with_categories_gaps_intersections_and_named_labels(native):
    X, y = Lending(600, 1_200).to_frame()
    y = y.map({True: "repaid", False: "unpaid"})
    groups = pd.DataFrame({"sex": X.pop("sex"), "rents": X["housing"] == "rent"})
    groups.loc[::9, "sex"] = None
    X.loc[1_000::7, "purpose"] = "boat"
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((encoder, ["housing", "purpose"]), remainder=StandardScaler())
    estimator = make_pipeline(columns, LogisticRegression())
    if native:
        X.loc[::11, "debt"] = np.nan
        estimator = HistGradientBoostingClassifier(max_iter=15)
    model = CShift(estimator, pos_val="repaid", random_state=0)
    for start, step in ((0, model.fit), (600, model.adapt), (1_200, model.adapt)):
        part = slice(start, start + 600)
        batch = X[part].astype({"housing": "category", "purpose": "category"})
        step(batch, y[part], sensitive_features=groups[part])
    assert 0 < model.selected_.sum() <= 240
    assert model.score(batch, y[part]) > y[part].value_counts(normalize=True).max() + 0.1


def test_three_classes_and_a_group_that_arrives_late():
    def rows(seed, cut):
        X, y, group = sample(seed, cut=cut)
        return X, y + (X[:, 0] > 1.5 + cut), np.where(np.arange(1_000) < 100 * seed, 7, group)

    model = fitted(rows(0, 0))
    before = model.score(*rows(4, 1)[:2])
    for seed in (1, 2, 3):
        adapt(model, rows(seed, 1))
    assert model.score(*rows(4, 1)[:2]) > before + 0.1


def test_rows_that_are_all_alike():
    rows = np.ones((40, 1)), np.arange(40) % 2, np.arange(40) // 20
    assert (adapt(adapt(fitted(rows), rows), rows).regions_ == 0).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"adjustment": "reweighting"}, "adjustment must be one of 'reweighing'"),
        ({"update": "tune"}, "update must be one of"),
        ({"criterion": "parity"}, "criterion must be one of"),
        ({"budget": 40}, "budget must be a number above 0 and at most 1"),
        ({"fairness_weight": 2}, "fairness_weight must be"),
        ({"harm_threshold": np.nan}, "harm_threshold must be"),
        ({"distance_threshold": 0}, "distance_threshold must be"),
        ({"pos_val": "yes"}, r"not among the labels \[0, 1\]"),
        ({"estimator": LinearRegression()}, "must be a scikit-learn classifier"),
        ({"estimator": HistGradientBoostingClassifier(), "update": "fine_tune"}, "needs an MLP"),
        ({"estimator": HistGradientBoostingClassifier(), "adjustment": "adversarial"}, "needs a L"),
    ],
)
def test_a_bad_setting_is_named_and_leaves_the_model_unfitted(settings, message):
    X, y, group = sample(0, 50)
    model = CShift(LogisticRegression()).set_params(**settings)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X, y, sensitive_features=group)
    assert not [name for name in vars(model) if name.endswith("_")]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y, g: (X[:, :1], y, g), "expecting 2 features"),
        (lambda X, y, g: (X, y[1:], g), "inconsistent numbers"),
        (lambda X, y, g: (X, y + 1, g), r"labels that fit did not see: \[2\]"),
        (lambda X, y, g: (X, np.where(g, y, np.nan), g), "y has missing values"),
        (lambda X, y, g: (X, y, None), "adapt needs them too"),
        (lambda X, y, g: (X, y, "sex"), "a value for each of the 1,000 rows"),
        (lambda X, y, g: (X, y, g.astype(str)), "none of the groups"),
        (lambda X, y, g: (X, y, X[:, 0]), "too many distinct values"),
        (lambda X, y, g: (X + np.inf, y, g), "infinity"),
    ],
)
def test_a_bad_batch_is_refused_and_changes_nothing(spoil, message):
    model = fitted()
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        adapt(model, spoil(*sample(1)))
    assert pickle.dumps(model) == before


def test_an_update_that_fails_changes_nothing(monkeypatch):
    model = adapt(adapt(fitted(), sample(1)), sample(2))
    twin = copy.deepcopy(model)
    with monkeypatch.context() as patch:
        patch.setattr(LogisticRegression, "fit", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            adapt(model, sample(3, cut=1))
    assert (adapt(model, sample(4)).harm_scores_ == adapt(twin, sample(4)).harm_scores_).all()
    assert (model.estimator_.coef_ == twin.estimator_.coef_).all()


def test_fitting_without_groups_warns_that_nothing_is_made_fair():
    with pytest.warns(UserWarning, match="no fairness adjustment"):
        CShift(LogisticRegression()).fit(*sample(0)[:2])


def test_performance_agrees_with_fairlearn():
    _, y, group = sample(0)
    group, y_pred = group + (np.arange(1_000) % 5 == 0), sample(0, cut=0.5)[1] ^ (group > y)
    ours = performance(y, y_pred, sensitive_features=group)
    given = {"y_true": y, "y_pred": y_pred, "sensitive_features": group}
    parity, odds = metrics.demographic_parity_difference, metrics.equalized_odds_difference
    assert ours.gap == pytest.approx(parity(**given))
    assert ours.dp == pytest.approx(parity(**given, method="to_overall"))
    assert ours.eo == pytest.approx(odds(**given, method="to_overall"))
    assert np.isnan(performance(y, y_pred, sensitive_features=np.ones(1_000)).dp)


def test_the_defaults_come_within_a_point_of_every_row_from_two_fifths_of_them(data):
    (X0, y0), (X, y) = (ACSIncome(state, data).to_frame() for state in ("MO", "NJ"))
    model = CShift(make_pipeline(StandardScaler(), LogisticRegression()), random_state=0)
    model.fit(X0[:19_000], y0[:19_000], sensitive_features=X0["SEX"][:19_000])
    batch, test = (X[:10_000], y[:10_000], X["SEX"][:10_000]), (X[10_000:], y[10_000:])
    frozen = model.score(*test)
    full = adapt(copy.deepcopy(model), batch, selected=np.ones(10_000, bool)).score(*test)
    assert adapt(model, batch).score(*test) > full - 0.01 > frozen
    assert model.selected_.mean() <= 0.4
