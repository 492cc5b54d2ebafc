"""`run`: a wrapped river model beside the same model unwrapped."""

from __future__ import annotations

import math
import numbers
from typing import Any

import pandas as pd
from river import base, compose, linear_model, metrics, preprocessing, tree

from .. import ActiveCShiftClassifier, CShiftClassifier, CShiftDetector
from ..data.values import Row
from ..evaluate import Result, progressive_val_score
from ..metrics import (
    DemographicParityDifference,
    EqualizedOddsDifference,
    EqualOpportunityDifference,
)
from ..report.model import Report
from .exits import InputError
from .feed import Feed
from .options import Criterion, Model, RunOptions
from .task import Task, shared_settings

_GAPS = {
    Criterion.demographic_parity: ("selection gap", DemographicParityDifference),
    Criterion.equal_opportunity: ("opportunity gap", EqualOpportunityDifference),
    Criterion.equalized_odds: ("odds gap", EqualizedOddsDifference),
}


class Unwrapped(base.Classifier):
    """Gives a model the features that the wrapper would, and keeps its decisions."""

    def __init__(self, classifier: Any, features: list[str]) -> None:
        self.classifier, self.features = classifier, features
        self.decisions: list[Any] = []

    def _shown(self, x: Row) -> Row:
        return {name: x[name] for name in self.features if x[name] is not None}

    def predict_one(self, x: Row, **kwargs: Any) -> Any:
        self.decisions.append(self.classifier.predict_one(self._shown(x)))
        return self.decisions[-1]

    def learn_one(self, x: Row, y: Any) -> None:
        self.classifier.learn_one(self._shown(x), y)


class Score:
    """A model's figures after warm-up, from every label: even those that it did not ask for."""

    def __init__(self, criterion: Criterion) -> None:
        # Closing one gap can widen another, so two are always shown.
        shown = dict.fromkeys([criterion, Criterion.demographic_parity, Criterion.equalized_odds])
        self.metrics: dict[str, Any] = {"accuracy": metrics.Accuracy()}
        self.metrics |= {_GAPS[each][0]: _GAPS[each][1]() for each in list(shown)[:2]}
        self.values = dict.fromkeys(self.metrics, math.nan)
        self.scored = self.labelled = self.learned = 0

    def add(self, result: Result) -> None:
        self.scored += result.n_scored
        self.labelled += result.n_labelled
        self.learned += result.n_learned
        if self.scored:
            self.values = {name: metric.get() for name, metric in self.metrics.items()}

    def cells(self) -> dict[str, str]:
        rates = {k: "undefined" if math.isnan(v) else f"{v:.1%}" for k, v in self.values.items()}
        return rates | {"labels used": f"{self.labelled:,}", "rows learned": f"{self.learned:,}"}


class Comparison(Task):
    title = "A river model, with and without C-SHIFT"
    batch_cells = 20_000

    def __init__(self, log: Feed) -> None:
        super().__init__(log)
        options = log.options
        assert isinstance(options, RunOptions)
        if log.label is None:
            raise InputError("run teaches a model, so it needs --label")
        if not log.sensitive:
            raise InputError("run compares the models' fairness, so it needs --sensitive")
        if not log.features:
            raise InputError("no column is left for the model to learn from")
        categories = [name for name in log.features if name not in log.numbers]
        settings, model = shared_settings(log), make_model(options.model, categories)
        self.sensitive, self.warm_up, self.rows = settings["sensitive"], settings["warm_up"], 0
        self.unwrapped = Unwrapped(model.clone(), log.features)
        self.detector = CShiftDetector(**settings)
        settings["max_gap"] = options.max_gap
        if options.budget is None:
            self.model = CShiftClassifier(model, **settings)
        else:
            self.model = ActiveCShiftClassifier(model, budget=options.budget, **settings)
        self.scores = {name: Score(options.criterion) for name in ("unwrapped", "wrapped")}

    def feed(self, batch: pd.DataFrame) -> None:
        inputs, labels = batch[self.inputs], batch[self.label]
        rows = list(zip(_plain(inputs).to_dict("records"), _plain(labels), strict=True))
        split = max(self.warm_up - self.rows, 0)
        for model, score in zip((self.unwrapped, self.model), self.scores.values(), strict=True):
            self._play(rows[:split], model, metrics.Accuracy())
            score.add(self._play(rows[split:], model, score.metrics))
        self.detector.update_many(inputs, labels, self.unwrapped.decisions)
        self.unwrapped.decisions.clear()
        self.rows += len(rows)

    def _play(self, rows: list[Any], model: Any, metric: Any) -> Result:
        return progressive_val_score(rows, model, metric, sensitive=self.sensitive, progress=False)

    def flush(self) -> None:
        super().flush()
        self.detector.flush()

    def baseline(self) -> Report:
        return self.detector.report

    def table(self) -> list[str]:
        monitors = zip(self.scores.items(), (self.detector, self.model), strict=True)
        rows = {
            name: score.cells() | {"alarms": f"{monitor.report.n_alarms:,}"}
            for (name, score), monitor in monitors
        }
        table = pd.DataFrame(rows).rename_axis(columns="After warm-up")
        return list(table.to_string(col_space=11).splitlines())


def make_model(kind: Model, categories: list[Any]) -> Any:
    """An untrained river model that takes both numbers and strings."""
    if kind is Model.tree:
        return tree.HoeffdingTreeClassifier(nominal_attributes=categories or None)
    scaled = compose.SelectType(numbers.Number) | preprocessing.StandardScaler()
    encoded = compose.SelectType(str) | preprocessing.OneHotEncoder(drop_zeros=True)
    return (scaled + encoded) | linear_model.LogisticRegression()


def _plain(values: Any) -> Any:
    """A frame or a column as Python objects, with None for what is missing."""
    return values.astype(object).where(values.notna(), None)
