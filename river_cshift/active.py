"""The classifier that asks for few labels."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from river.active.base import ActiveLearningClassifier

from ._checks import check_number
from .frames import FrameWrapper
from .repair.judge import Judgement, Outcome
from .repair.stage import SKIPPED, Learned
from .report import Report
from .rows.chunk import NO_LABEL
from .rows.values import Row
from .settings import Harm, Regions, Repair


class ActiveCShiftClassifier(FrameWrapper, ActiveLearningClassifier):  # type: ignore[override]
    """Keeps a classifier accurate and fair under drift, within a label budget.

    It asks for every label during warm-up, and afterwards never for more than `budget` of the rows
    so far. Three tenths of the budget audit rows at random; the rest go to uncertain rows and
    harmful regions. Every label is weighted by the inverse of its chance, so the accuracy that is
    reported and tested is that of all decisions.

    Parameters
    ----------
    classifier
        A river classifier or pipeline, new or trained, or a scikit-learn classifier.
    sensitive
        The sensitive feature's name, or a tuple of names for their intersections.
    budget
        The largest share of rows whose label is asked for, after warm-up.
    chunk_size
        The number of rows between two looks for harm, at most 100,000.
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
        Random number generator seed for reproducibility.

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
    865
    """

    _sees_all = False

    def __init__(
        self,
        classifier: Any,
        sensitive: Hashable | tuple[Hashable, ...],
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
        self._build(classifier, budget, published=False)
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
        judged, ask = self._query(x, id, kwargs)
        return self._repairer.judge.probabilities(judged), ask

    def query_one(self, x: Row, *, id: Any = None, **kwargs: Any) -> tuple[Any, bool]:
        """Record a decision. Returns it, and whether to bring its label to `learn_one`."""
        judged, ask = self._query(x, id, kwargs)
        return self._repairer.judge.decision(judged), ask

    def _ask_for_label(self, x: Row, y_pred: dict[Any, float]) -> bool:
        return self._query(x, None, {})[1]

    def _query(self, x: Row, id: Any, kwargs: dict[str, Any]) -> tuple[Judgement, bool]:
        memo = self._assess(x, kwargs)
        self._drift_detected = False
        ask = self._record(memo, id)
        self.n_asked += ask
        self._settle()
        return memo[2], ask

    def _chance(self, judged: Judgement, predicted: int) -> float:
        if self.n_rows < self._observer.warm_up:
            return 1.0
        return self._repairer.sampler.pick(judged.margin, judged.in_focus)

    def _learn(self, outcome: Outcome) -> Learned:
        if outcome.label == NO_LABEL:
            return SKIPPED
        observer, repairer = self._observer, self._repairer
        sampled = outcome.position >= observer.warm_up and observer.waiting.in_use
        return repairer.learn(outcome, outcome.weight * repairer.sampler.budget if sampled else 1.0)

    def _build_report(self, labels: dict[str, int], settings: dict[str, str]) -> Report:
        return super()._build_report(labels | {"asked": self.n_asked}, settings)
