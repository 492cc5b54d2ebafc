"""The real streams that the streaming benchmarks share."""

from __future__ import annotations

import functools
import random
from pathlib import Path
from typing import Any

from river import forest, linear_model, preprocessing, tree

from river_cshift import datasets

Rows = list[tuple[dict[Any, Any], Any]]

STATES = ("MO", "NJ", "NC", "MA", "IN", "TN", "AZ", "CO", "GA", "PA")
PAIRS = ("MO → NJ", "MA → IN", "TN → NJ")
SENSITIVE = {"Adult": "sex", "Bank": "marital", "COMPAS": "race", "Lending": "sex"}
CODES = ("COW", "MAR", "OCCP", "POBP", "RELP", "RAC1P")  # ACSIncome's categories
DEFAULT_WARM_UP = 2_500  # the package's, for the rivals that are given the same
RACE = {"Adult": "race", "Lending": "housing"}


def sensitive_of(name: str) -> str:
    return datasets.NYPD.sensitive if name == "NYPD" else SENSITIVE.get(name, "SEX")


@functools.lru_cache(maxsize=4)
def load(name: str, data: Path) -> Rows:
    """A state's rows, or those of a named data set, in their natural order."""
    if name == "Lending":
        return list(datasets.Lending(n_before=32_000, n_after=0))
    if name == "NYPD":
        return [row for year in range(2017, 2022) for row in datasets.NYPD(year, directory=data)]
    if name in STATES:
        return list(datasets.ACSIncome(name, directory=data))
    return list(getattr(datasets, name)(directory=data))


def shuffled(name: str, data: Path, seed: int, n: int | None = None) -> Rows:
    rows = load(name, data)
    return random.Random(seed).sample(rows, min(n or len(rows), len(rows)))


def shift(pair: str, data: Path, seed: int, before: int = 10_000, after: int = 20_000) -> Rows:
    """Rows of one state, then of another: `"MO → NJ"`."""
    if pair == "Lending":
        return list(datasets.Lending(before, after, seed))
    first, second = pair.split(" → ")
    return shuffled(first, data, seed, before) + shuffled(second, data, seed, after)


def one_hot(rows: Rows, keep: str) -> Rows:
    """Text features as indicators, so that every model takes them; `keep` stays as it is."""
    if not any(isinstance(value, str) or value is None for value in rows[0][0].values()):
        return rows
    encoded = []
    for x, y in rows:
        text = {name for name, value in x.items() if isinstance(value, str) and name != keep}
        row = {name: value for name, value in x.items() if name not in text and value is not None}
        encoded.append((row | {f"{name}={x[name]}": 1.0 for name in sorted(text)}, y))
    names = dict.fromkeys((name for x, _ in encoded for name in x if name != keep), 0.0)
    return [(names | x, y) for x, y in encoded]


@functools.lru_cache(maxsize=1)
def in_time_order(name: str, data: Path) -> Rows:
    rows = load(name, data)[: 4_500 if name == "COMPAS" else None]  # see datasets.COMPAS
    return one_hot(rows, sensitive_of(name))


def new_model(name: str, seed: int = 0) -> Any:
    if name == "logistic":
        return preprocessing.StandardScaler() | linear_model.LogisticRegression()
    return tree.HoeffdingTreeClassifier() if name == "tree" else forest.ARFClassifier(seed=seed)
