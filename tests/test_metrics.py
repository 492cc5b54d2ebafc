import functools
import math
import pickle
import time
import timeit
from decimal import Decimal

import fairlearn.metrics as fl
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import river.evaluate
import river.metrics
from river import naive_bayes, utils
from sklearn import metrics as sk

from river_cshift import datasets, metrics


def spread(*functions):
    def oracle(y, p, sensitive_features, sample_weight):
        return max(
            fl.MetricFrame(
                metrics=function,
                y_true=y,
                y_pred=p,
                sensitive_features=sensitive_features,
                sample_params={"sample_weight": sample_weight},
            ).difference()
            for function in functions
        )

    return oracle


def fn_per_fp(y, p, sample_weight):
    _, fp, fn, _ = sk.confusion_matrix(y, p, sample_weight=sample_weight).ravel()
    return fn / fp


def npv(y, p, sample_weight):
    return sk.precision_score(y, p, pos_label=0, sample_weight=sample_weight)


def entropy(alpha):
    def oracle(y, p, sensitive_features, sample_weight):
        b = (p - y + 1) / np.average(p - y + 1, weights=sample_weight)
        terms = b * np.log(b + (b == 0)) if alpha == 1 else (b**alpha - 1) / (alpha**2 - alpha)
        return np.average(terms, weights=sample_weight)

    return oracle


def impact(y, p, sensitive_features, sample_weight):
    a = sensitive_features == "a"
    return np.average(p, weights=sample_weight * a) / np.average(p, weights=sample_weight * ~a)


P = functools.partial
ORACLES = {
    metrics.DemographicParityDifference: fl.demographic_parity_difference,
    metrics.DemographicParityRatio: fl.demographic_parity_ratio,
    metrics.DemographicParityDistance: P(fl.demographic_parity_difference, method="to_overall"),
    metrics.EqualOpportunityDifference: fl.equal_opportunity_difference,
    metrics.EqualizedOddsDifference: fl.equalized_odds_difference,
    metrics.EqualizedOddsDistance: P(fl.equalized_odds_difference, method="to_overall"),
    metrics.AverageOddsDifference: P(fl.equalized_odds_difference, agg="mean"),
    metrics.AccuracyDifference: spread(sk.accuracy_score),
    metrics.ConditionalUseAccuracyDifference: spread(sk.precision_score, npv),
    metrics.TreatmentEqualityDifference: spread(fn_per_fp),
    P(metrics.DisparateImpact, "a"): impact,
    metrics.GeneralizedEntropyIndex: entropy(2),
    P(metrics.GeneralizedEntropyIndex, 0.5): entropy(0.5),
    metrics.TheilIndex: entropy(1),
}
every_metric = pytest.mark.parametrize("make", ORACLES, ids=lambda make: type(make()).__name__)


def sample(seed, n=300):
    rng = np.random.default_rng(seed)
    y, p = rng.integers(2, size=(2, n))
    return y, p, rng.uniform(0.1, 3, n), rng.choice(list("abc"), n, p=[0.5, 0.3, 0.2])


def feed(metric, *columns):
    for y, p, w, g in zip(*columns, strict=True):
        metric.update(y, p, w, group=g)
    return metric


def same(a, b):
    return a.get() == pytest.approx(b.get(), nan_ok=True)


@every_metric
@pytest.mark.parametrize("seed", range(2))
def test_agrees_with_the_oracle(make, seed):
    y, p, w, g = sample(seed)
    expected = pytest.approx(ORACLES[make](y, p, sensitive_features=g, sample_weight=w))
    assert feed(make(), y, p, w, g).get() == expected
    batch = make()
    batch.update_many(pd.Series(y), p, w.tolist(), group=g)
    assert batch.get() == expected


@every_metric
@pytest.mark.parametrize("seed", range(5))
def test_revert_undoes_update_in_any_order(make, seed):
    columns = sample(seed, 40)
    metric, left = feed(make(), *columns), np.ones(40, dtype=bool)
    for i in np.random.default_rng(seed).permutation(40):
        y, p, w, g = (column[i] for column in columns)
        metric.revert(y, p, w, group=g)
        left[i] = False
        assert same(metric, feed(make(), *(column[left] for column in columns)))
    assert repr(metric).endswith(": undefined")
    assert metric.by_group == {}


@every_metric
def test_clones_empty_and_pickles_full(make):
    metric = feed(make(), *sample(0))
    assert math.isnan(metric.clone().get())
    assert same(feed(metric.clone(), *sample(0)), metric)
    assert same(feed(pickle.loads(pickle.dumps(metric)), *sample(1)), feed(metric, *sample(1)))


