"""From rows to the decisions that are served."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from ..data.batch import FAVOURABLE, NO_LABEL
from ..data.classes import Classes
from ..data.counts import Array
from ..data.schema import FLOOR, summarise
from ..data.values import Row
from .fitted import FittedClassifier
from .models import OperatingPoint, predict


@dataclass(slots=True)
class Prediction:
    """A scored row. Decisions are class numbers, and scores the favourable class's log-odds.

    Attributes
    ----------
    row, shown
        The cleaned features, and what the model was shown.
    raw
        The model's own probabilities.
    """

    row: Row
    shown: Row
    numeric: bool
    kwargs: dict[str, Any]
    raw: dict[Any, float]
    model_score: float
    model_decision: int
    score: float
    decision: int
    rival: int
    recorded: bool = False


@dataclass(frozen=True)
class Predictions:
    """What the model makes of many rows. `labels` and `numbers` name the columns of `raw`."""

    labels: list[Any]
    numbers: Array
    raw: Array
    score: Array
    decision: Array
    rival: Array

    def __getitem__(self, rows: slice) -> Predictions:
        columns = self.raw[rows], self.score[rows], self.decision[rows], self.rival[rows]
        return Predictions(self.labels, self.numbers, *columns)


class Predictor:
    """The wrapped model, in class numbers. A binary one is spoken to in True and False."""

    def __init__(self, model: Any, classes: Classes, binary: bool, threshold: float | None) -> None:
        self.classes, self.binary = classes, binary
        self.point = OperatingPoint(model, threshold)
        favourable = classes.favourable
        self.favourable = bool(favourable) if favourable in (0, 1) else binary or favourable

    def for_model(self, y: Any) -> Any:
        return (y == self.classes.favourable) == self.favourable if self.binary else y

    def predict(
        self, model: Any, row: Row, shown: Row, numeric: bool, kwargs: dict[str, Any]
    ) -> Prediction:
        """What the model itself makes of a row."""
        raw, point = predict(model, shown, kwargs), self.point
        label, score = summarise(raw, self.favourable)
        rival = 0 if self.binary or label is None else self.classes.add(label)
        if not raw:
            decision = NO_LABEL
        elif point.threshold is not None:
            decision = FAVOURABLE if raw.get(self.favourable, 0.0) >= point.threshold else rival
        elif point.has_own_rule and (len(raw) > 2 or point.must_ask(score)):
            decision = self._number(model.predict_one(shown, **kwargs))
        elif point.has_own_rule or score:
            decision = (
                FAVOURABLE if score >= (point.approved if point.has_own_rule else 0) else rival
            )
        else:
            decision = self._number(max(raw, key=raw.__getitem__))
        return Prediction(row, shown, numeric, kwargs, raw, score, decision, score, decision, rival)

    def predict_many(self, model: FittedClassifier, X: Any) -> Predictions:
        """As `predict`, in one call."""
        raw, point = model.probabilities(X), self.point
        made = self.summarise_many(model.classes, raw)
        ask = np.flatnonzero(point.must_ask(made.score) | (raw.shape[1] > 2))
        if point.has_own_rule and len(ask):
            asked = X.iloc[ask] if hasattr(X, "iloc") else X[ask]
            made.decision[ask] = list(map(self._number, model.decisions(asked)))
        return made

    def summarise_many(self, labels: list[Any], raw: Array) -> Predictions:
        """What a model's probabilities mean, given its label for each column."""
        numbers, point = np.array(list(map(self._number, labels)), np.int32), self.point
        own, others = raw[:, numbers == FAVOURABLE].sum(axis=1), raw - 2 * (numbers == FAVOURABLE)
        rival = numbers[others.argmax(axis=1)]
        score = np.log(own.clip(FLOOR) / others.max(axis=1).clip(FLOOR))
        if point.threshold is None and not point.has_own_rule:
            return Predictions(labels, numbers, raw, score, numbers[raw.argmax(axis=1)], rival)
        favoured = score >= point.approved if point.threshold is None else own >= point.threshold
        decision = np.where(favoured, np.int32(FAVOURABLE), rival)
        return Predictions(labels, numbers, raw, score, decision, rival)

    def label(self, number: int) -> Any:
        """The user's label for a decision. An untrained model gives the first that it has seen."""
        labels = self.classes.labels
        if number == NO_LABEL:
            return next(iter(labels.values()), None)
        return labels.get(
            number, self.classes.favourable if number == FAVOURABLE else not self.favourable
        )

    def probabilities(self, prediction: Prediction) -> dict[Any, float]:
        """The served probability of each label."""
        raw, labels = prediction.raw, self.classes.labels
        favourable, rival = self.label(FAVOURABLE), self.label(prediction.rival)
        if not raw:  # its examples are still queued
            known = [rival, favourable] if self.binary and labels else labels.values()
            return {y: float(y == self.label(NO_LABEL)) for y in known}
        p = raw.get(self.favourable, 0.0)
        if self.binary:
            others = {rival: raw.get(not self.favourable, 0.0)}
        else:
            others = dict.fromkeys(labels.values(), 0.0) | raw
        if prediction.score != prediction.model_score:
            others.pop(favourable, None)
            top = max(others, key=others.__getitem__, default=rival)
            others[top], others[rival] = others.get(rival, 0.0), others.get(top) or 1.0
            p = others[rival] * math.exp(min(max(prediction.score, -30), 30))
            total = p + sum(others.values())
            others, p = {y: q / total for y, q in others.items()}, p / total
        if self.binary or p or favourable in others:
            others[favourable] = p
        return others

    def probabilities_many(self, made: Predictions, score: Array, rival: Array) -> dict[Any, Array]:
        """As `probabilities`, with a column for each label, given the corrected scores."""
        served, moved = made.raw.copy(), np.flatnonzero(score != made.score)
        labels = list(map(self.label, made.numbers.tolist()))
        if len(labels) == 2:
            served[moved] = expit(np.outer(score[moved], 2 * (made.numbers == FAVOURABLE) - 1))
        else:
            for i in moved.tolist():
                known = dict(zip(labels, made.raw[i].tolist(), strict=True))
                row = Prediction({}, {}, True, {}, known, made.score[i], 0, score[i], 0, rival[i])
                served[i] = list(map(self.probabilities(row).get, labels))
        return dict(zip(labels, served.T, strict=True))

    def _number(self, label: Any) -> int:
        if label is None or self.binary:
            return NO_LABEL if label is None else int(label == self.favourable)
        return self.classes.add(label)
