"""The streams that the streaming benchmarks and the tracks share."""

from __future__ import annotations

import functools
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from river_cshift import datasets

Rows = list[tuple[dict[Any, Any], Any]]

STATES = ("MO", "NJ", "NC", "MA", "IN", "TN", "AZ", "CO", "GA", "PA")
PAIRS = ("MO → NJ", "CO → TN", "IN → CO")
IN_TIME_ORDER = ("Bank", "NYPD", "COMPAS")
GENERATED, FLIP, STEADY = "Lending", "a region flips", "no drift"
# These chose none of the package's constants.
HELD_OUT_STATES = ("CO", "IN", "MO", "TN")
HELD_OUT = ("CO → TN", "IN → CO", "NYPD", FLIP, STEADY)
BEFORE, AFTER = 10_000, 20_000  # rows on each side of a change
SENSITIVE = {"Adult": "sex", "Bank": "marital", "COMPAS": "race", "Lending": "sex"}
CODES = ("COW", "MAR", "OCCP", "POBP", "RELP", "RAC1P")  # ACSIncome's categories
DEFAULT_WARM_UP = 2_500  # the package's, for the rivals that are given the same
RACE = {"Adult": "race", "Lending": "housing"}


def sensitive_of(name: str) -> str:
    return datasets.NYPD.sensitive if name == "NYPD" else SENSITIVE.get(name, "SEX")


@functools.lru_cache(maxsize=4)
def load(name: str, data: Path) -> Rows:
    """A state's rows, or those of a named data set, in their natural order."""
    if name == GENERATED:
        return list(datasets.Lending(n_before=32_000, n_after=0))
    if name == "NYPD":
        return [row for year in range(2017, 2022) for row in datasets.NYPD(year, directory=data)]
    if name in STATES:
        return list(datasets.ACSIncome(name, directory=data))
    return list(getattr(datasets, name)(directory=data))


def shuffled(name: str, data: Path, seed: int, n: int | None = None) -> Rows:
    rows = load(name, data)
    return random.Random(seed).sample(rows, min(n or len(rows), len(rows)))


def shift(pair: str, data: Path, seed: int, before: int = BEFORE, after: int = AFTER) -> Rows:
    """Rows of one state, then of another: `"MO → NJ"`."""
    if pair == GENERATED:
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


@dataclass(frozen=True)
class Stream:
    """Rows, of which those from `start` on are scored."""

    rows: Rows
    sensitive: str
    start: int = DEFAULT_WARM_UP


@functools.lru_cache(maxsize=1)
def named(name: str, seed: int, data: Path) -> Stream:
    """A stream by its name in the tables. One with a known change is scored from that change."""
    sensitive = sensitive_of(name)
    if name in IN_TIME_ORDER:
        end = 4_500 if name == "COMPAS" else None  # see datasets.COMPAS
        return Stream(load(name, data)[:end], sensitive)
    if name == "Adult":  # scored from its first row, as its published figures are
        return Stream(shuffled(name, data, seed), sensitive, 0)
    if name == GENERATED:  # short, for quick runs
        return Stream(shift(name, data, seed, 8_000, 2_000), sensitive, 8_000)
    if name not in (FLIP, STEADY):
        return Stream(shift(name, data, seed), sensitive, BEFORE)
    rows = shuffled(HELD_OUT_STATES[seed % len(HELD_OUT_STATES)], data, seed, BEFORE + AFTER)
    if name == FLIP:
        draw = datasets.random_ball if seed % 2 else datasets.random_box
        region = draw(rows[:5_000], exclude=(sensitive, "RAC1P"), seed=seed)
        rows = list(datasets.Drifted(rows, datasets.LocalShift(region), BEFORE))
    return Stream(rows, sensitive, BEFORE)


def n_seeds(name: str) -> int:
    """Planted harm takes each state once."""
    return len(HELD_OUT_STATES) if name == FLIP else 3


def title(name: str) -> str:
    return f"{name} (held out)" if name in HELD_OUT else name