def test_rolling_window():
    columns = sample(0)
    rolling = feed(utils.Rolling(metrics.EqualizedOddsDifference, window_size=80), *columns)
    assert same(rolling, feed(metrics.EqualizedOddsDifference(), *(c[-80:] for c in columns)))


def test_one_group_is_not_fair():
    metric = metrics.DemographicParityDistance()
    metric.update_many([1, 0, 1], [1, 0, 1], group=["a", "a", None])
    assert math.isnan(metric.get())


def test_missing_groups_share_one_bucket():
    groups = ["a", "b", None, float("nan"), float("nan"), pd.NA, " "]
    one, many = metrics.DemographicParityDifference(), metrics.DemographicParityDifference()
    predictions = [1, 1, 0, 0, 0, 0, 0]
    feed(one, [1] * 7, predictions, [1] * 7, groups)
    many.update_many([1] * 7, predictions, group=groups)
    for metric in one, many:
        assert {g: v["rows"] for g, v in metric.by_group.items()} == {None: 5, "a": 1, "b": 1}
        assert metric.get() == 0
        metric.revert(1, 0, group=float("nan"))
        assert metric.by_group[None]["rows"] == 4


def test_a_group_without_positives_has_no_true_positive_rate():
    metric = metrics.EqualizedOddsDifference()
    metric.update_many([1, 0, 0, 0], [1, 0, 0, 0], group=list("aabb"))
    assert math.isnan(metric.by_group["b"]["true_positive"])
    assert repr(metric) == "EqualizedOddsDifference: undefined"


def test_string_labels_match_bools():
    y, p, w, g = sample(0)
    words = np.array(["no", "yes"])
    named = feed(metrics.EqualizedOddsDifference(pos_val="yes"), words[y], words[p], w, g)
    assert same(named, feed(metrics.EqualizedOddsDifference(), y == 1, p == 1, w, g))


@pytest.mark.parametrize(("pos_val", "labels"), [("Yes", ["yes", "no"]), (True, [2, 3])])
def test_a_favourable_label_that_never_matches_warns(pos_val, labels):
    metric = metrics.DemographicParityDifference(pos_val)
    metric.update_many(labels, labels, group=["a", "b"])
    with pytest.warns(UserWarning, match="matches none"):
        assert math.isnan(metric.get())


def test_refusing_everyone_is_parity_but_has_no_ratio():
    gap, ratio = metrics.DemographicParityDifference(), metrics.DemographicParityRatio()
    for metric in gap, ratio:
        metric.update_many(None, [False, False], group=["a", "b"])
    assert gap.get() == 0
    assert math.isnan(ratio.get())


def test_many_classes():
    y, p, g = list("wxyzwxyz"), list("wxyzxyyw"), list("aaaabbbb")
    opportunity, accuracy = metrics.EqualOpportunityDifference("y"), metrics.AccuracyDifference()
    for metric in opportunity, accuracy:
        metric.update_many(y, p, group=g)
    assert (opportunity.get(), accuracy.get()) == (0, 0.75)


def test_intersections_from_a_table():
    metric = metrics.DemographicParityDifference()
    table = pd.DataFrame({"sex": ["f", "f", "m"], "race": [1, 2, None]})
    metric.update_many(None, [1, 0, 1], group=table)
    assert set(metric.by_group) == {("f", 1), ("f", 2), None}


def test_disparate_impact_against_one_group():
    metric = metrics.DisparateImpact("a", reference="c")
    metric.update_many(None, [1, 0, 0, 0], group=list("aabb"))
    assert math.isnan(metric.get())
    metric.update(None, 1, group="c")
    assert metric.get() == 0.5


