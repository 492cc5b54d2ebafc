import math

import numpy as np
import pytest
from scipy import special
from scipy import stats as scipy_stats
from sklearn.linear_model import LogisticRegression

from river_cshift.data.batch import Batch
from river_cshift.data.counts import interval
from river_cshift.data.encoder import FeatureEncoder
from river_cshift.data.table import Coded, Table
from river_cshift.harm import stats
from river_cshift.harm.logistic import Logistic
from river_cshift.harm.regions import Boxes, contains, spread, totals
from river_cshift.harm.regions.base import draw_choices, draw_subsets, pack
from river_cshift.harm.score import harm_scores, own_past_losses, published_losses
from river_cshift.repair.reweighing import row_weights


def counts(rows, size):
    """Rows are (cluster, group, decision, label)."""
    cluster, group, decision, label = np.transpose(rows)
    batch = Batch.of(Table({}, len(rows)), group=group, decision=decision, label=label)
    return batch.count(3, cluster, size)


def test_algorithm_1_worked_example():
    reference = counts([(0, 1, 1, 1), (0, 2, 1, 1), (1, 1, 1, 1), (1, 2, 0, 0), (1, 2, 0, 1)], 3)
    serving = counts([(0, 1, 1, 0), (0, 2, 0, 0), (1, 2, 1, 1), (2, 1, 1, 0)], 3)
    losses = published_losses(reference, serving, reference + serving, reference.sum(0))
    # The base accuracy is 0.8, and group 1 is favoured. Cluster 2 has no past and one group.
    assert losses[0] == pytest.approx([0.3, -0.2, 0.8])
    assert losses[1] == pytest.approx([0.5, -1 / 3, 0])
    expected = [0.75 * 0.3 / 0.8 + 0.25, 0.75 * -0.25 + 0.25 * -2 / 3, 0.75]
    assert harm_scores(*losses, 0.25).total == pytest.approx(expected)


def test_a_region_that_was_always_hard_has_lost_nothing():
    rows = [(0, 1, 1, 1)] * 900 + [(1, 1, 1, 1), (1, 1, 1, 0)] * 200
    table = counts(rows, 2)
    loss = own_past_losses(table, table, table.sum(0), "demographic_parity")[0]
    assert loss == pytest.approx([0, 0], abs=0.01)


def test_no_change_scores_zero_not_nan():
    assert harm_scores(np.zeros(2), np.full(2, np.nan), 0.5).total.tolist() == [0, 0]


@pytest.mark.parametrize("seed", range(20))
def test_fisher_is_scipys(seed):
    rng = np.random.default_rng(seed)
    n, m = rng.integers(5, 3_000, 2)
    a, b = rng.binomial(n, 0.45), rng.binomial(m, 0.3)
    p = scipy_stats.fisher_exact([[a, n - a], [b, m - b]], "greater").pvalue
    expected = -math.log(p) if a / n > b / m else 0
    assert stats.fisher(float(a), float(n), float(b), float(m)) == pytest.approx(expected, rel=1e-6)


def test_intervals_are_clopper_pearson():
    low, high = interval(np.array([0.3, 0.0]), np.array([40.0, 10.0]), 0.025)
    for k, (hits, n) in enumerate([(12, 40), (0, 10)]):
        assert (low[k], high[k]) == pytest.approx(scipy_stats.binomtest(hits, n).proportion_ci())


@pytest.mark.parametrize("seed", range(10))
def test_weights_make_group_and_label_independent(seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(1, 4, 600)
    label = (rng.random(600) < group / 5) * rng.integers(1, 3, 600)
    table = np.zeros((4, 3))
    np.add.at(table, (group, label), row_weights(group, label))
    assert table == pytest.approx(np.outer(table.sum(1), table.sum(0)) / 600)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=3_000) for name in "ab"}
    return Table(columns | {"c": Coded.of(rng.choice(list("wxyz"), 3_000).tolist())}, 3_000)


@pytest.mark.parametrize("width", [1, 5, 12])
def test_sums_over_bits_are_matrix_products(width):
    rng = np.random.default_rng(width)
    inside, values = rng.random((50, 130)) < 0.3, rng.normal(size=(130, width))
    assert totals(pack(inside), values[:50], 130) == pytest.approx(inside.T @ values[:50], abs=1e-4)
    assert spread(pack(inside), values) == pytest.approx(inside @ values, abs=1e-4)


def test_importance_weights_give_the_marginal_likelihood():
    rng = np.random.default_rng(0)
    prior, ratios = np.log([0.5, 0.3, 0.2]), np.array([1.0, -2.0, 3.0])
    chosen, weights = draw_choices(prior, ratios, rng)
    assert np.exp(weights + ratios[chosen]).mean() == pytest.approx(np.exp(prior + ratios).sum())
    chosen, weights = draw_subsets(prior, ratios, rng)
    each = special.expit(prior) * np.exp(ratios) + special.expit(-prior)
    assert np.exp(weights + chosen @ ratios).mean() == pytest.approx(each.prod())


def test_the_search_finds_a_planted_box(table):
    encoder = FeatureEncoder(table)
    rows = encoder.encode(table)
    inside = (table.columns["a"] > 0.5) & np.isin(table.columns["c"].tolist(), ["x", "z"])
    box = Boxes.everywhere(encoder).refine(rows, (inside - 0.2)[:, None], np.random.default_rng(0))
    assert (contains(box, rows) == inside).mean() > 0.99
    assert box.rule() == "a ≥ 0.5 and c is x or z"


def test_the_joint_logistic_fit_is_close_to_scikit_learns(table):
    encoder, rng = FeatureEncoder(table), np.random.default_rng(1)
    rows, twin = encoder.encode(table), table.columns["a"] + 0.2 * rng.normal(size=3_000)
    y = rng.random(3_000) < special.expit(2 * twin - table.columns["b"] + 0.5)
    terms = np.column_stack([np.ones(3_000), twin])
    model = Logistic(encoder, (3.0, 3.0), 0.3, n_joint=100)
    model.learn(terms, rows, y)
    X = np.column_stack([twin, rows.numbers])
    expected = LogisticRegression().fit(X, y).predict_proba(X)[:, 1]
    assert np.abs(special.expit(model.log_odds(terms, rows)) - expected).mean() < 0.04


def test_one_row_encodes_as_a_table_does(table):
    encoder = FeatureEncoder(table)
    rows = [{"a": 1, "b": True, "c": "x"}, {"c": "new", "z": 1}, {"a": "?", "c": 3}, {"c": [1]}, {}]
    whole = encoder.encode(Table.from_rows(rows))
    for k, one in enumerate(map(encoder.encode_one, rows)):
        assert one.bins[0].tolist() == whole.bins[k].tolist()
        assert one.numbers[0].tolist() == whole.numbers[k].tolist()


def test_ids_counters_and_free_text_make_no_regions():
    rows = [{"id": i, "ref": f"r{i}", "x": i % 7} for i in range(500)]
    assert FeatureEncoder(Table.from_rows(rows)).names == ("x",)
