"""From a row to the decision that is served."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from ..rows.chunk import FAVOURABLE, NO_LABEL
from ..rows.classes import Classes
from ..rows.values import Row
from .scorer import Scorer, score_packed
from .teacher import predict

_FLOOR = 0.002  # of a probability, so that an overconfident model can still be corrected


@dataclass(slots=True)
class Judgement:
    """A scored row. `score` is the log-odds after the corrections, and `tilted` after the limit."""

    row: Row
    shown: Row
    numeric: bool
    kwargs: dict[str, Any]
    raw: dict[Any, float]
    packed: bytes
    log_odds: float
    score: float
    tilted: float
    in_focus: bool
    margin: float
    rival: Any
    favoured: bool
    recorded: bool = False

    def is_right(self, y: Any, label: int) -> bool:
        """Whether the decision is right, the fairness limit aside."""
        favoured = self.favoured if self.score == self.tilted else self.score > 0
        if favoured or label == FAVOURABLE:
            return favoured and label == FAVOURABLE
        return len(self.raw) < 3 or bool(self.rival == y)


@dataclass(slots=True)
class Outcome:
    """A label with its decision. `weight` is 1 over the label's chance; `given` is the caller's."""

    judged: Judgement
    y: Any
    value: Any  # of the sensitive attribute
    group: int
    label: int
    position: int
    predicted: int
    weight: float
    given: float
    kwargs: dict[str, Any]


class Judge:
    """A model with its corrections. A binary model is spoken to in True and False."""

    def __init__(self, model: Any, classes: Classes, binary: bool) -> None:
        self.model, self.classes, self.binary = model, classes, binary
        self.scorer: Scorer | None = None
        favourable = classes.favourable
        self.favourable = bool(favourable) if favourable in (0, 1) else binary or favourable

    def for_model(self, y: Any) -> Any:
        return (y == self.classes.favourable) == self.favourable if self.binary else y

    def assess(self, row: Row, shown: Row, numeric: bool, kwargs: dict[str, Any]) -> Judgement:
        """Score `row`, of which the model is `shown` as much as it may see."""
        raw, favourable = predict(self.model, shown, kwargs), self.favourable
        rival, other, second = None, -1.0, -1.0
        for label, p in raw.items():
            if p > second and label != favourable:
                rival, other, second = (label, p, other) if p > other else (rival, other, p)
        p = raw.get(favourable, 0.0)
        log_odds = math.log((p if p > _FLOOR else _FLOOR) / (other if other > _FLOOR else _FLOOR))
        scorer = self.scorer
        if scorer is None:
            packed, score, tilted, in_focus = b"", log_odds, log_odds, False
        else:
            packed = scorer.space.pack(row)
            score, tilted, in_focus = score_packed(packed, log_odds, scorer.layout, scorer.weights)
        favoured = (
            tilted > 0 if tilted else max(raw, key=raw.__getitem__, default=None) == favourable
        )
        margin = score if second <= p else math.log(other / second)
        return Judgement(
            row,
            shown,
            numeric,
            kwargs,
            raw,
            packed,
            log_odds,
            score,
            tilted,
            in_focus,
            margin,
            rival,
            favoured,
        )

    def decision(self, judged: Judgement) -> Any:
        if not judged.raw:
            return next(iter(self.classes.labels.values()), None)
        if judged.favoured:
            return self.classes.labels.get(FAVOURABLE, self.classes.favourable)
        return self._unfavourable() if self.binary or judged.rival is None else judged.rival

    def number(self, judged: Judgement) -> int:
        """The class number of the decision. An untrained model has made none."""
        if not judged.raw:
            return NO_LABEL
        if self.binary or judged.favoured or judged.rival is None:
            return int(judged.favoured)
        return self.classes.add(judged.rival)

    def probabilities(self, judged: Judgement) -> dict[Any, float]:
        raw, labels = judged.raw, self.classes.labels
        favourable = labels.get(FAVOURABLE, self.classes.favourable)
        if not raw:  # lessons are still queued
            known = (
                [self._unfavourable(), favourable] if self.binary and labels else labels.values()
            )
            return {y: float(y == self.decision(judged)) for y in known}
        p = raw.get(self.favourable, 0.0)
        if self.binary:
            others = {self._unfavourable(): raw.get(not self.favourable, 0.0)}
        else:
            others = dict.fromkeys(labels.values(), 0.0) | raw
        if judged.tilted != judged.log_odds:
            others.pop(favourable, None)
            if not any(others.values()):
                others[self.decision(judged) if not judged.favoured else self._unfavourable()] = 1.0
            p = max(others.values()) * math.exp(min(max(judged.tilted, -30), 30))
            total = p + sum(others.values())
            others, p = {y: q / total for y, q in others.items()}, p / total
        if self.binary or p or favourable in others:
            others[favourable] = p
        return others

    def _unfavourable(self) -> Any:
        return self.classes.labels.get(0, not self.favourable)