def test_no_prediction_and_no_weight_count_for_nothing():
    metric = metrics.DemographicParityDifference()
    for method in metric.update, metric.revert:
        method(True, None, group="a")
        method(True, True, 0, group="a")
        assert metric.by_group == {}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.update("yes", "no", group="z"), "set pos_val"),
        (lambda m: m.update(1, 0.7, group="z"), "not a score"),
        (lambda m: m.update(1, {True: 0.7}, group="z"), "not probabilities"),
        (lambda m: m.update(1, 1, math.nan, group="a"), "w must be"),
        (lambda m: m.update(1, 1, -1, group="a"), "w must be"),
        (lambda m: m.update(1, 1, group=["a"]), "single values"),
        (lambda m: m.update(1, 1), "needs group="),
        (lambda m: m.revert(1, 1, group="z"), "no such row"),
        (lambda m: m.update_many([1, 1], [1, 0.5], group=["z", "z"]), "not a score"),
        (lambda m: m.update_many([1], [1, 0], group=["z", "z"]), "y_true has 1 rows"),
        (lambda m: m.update_many(None, [1] * 500, group=range(500)), "too many distinct"),
        (lambda m: metrics.GeneralizedEntropyIndex(alpha=0), "alpha must be"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    metric = feed(metrics.EqualizedOddsDifference(), *sample(0))
    before = pickle.dumps(metric)
    with pytest.raises((TypeError, ValueError), match=message):
        call(metric)
    assert pickle.dumps(metric) == before


def test_rivers_evaluator_gets_a_clear_error():
    gap = metrics.DemographicParityDifference()
    for metric in gap, river.metrics.Accuracy() + gap:
        with pytest.raises(TypeError, match=r"river_cshift\.evaluate"):
            river.evaluate.progressive_val_score(
                datasets.RotatedGaussians(20, 0), naive_bayes.GaussianNB(), metric
            )


def test_a_smaller_gap_is_better_and_undefined_is_worst():
    small, large, empty = (metrics.DemographicParityDifference() for _ in range(3))
    small.update_many(None, [1, 1], group=["a", "b"])
    large.update_many(None, [1, 0], group=["a", "b"])
    assert small.is_better_than(large) and large.is_better_than(empty)
    assert not large.is_better_than(small) and not empty.is_better_than(large)


def test_is_ten_times_faster_than_fairlearn():
    y, p, w, g = sample(0, 1_000)
    columns = [column.tolist() for column in (y, p, w, g)]

    def best(function):
        return min(timeit.repeat(function, number=3, repeat=5, timer=time.process_time))

    ours = best(lambda: feed(metrics.EqualizedOddsDifference(), *columns).get())
    assert 10 * ours < best(lambda: fl.equalized_odds_difference(y, p, sensitive_features=g))


@pytest.mark.parametrize(
    ("labels", "decisions", "pos_val"),
    [
        (["yes", "no"], ["Y", "N"], "yes"),
        (["good", "bad"], ["approve", "deny"], "good"),
        ([1, 0], [1, -1], 1),
    ],
)
def test_decisions_written_unlike_the_labels_are_refused(labels, decisions, pos_val):
    columns = labels * 150, decisions * 150, ["a", "a", "b"] * 100
    for metric in metrics.EqualOpportunityDifference(pos_val), metrics.AccuracyDifference():
        before = pickle.dumps(metric)
        with pytest.raises(ValueError, match="decisions are written") as error:
            metric.update_many(*columns[:2], group=columns[2])
        assert all(repr(value) in str(error.value) for value in labels + decisions)
        assert pickle.dumps(metric) == before
        with pytest.raises(ValueError, match="decisions are written"):
            for y, y_pred, group in zip(*columns, strict=True):
                metric.update(y, y_pred, group=group)


def test_a_class_that_one_side_has_not_shown_yet_is_counted():
    metric = metrics.AccuracyDifference()
    for y, y_pred, group in ["wxa", "yzb", "wwa", *["wzb", "wwb"] * 150]:
        metric.update(y, y_pred, group=group)
    assert metric.by_group["b"]["rows"] == 301


@pytest.mark.parametrize(
    "form",
    [
        lambda values: [None if v is None else Decimal(v) for v in values],
        lambda values: pd.Series(values, dtype="Int64"),
        lambda values: pd.DataFrame({"only": values}, dtype="Int64"),
        lambda values: pl.Series(values),
        lambda values: pl.DataFrame({"only": values}),
        lambda values: pa.array(values),
        lambda values: pa.table({"only": values}),
    ],
)
def test_every_form_of_a_column_counts_alike(form):
    columns = (
        [1, 1, 0, None, 1, 1],
        [1, 0, 0, 1, None, 1],
        [2, 1, 1, 1, 3, 1],
        [7, 7, 8, 8, None, 8],
    )
    plain, other = metrics.EqualOpportunityDifference(), metrics.EqualOpportunityDifference()
    plain.update_many(*columns[:3], group=columns[3])
    other.update_many(*map(form, columns[:3]), group=form(columns[3]))
    assert other.by_group == plain.by_group
    for method in other.update, other.revert:
        method(Decimal(1), Decimal(1), Decimal("0.5"), group=7)
    assert other.get() == pytest.approx(1 / 3)
    with pytest.raises(ValueError, match="not a score"):
        other.update(1, Decimal("0.7"), group=7)


def test_indexes_that_disagree_are_refused():
    y, metric = pd.Series([1, 0, 1]), metrics.AccuracyDifference()
    for columns in ({"y_true": y[::-1]}, {"w": y[::-1]}, {"group": y[::-1]}):
        with pytest.raises(ValueError, match="different indexes"):
            metric.update_many(**{"y_true": y, "y_pred": y, "group": y} | columns)
