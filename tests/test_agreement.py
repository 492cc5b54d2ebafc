"""Inputs that are paired must agree: in how they write the classes, and in their index."""

from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from river_cshift.data.alignment import check_aligned
from river_cshift.data.spelling import check_alike


@pytest.mark.parametrize(
    ("labels", "decisions", "pos_val"),
    [
        ({"yes", "no"}, {"Y", "N"}, "yes"),
        ({"no"}, {"N"}, "yes"),
        ({"good", "bad"}, {"approve", "deny"}, "good"),
        ({"good", "bad"}, {"good", "Bad "}, "good"),
        ({0, 1}, {"1"}, None),
        (set(), {"Y"}, "yes"),
        (Counter({0: 100, 1: 5}), Counter({-1: 100, 1: 5}), 1),
        (Counter("abababab"), Counter("cdcdcdcd"), "a"),
    ],
)
def test_unlike_spellings_are_refused_and_shown(labels, decisions, pos_val):
    with pytest.raises(ValueError, match="decisions are written") as error:
        check_alike(labels, decisions, pos_val)
    assert all(repr(value) in str(error.value) for value in (*labels, *decisions))


@pytest.mark.parametrize(
    ("labels", "decisions", "pos_val"),
    [
        ({"yes"}, {"no"}, "yes"),
        ({"yes", "no", None}, {"no", "refer"}, "yes"),
        ({True, False}, {Decimal(1), np.float64(0), float("nan")}, None),
        ({0, 1}, {1, 2}, 1),
        ({"N"}, {"F"}, "A"),
        (set(), {"no"}, "yes"),
        (Counter("ab"), Counter("cd"), "a"),
        (Counter({0: 3, 1: 900}), Counter({2: 3, 1: 900}), 1),
    ],
)
def test_a_class_not_yet_seen_is_no_fault(labels, decisions, pos_val):
    check_alike(labels, decisions, pos_val)


def test_indexes_must_agree():
    X = pd.DataFrame({"a": [1, 2, 3]}, index=[7, 8, 9])
    nullable = X.a.set_axis(X.index.astype("Int64"))
    check_aligned(X=X, y=nullable, w=None, group=[1, 2, 3], id=pl.Series([1, 2, 3]))
    for y in (X.a[::-1], X.reset_index(drop=True)):
        with pytest.raises(ValueError, match="y and X have different indexes"):
            check_aligned(w=np.ones(3), X=X, y=y)
    with pytest.raises(ValueError, match="y has 2 rows, but X has 3"):
        check_aligned(X=X, y=X.a[:2])
