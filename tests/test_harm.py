import itertools
import math

import numpy as np
import pytest
from river_cshift.data.chunk import count
from river_cshift.data.space import MISSING, Space
from river_cshift.harm.scan import ANY, best_box
from river_cshift.harm.shapes import Box
from river_cshift.repair.weights import row_weights
from scipy import stats as scipy_stats

from river_cshift.data.table import Table
from river_cshift.harm import stats
from river_cshift.harm.score import harm_scores, published_losses


def counts(rows, size):
    """Rows are (cluster, group, decision, label)."""
    marks = np.array([(0, g, p, y, 1, 1) for _, g, p, y in rows], float)
    return count(marks, 3, np.array([row[0] for row in rows]), size)


def test_algorithm_1_worked_example():
    reference = counts(
        [(0, 1, 1, 1), (0, 2, 1, 1), (1, 1, 1, 1), (1, 2, 0, 0), (1, 2, 0, 1)], size=3
    )
    serving = counts([(0, 1, 1, 0), (0, 2, 0, 0), (1, 2, 1, 1), (2, 1, 1, 0)], size=3)
    losses = published_losses(reference, serving, reference + serving, reference.sum(0))
    # The base accuracy is 0.8, and group 1 is favoured. Cluster 2 has no past and one group.
    assert losses[0] == pytest.approx([0.3, -0.2, 0.8])
    assert losses[1] == pytest.approx([0.5, -1 / 3, 0])
    expected = [0.75 * 0.3 / 0.8 + 0.25, 0.75 * -0.25 + 0.25 * -2 / 3, 0.75]
    assert harm_scores(*losses, 0.25).total == pytest.approx(expected)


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
    low, high = stats.interval(np.array([0.3, 0.0]), np.array([40.0, 10.0]), 0.025)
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
    return Table(columns | {"c": rng.choice(np.array(list("wxyz"), object), 3_000)}, 3_000)


def test_the_prices_of_all_boxes_add_up_to_a_probability(table):
    space, total = Space(table), 0.0
    options = []
    for feature in space.features:
        n = feature.n_bins
        runs = [(2 << high) - (1 << low) for low in range(n) for high in range(low, n)]
        options.append([ANY, 1 << MISSING, *(range(1, 2**n) if feature.codes else runs)])
    for masks in itertools.islice(itertools.product(*options), 1, None):
        total += math.exp(-Box(space, np.array(masks)).price)
    assert 0.5 < total <= 1


def test_the_search_finds_a_planted_box(table):
    space = Space(table)
    bins = space.bins(space.encode(table))
    inside = (table.columns["a"] > 0.5) & np.isin(table.columns["c"], ["x", "z"])
    gain, variance = (inside - 0.3).astype("f"), np.full(3_000, 0.2, "f")
    _, masks = best_box(bins, space.n_bins, space.categorical, gain, variance, False, 3)
    assert (Box(space, masks).holds_bins(bins) == inside).mean() > 0.99


def test_one_row_encodes_as_a_table_does(table):
    space = Space(table)
    rows = [{"a": 1, "b": True, "c": "x"}, {"c": "new", "z": 1}, {"a": "?", "c": 3}, {"c": [1]}, {}]
    packed = np.array([np.frombuffer(space.pack(row)) for row in rows])
    np.testing.assert_array_equal(packed, space.encode(Table.from_rows(rows)))


def test_ids_counters_and_free_text_make_no_regions():
    rows = [{"id": i, "ref": f"r{i}", "x": i % 7} for i in range(500)]
    assert Space(Table.from_rows(rows)).names == ("x",)
