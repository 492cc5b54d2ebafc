"""Frozen models, each fitted once and scored once on each state, and their logs."""

from __future__ import annotations

import dataclasses
import functools
import operator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from river_cshift import ActiveCShiftClassifier, Repair, datasets
from river_cshift.data.counts import Array
from river_cshift.data.values import Row
from river_cshift.repair.fitted import FittedClassifier

from .streams import CODES, GENERATED, Rows

GROUP = "SEX"
WARM_UP, SERVED, BUDGET = 5_000, 20_000, 0.05
BOOSTED, ONE_HOT, WEAK = "LightGBM", "one-hot logistic", "logistic on codes"


@dataclass(frozen=True)
class Log:
    """Rows, their labels, and the chance that a frozen `model` gives each of a good outcome."""

    X: pd.DataFrame
    y: Array
    p: Array
    model: Any

    @classmethod
    def of(cls, model: Any, X: pd.DataFrame, y: Array) -> Log:
        return cls(X, y, model.predict_proba(X.drop(columns=GROUP))[:, 1], model)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> Log:
        X = self.X.iloc[rows].reset_index(drop=True)
        return Log(X, self.y[rows], self.p[rows], self.model)

    def __add__(self, later: Log) -> Log:
        X = pd.concat([self.X, later.X], ignore_index=True)
        return Log(X, np.r_[self.y, later.y], np.r_[self.p, later.p], self.model)

    @property
    def decision(self) -> Array:
        return self.p > 0.5

    @property
    def group(self) -> Array:
        return np.asarray(self.X[GROUP] == 1)

    @functools.cached_property
    def rows(self) -> Rows:
        names, values = list(self.X), self.X.to_numpy().tolist()
        features = (dict(zip(names, row, strict=True)) for row in values)
        return list(zip(features, self.y.tolist(), strict=True))

    def sample(self, n: int, rng: np.random.Generator) -> Log:
        return self[rng.choice(len(self), n, replace=False)]

    def replace(self, **fields: Any) -> Log:
        return dataclasses.replace(self, **fields)


class Lookup(FittedClassifier):
    """A log's estimator, served as any fitted one is, but with scores looked up by the features.

    Calling scikit-learn for each row would take most of a run's time.
    """

    def __init__(self, log: Log) -> None:
        super().__init__(log.model)
        self.log, features = log, log.X.drop(columns=GROUP)
        self.key = operator.itemgetter(*features)
        keys = map(tuple, features.to_numpy().tolist())
        self.scores = dict(zip(keys, log.p.tolist(), strict=True))

    def predict_proba_one(self, x: Row, **kwargs: Any) -> dict[Any, float]:
        p = self.scores[self.key(x)]
        return {False: 1 - p, True: p}

    def predict_one(self, x: Row, **kwargs: Any) -> bool:
        return self.scores[self.key(x)] > 0.5


def active(log: Log, seed: int, reweigh: bool = False, **settings: Any) -> ActiveCShiftClassifier:
    """C-SHIFT around a log's model. Naming the features, all of which it reads, saves probing."""
    repair = Repair(reweigh=reweigh, features=[name for name in log.X if name != GROUP])
    return ActiveCShiftClassifier(
        Lookup(log), GROUP, BUDGET, warm_up=WARM_UP, repair=repair, seed=seed, **settings
    )


def lightgbm() -> LGBMClassifier:
    return LGBMClassifier(learning_rate=0.05, n_jobs=1, random_state=0, verbose=-1)


def fit(kind: str, X: pd.DataFrame, y: Array) -> Any:
    """A model that is blind to the group."""
    X = X.drop(columns=GROUP)
    if kind == BOOSTED:
        return lightgbm().fit(X, y)
    codes = [name for name in X if name in CODES and kind == ONE_HOT]
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), codes), remainder=StandardScaler()
    )
    return make_pipeline(encoder, LogisticRegression(max_iter=500)).fit(X, y)


@functools.cache
def population(state: str, data: Path) -> tuple[pd.DataFrame, Array]:
    """A state's rows, shuffled, or generated ones."""
    if state != GENERATED:
        X, y = datasets.ACSIncome(state, directory=data).to_frame()
        return X, y.to_numpy(bool)
    rows, labels = zip(*datasets.Lending(n_before=42_000, n_after=0), strict=True)
    X = pd.DataFrame(rows)
    numbers = X.select_dtypes("number").assign(**{GROUP: 1 + (X.sex == X.sex[0])})
    return numbers.fillna(0).astype(float), np.array(labels)


@functools.cache
def trained(kind: str, state: str, n: int, data: Path, of_group: bool = False) -> Any:
    """A model of the label, or of the group, from a state's first `n` rows."""
    X, y = population(state, data)
    return fit(kind, X[:n], (X[GROUP] == 1).to_numpy()[:n] if of_group else y[:n])


@functools.cache
def scored(kind: str, home: str, n: int, state: str, data: Path) -> Log:
    """The log, on a state's other rows, of a model that was fitted on `n` rows of its `home`."""
    X, y = population(state, data)
    unseen = slice(n if state == home else 0, None)
    return Log.of(trained(kind, home, n, data), X[unseen], y[unseen])


def shifted(
    home: str, away: str, train: int, before: int, after: int, rng: np.random.Generator, data: Path
) -> Log:
    """The log of LightGBM on rows of its `home` state, and then on rows of `away`."""
    own = scored(BOOSTED, home, train, home, data)
    if away == home:
        return own.sample(before + after, rng)
    return own.sample(before, rng) + scored(BOOSTED, home, train, away, data).sample(after, rng)
