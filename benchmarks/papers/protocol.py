"""The data splits and models that the experiments share."""

from __future__ import annotations

import copy
import functools
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from river_cshift import datasets
from river_cshift.batch import CShift, performance
from river_cshift.cluster import complete_linkage
from river_cshift.data.counts import Array

from ..meter import cpu_time

STATES = ("AZ", "CO", "GA", "IN", "MA", "MO", "NC", "NJ", "PA", "TN")
SENSITIVE = "group"
MEASURES = {"share": ".0%", "accuracy": ".3f", "dp": ".3f", "eo": ".3f", "seconds": ".2f"}
HEADINGS = {"share": "Rows", "accuracy": "Accuracy", "dp": "DP", "eo": "EO", "seconds": "CPU s"}


@dataclass(frozen=True)
class Sample:
    """Rows with their labels. As in the paper, the model sees the group among the features."""

    X: pd.DataFrame
    y: pd.Series

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | Array) -> Sample:
        return Sample(self.X.iloc[rows], self.y.iloc[rows])

    def split(self, seed: int, *sizes: int) -> list[Sample]:
        """Random parts of the given sizes, and then the rest."""
        order = np.random.default_rng(seed).permutation(len(self))
        return [self[part] for part in np.split(order, np.cumsum(sizes))]

    def fifths(self, seed: int) -> list[Sample]:
        """The paper's 60/20/20 split."""
        return self.split(seed, round(0.6 * len(self)), round(0.2 * len(self)))

    def measure(self, model: Any) -> dict[str, float]:
        y_pred = model.predict(self.X)
        return asdict(performance(self.y, y_pred, sensitive_features=self.X[SENSITIVE]))


@dataclass(frozen=True)
class Shift:
    """Original rows to train on and held out; serving rows to adapt, validate and test on."""

    train: Sample
    held_out: Sample
    batch: Sample
    validation: Sample
    test: Sample


@functools.cache
def state(name: str, data: Path) -> Sample:
    X, y = datasets.ACSIncome(name, directory=data).to_frame()
    return Sample(X.rename(columns={"SEX": SENSITIVE}), y)


def gaussians(seed: int, n_after: int, k_after: float = 2) -> tuple[Sample, Sample]:
    """The synthetic data's original and serving rows."""
    X, y = datasets.RotatedGaussians(2_000, n_after, k_after=k_after, seed=seed).to_frame()
    rows = Sample(X.rename(columns={"z": SENSITIVE}), y)
    return rows[:2_000], rows[2_000:]


def load(dataset: str, seed: int, data: Path) -> Shift:
    """A shift named "COMPAS", "NYPD", "Synthetic", "ACSIncome", or two states as in "TN → NJ"."""
    if dataset == "Synthetic":
        original, serving = gaussians(seed, 8_000)
        return Shift(*original.fifths(seed)[:2], *serving.split(seed, 2_000, 2_000))
    if dataset in ("COMPAS", "NYPD"):
        original, serving = _by_race(dataset, data)
        return Shift(*original.fifths(seed)[:2], *serving.fifths(seed))
    first, second = ("MO", "NJ") if dataset == "ACSIncome" else dataset.split(" → ")
    train, held_out, _ = state(first, data).split(seed, 19_000, 6_000)
    return Shift(train, held_out, *state(second, data).split(seed, 10_000, 10_000))


def fit(train: Sample, seed: int, model: str = "LR", **settings: Any) -> CShift:
    """The original model."""
    final = LogisticRegression(max_iter=1_000)
    if model == "MLP":
        batch_size = min(512, len(train) // 10)
        final = MLPClassifier((32,), batch_size=batch_size, learning_rate_init=0.01, max_iter=20)
    cshift = CShift(make_pipeline(StandardScaler(), final), random_state=seed, **settings)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return cshift.fit(train.X, train.y, sensitive_features=train.X[SENSITIVE])


def adapt(
    model: CShift, batch: Sample, test: Sample, selected: Array | None = None, **settings: Any
) -> tuple[CShift, dict[str, float]]:
    """An adapted copy of `model`, and its measurements."""
    model = copy.deepcopy(model).set_params(**settings)
    complete_linkage(np.eye(3), 1)  # loading the compiled code is no part of the time
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), cpu_time() as took:
        model.adapt(batch.X, batch.y, sensitive_features=batch.X[SENSITIVE], selected=selected)
    return model, {"share": model.selected_.mean(), **test.measure(model), "seconds": took()}


def every(batch: Sample) -> Array:
    """The selection of full retraining."""
    return np.ones(len(batch), bool)


@functools.cache
def _by_race(dataset: str, data: Path) -> tuple[Sample, Sample]:
    """Both periods in the same numeric columns, with Black people as one group of two."""
    if dataset == "COMPAS":
        sources: list[Any] = [datasets.COMPAS(age, directory=data) for age in ("old", "young")]
    else:
        sources = [datasets.NYPD(year, directory=data) for year in (2017, 2021)]
    frames, labels = zip(*(source.to_frame() for source in sources), strict=True)
    X, y = pd.concat(frames, ignore_index=True), pd.concat(labels, ignore_index=True)
    early, race = X.index < len(frames[0]), X.pop("race")
    X = X.fillna(X[early].select_dtypes("number").median())
    for name in X.select_dtypes(exclude=["number", "bool"]):
        shares = X.loc[early, name].value_counts(normalize=True)
        X[name] = X[name].where(X[name].isin(shares.index[shares >= 0.01]))
    X = pd.get_dummies(X, drop_first=True).astype(float)
    X[SENSITIVE] = race.str.contains("Black|African", na=False).astype(float)
    rows, known = Sample(X, y), race.notna().to_numpy()
    return rows[known & early], rows[known & ~early]
