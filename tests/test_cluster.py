import tracemalloc

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, pdist

from river_cshift.cluster import Clusters, choose_threshold, complete_linkage, merge


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


@pytest.mark.parametrize("seed", range(60))
def test_partition_is_scipys(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(2, 700), rng.choice([1, 2, 3, 7, 10, 40])
    X = rng.standard_t(rng.choice([2, 30]), (n, d)) * 10.0 ** rng.integers(-6, 6)
    X += rng.choice([0, 1e5]) * X.std()
    r = np.quantile(pdist(X), rng.choice([0.01, 0.2, 0.5, 0.99]))
    r *= 1 + 1e-9
    assert same_partition(complete_linkage(X, r), fcluster(linkage(X, "complete"), r, "distance"))


@pytest.mark.parametrize("seed", range(10))
def test_with_ties_clusters_are_tight_and_no_two_could_merge(seed):
    X = np.random.default_rng(seed).integers(0, 5, (400, 3)).astype(float)
    labels = complete_linkage(X, 2.0)
    clusters = [X[labels == k] for k in range(labels.max() + 1)]
    for i, a in enumerate(clusters):
        assert cdist(a, a).max() <= 2
        assert all(cdist(a, b).max() > 2 for b in clusters[:i])


def test_an_outlier_does_not_blur_the_other_rows():
    X = np.random.default_rng(0).normal(size=(300, 4))
    X[7] = 1e12
    assert same_partition(complete_linkage(X, 2), fcluster(linkage(X, "complete"), 2, "distance"))


@pytest.mark.parametrize(
    ("X", "r", "expected"),
    [
        (np.zeros((0, 3)), 1, []),
        ([[1.0, 2.0]], 1, [0]),
        (np.zeros((3, 0)), 1, [0, 0, 0]),
        (np.ones((5_000, 2)), 0, [0] * 5_000),
        ([[0], [1], [3]], 1, [0, 0, 1]),
        ([[0], [1e200], [-1e200]], np.inf, [0, 0, 0]),
    ],
)
def test_edge_cases(X, r, expected):
    assert complete_linkage(X, r).tolist() == expected


@pytest.mark.parametrize(
    ("X", "r", "cause"),
    [
        ([1, 2], 1, "2-D"),
        ([[1], [np.nan]], 1, "NaN"),
        ([[1], [np.inf]], 1, "infinity"),
        ([[1]], -1, "distance_threshold"),
        ([[1]], np.nan, "distance_threshold"),
    ],
)
def test_bad_input(X, r, cause):
    with pytest.raises(ValueError, match=cause):
        complete_linkage(X, r)


def test_memory_is_linear_in_the_rows():
    X = np.random.default_rng(0).normal(size=(8_000, 5))
    complete_linkage(X[:100], 2)
    tracemalloc.start()
    complete_linkage(X, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert X.nbytes < peak < 20 * X.nbytes  # a distance matrix would be 800 times X


def test_threshold_grows_with_the_dimension():
    rng = np.random.default_rng(0)
    assert choose_threshold(rng.normal(size=(900, 50))) == pytest.approx(10, rel=0.05)
    assert choose_threshold(np.zeros((9, 2))) > 0


def test_merge_worked_example():
    old = Clusters.of(np.array([[0.0], [10.0], [20.0]]), np.arange(3), np.array([1, 1, 1]))
    points = np.array([[0.5], [1.8], [10.2], [30.0]])
    merged, labels, origins = merge(old, points, np.array([0, 0, 1, 2]), np.array([1, 1, 0, 1]), 2)
    # 0.5 joins; 1.8 is past r/2; 10.2 has another class; 30 has no neighbour; 20 is dropped.
    assert origins[labels].tolist() == [0, -1, -1, -1]
    assert merged.centroids[labels, 0].tolist() == [0.25, 1.8, 10.2, 30.0]
    assert merged.sizes[labels].tolist() == [2, 1, 1, 1]


def test_the_nearest_pair_merges_first_and_only_once():
    old = Clusters.of(np.array([[0.0]]), np.array([0]), np.array([0]))
    _, labels, origins = merge(old, np.array([[-0.9], [0.2]]), np.arange(2), np.zeros(2, int), 2)
    assert origins[labels].tolist() == [-1, 0]


@pytest.mark.parametrize("seed", range(10))
def test_merge_keeps_every_new_row_once_and_the_true_bound(seed):
    rng, r = np.random.default_rng(seed), 2.0
    before, after = rng.normal(size=(2, 300, 3))
    old_labels = complete_linkage(before, r)
    old = Clusters.of(before, old_labels, (before[:, 0] > 0).astype(int))
    classes = (after[:, 0] > 0).astype(int)
    merged, labels, origins = merge(old, after, complete_linkage(after, r), classes, r)
    kept = origins[origins >= 0]
    assert len(kept) == len(set(kept)) > 0
    assert merged.sizes.sum() == len(after) + old.sizes[kept].sum()
    assert np.allclose(merged.sums.sum(0), after.sum(0) + old.sums[kept].sum(0))
    for k in np.flatnonzero(origins >= 0):
        past = before[old_labels == origins[k]]
        radius = cdist(past, old.centroids[[origins[k]]]).max()
        assert pdist(np.vstack([past, after[labels == k]])).max() <= max(r, radius + r / 2)


def test_a_merged_cluster_can_exceed_the_threshold():
    before = np.array([[0.0]] * 9 + [[2.0]])
    old = Clusters.of(before, np.zeros(10, int), np.zeros(10, int))
    _, _, origins = merge(old, np.array([[-0.7]]), np.array([0]), np.array([0]), 2)
    assert origins.tolist() == [0]  # and now spans 2.7
