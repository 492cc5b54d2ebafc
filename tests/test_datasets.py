import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from river_cshift import datasets as ds


def check_stream_matches_frame(dataset):
    X, y = dataset.to_frame()
    assert X.shape == (dataset.n_samples, dataset.n_features)
    assert y.dtype == bool and dataset.sensitive in X
    rows = list(dataset.take(300))
    assert [label for _, label in rows] == y[:300].tolist()
    assert [x for x, _ in rows] == [
        {name: value for name, value in x.items() if pd.notna(value)}
        for x in X[:300].to_dict("records")
    ]
    assert {type(v) for x, label in rows for v in (*x.values(), label)} <= {bool, int, float, str}
    return X, y


@pytest.mark.parametrize("make", [ds.RotatedGaussians, ds.Loans, ds.Lending])
def test_generated_streams(make):
    check_stream_matches_frame(make(100, 100, seed=None))
    assert list(make(9, 9, seed=1)) == list(make(9, 9, seed=1)) != list(make(9, 9, seed=2))
    assert list(make(9, 0)) == list(make(9, 50))[:9]
    assert "n_before" in repr(make())


def test_gaussians_follow_the_paper():
    X, y = ds.RotatedGaussians(20_000, 20_000).to_frame()
    points = X[["x1", "x2"]].to_numpy()
    assert points[y].mean(axis=0) == pytest.approx([2, 2], abs=0.1)
    assert np.cov(points[~y].T).ravel() == pytest.approx([10, 1, 1, 3], abs=0.3)
    # A quarter turn anticlockwise takes (3, -3) to the positive class's side.
    corner = (X["x1"] > 2) & (X["x2"] < -2) & (X.index >= 20_000)
    assert X["z"][corner].mean() > 0.9


def test_loans_match_the_papers_table():
    X, y = ds.Loans(20_000, 20_000).to_frame()
    rates = y.groupby([X.index >= 20_000, X["age_group"]]).mean()
    # Three standard errors of the paper's own sample, which has about 1,000 rows a group.
    assert rates.tolist() == pytest.approx([534 / 997, 502 / 1003, 267 / 1009, 772 / 991], abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_lending_hurts_a_logistic_model_only_in_its_region(seed):
    dataset = ds.Lending(seed=seed)
    X, y = dataset.to_frame()
    inside = np.array([dataset.region.contains(x) for x, _ in dataset])
    assert 0.08 < inside.mean() < 0.12
    assert (X["sex"][inside] == "female").mean() > 0.7
    Z = pd.get_dummies(X.drop(columns="sex"), dtype=float)
    Z = (Z - Z.mean()) / Z.std()
    right = LogisticRegression().fit(Z[:3_000], y[:3_000]).predict(Z) == y
    accuracy = right.groupby([inside, X.index >= dataset.drift_at]).mean()
    assert accuracy[False, True] == pytest.approx(accuracy[False, False], abs=0.02)
    assert accuracy[True, True] < accuracy[True, False] - 0.4


@pytest.mark.parametrize(
    ("make", "n_rows", "leak"),
    [
        (lambda d: ds.ACSIncome("mo", d), 31_664, "PINCP"),
        (lambda d: ds.ACSIncome("MO", d / "acs"), 31_664, "PINCP"),
        (lambda d: ds.COMPAS(directory=d), 5_278, "decile_score"),
        (lambda d: ds.COMPAS("young", risk_score=True, directory=d), 1_905, "is_recid"),
        (lambda d: ds.COMPAS("old", directory=d), 1_709, "is_recid"),
        (lambda d: ds.Adult(directory=d), 32_561, "income"),
        (lambda d: ds.Adult("test", str(d)), 16_281, "income"),
        (lambda d: ds.Adult("test", d / "messy"), 299, "income"),
        (lambda d: ds.Bank(d), 45_211, "duration"),
        (lambda d: ds.Bank(d / "messy" / "bank.csv"), 299, "duration"),
        (lambda d: ds.NYPD(2018, "frisked", d / "nypd"), 11_008, "arrested"),
    ],
)
def test_real_data(data, make, n_rows, leak):
    X, y = check_stream_matches_frame(make(data))
    assert len(X) == n_rows and leak not in X
    assert 0.1 < y.mean() < 0.7
    assert not X.isin(["?", "(null)"]).any(axis=None)


def test_acs_is_shuffled_by_seed(data):
    first, again, other = (ds.ACSIncome("MO", data, seed).to_frame()[0] for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)
    assert (first["RELP"][:500] >= 16).mean() < 0.1  # group quarters fill the file's start


def test_nypd_years_share_their_spellings(data):
    latest = ds.NYPD(2021, directory=data).to_frame()[0]
    for year in 2017, 2019, 2020:
        X = ds.NYPD(year, directory=data).to_frame()[0]
        assert X.dtypes.equals(latest.dtypes)
        for name in "race", "sex", "borough", "initiated_by":
            assert set(X[name].dropna()) <= set(latest[name])
            assert X[name].notna().mean() > 0.95
        assert X["hour"].notna().mean() > 0.99


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ds.ACSIncome("Missouri"), "state must be one of"),
        (lambda: ds.COMPAS("teen"), "age_group"),
        (lambda: ds.NYPD(2003), "year must be"),
        (lambda: ds.Adult("valid"), "split"),
        (lambda: ds.Lending(-1), "n_before"),
        (lambda: ds.RotatedGaussians(k_after=0), "k_after"),
    ],
)
def test_bad_parameters_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_streaming_imports_no_heavy_library():
    code = (
        "import sys; from river_cshift import datasets, evaluate, metrics;"
        "list(datasets.Lending(5, 5)); repr(datasets.ACSIncome('MO', 'nowhere'));"
        "print({'pandas', 'fairlearn', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
