"""The classifier that asks for few labels."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np
from river.active.base import ActiveLearningClassifier

from ._checks import check_number
from .data.values import Row
from .frames import FrameWrapper
from .report import Report
from .settings import Harm, Regions, Repair
from .wrapper import Memo

_LOOK = 100  # rows between two looks, so that the next labels soon follow up a surprise


class ActiveCShiftClassifier(FrameWrapper, ActiveLearningClassifier):  # type: ignore[override]
    """Keeps a classifier accurate and fair under drift, within a label budget.

    It asks for every label during warm-up, and afterwards never for more than `budget` of the rows
    so far. Part of the budget audits rows at random; the rest goes to the rows whose labels
    would tell most. Every label is weighted by the inverse of its chance, so the accuracy that is
    reported and tested is that of all decisions.

    Parameters
    ----------
    classifier
        A river classifier or pipeline, new or trained, or a scikit-learn classifier. A fitted
        one is served as it is, and repaired through corrections.
    sensitive
        The sensitive feature's name, or a tuple of names for their intersections. With None,
        only accuracy is monitored.
    budget
        The largest share of rows whose label is asked for, after warm-up.
    chunk_size
        The most rows between two looks for harm. It looks at least every 100.
    warm_up
        How many first rows make the reference. By default 2,500, or ten chunks if fewer.
    max_gap
        Hold the gap between groups, by the criterion in `harm`, under this limit.
    pos_val
        The favourable label. By default `True`, or 1; text labels need it named.
    hide_sensitive
        Whether to keep the sensitive attribute from the wrapped model.
    regions
        Which features make regions, and how large clusters are.
    harm
        The fairness criterion and the false-alarm rate.
    repair
        How the model is repaired, or that it is only monitored.
    max_waiting
        How many decisions may wait for the label that they asked for.
    seed
        Seeds the choice of rows. Runs repeat with or without it.
    threshold
        The probability of the favourable label from which the decision is favourable. By default
        the model's own rule decides.

    Examples
    --------
    >>> from river import compose, linear_model, preprocessing
    >>> from river_cshift import ActiveCShiftClassifier, datasets

    >>> numbers = compose.SelectType(float, int) | preprocessing.StandardScaler()
    >>> model = ActiveCShiftClassifier(numbers | linear_model.LogisticRegression(), "sex", seed=1)
    >>> for x, y in datasets.Lending():
    ...     y_pred, ask = model.query_one(x)
    ...     if ask:
    ...         model.learn_one(x, y)
    >>> model.n_asked - 2_500
    867
    """

    _sees_all = False

    def __init__(
        self,
        classifier: Any,
        sensitive: Hashable | tuple[Hashable, ...] | None = None,
        budget: float = 0.05,
        chunk_size: int = 500,
        warm_up: int | None = None,
        max_gap: float | None = None,
        pos_val: Any = None,
        hide_sensitive: bool = True,
        regions: Regions | None = None,
        harm: Harm | None = None,
        repair: Repair | None = None,
        max_waiting: int = 50_000,
        seed: int | None = None,
        threshold: float | None = None,
    ) -> None:
        check_number("budget", budget, 0, 1, open_low=True)
        self.sensitive = sensitive
        self.budget = budget
        self.chunk_size = chunk_size
        self.warm_up = warm_up
        self.max_gap = max_gap
        self.pos_val = pos_val
        self.hide_sensitive = hide_sensitive
        self.regions = regions
        self.harm = harm
        self.repair = repair
        self.max_waiting = max_waiting
        self.seed = seed
        self.threshold = threshold
        self._build(classifier, budget, published=False, look_every=_LOOK)
        self.n_asked = 0

    @classmethod
    def _unit_test_params(cls) -> Any:
        from river import linear_model, preprocessing

        model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
        yield {
            "classifier": model,
            "sensitive": "https",
            "chunk_size": 20,
            "warm_up": 40,
            "seed": 1,
        }

    def query_proba_one(
        self, x: Row, *, id: Any = None, **kwargs: Any
    ) -> tuple[dict[Any, float], bool]:
        """Record a decision. Returns each label's probability, and whether to bring the label."""
        prediction, ask = self._serve(x, id, kwargs)
        return self._predictor.probabilities(prediction), ask

    def query_one(self, x: Row, *, id: Any = None, **kwargs: Any) -> tuple[Any, bool]:
        """Record a decision. Returns it, and whether to bring its label to `learn_one`."""
        prediction, ask = self._serve(x, id, kwargs)
        return self._predictor.label(prediction.decision), ask

    def _ask_for_label(self, x: Row, y_pred: dict[Any, float]) -> bool:
        return self._serve(x, None, {})[1]

    def _chance(self, memo: Memo) -> float:
        selector, (_, value, prediction) = self._repairer.selector, memo

        def worth() -> float:
            if self._engine.encoder is None:
                return self.budget
            rows = self._encode(prediction.row, value)
            return float(selector.chances(rows, np.array([prediction.model_score]))[0])

        chance = 1.0 if self.n_rows < self._engine.warm_up else selector.pick(worth)
        self.n_asked += chance > 0
        return chance

    def _importance(self, position: int, weight: float) -> float | None:
        sampled = position >= self._engine.warm_up and self._buffer.waiting.in_use
        return weight * self.budget if sampled else 1.0

    def _complete(self, report: Report) -> Report:
        report = super()._complete(report)
        return dataclasses.replace(report, labels=report.labels | {"asked": self.n_asked})
