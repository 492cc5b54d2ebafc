"""The classifier that sees every label and learns from few."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from .frames import FrameWrapper
from .harm.monitor import Look, Monitor
from .harm.paper_monitor import PaperMonitor
from .repair.growth import Growth
from .repair.judge import Judgement, Outcome
from .repair.paper import PaperRepair
from .repair.stage import SKIPPED, Learned
from .rows.chunk import NO_LABEL
from .rows.values import Row
from .settings import Harm, Regions, Repair

_SEVERE = 0.2  # a fall in overall accuracy after which the model must learn anew
_GROWING_PAINS = 0.1  # a growing model dips, as after a split, and must not be rolled back for it
_GUARDED = 6  # while every row is learned, the guard checks one in so many


class CShiftClassifier(FrameWrapper):
    """Keeps a classifier accurate and fair under drift, while it learns from few rows.

    The model learns every row, with Kamiran-Calders weights, during warm-up and for as long as
    that still improves it. From then on every label is monitored, but only a share is learned:
    rows in harmful regions, uncertain rows, and some at random.

    Parameters
    ----------
    classifier
        A river classifier or pipeline, new or trained, or a scikit-learn classifier. Put scalers
        and encoders inside it.
    sensitive
        The sensitive feature's name, or a tuple of names for their intersections.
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
    published
        Run the algorithm of Li, Chen and Missier exactly: learn each chunk's harmful clusters,
        reweighed, with no corrections and no guard.
    max_waiting
        How many served decisions may wait for a late label.
    seed
        Random number generator seed for reproducibility.

    Examples
    --------
    >>> from river import compose, linear_model, preprocessing
    >>> from river_cshift import CShiftClassifier, datasets

    >>> numbers = compose.SelectType(float, int) | preprocessing.StandardScaler()
    >>> model = CShiftClassifier(numbers | linear_model.LogisticRegression(), "sex", seed=1)
    >>> for x, y in datasets.Lending():
    ...     y_pred = model.predict_one(x)
    ...     model.learn_one(x, y)
    ...     if model.drift_detected:
    ...         print(model.n_rows, model.report.harmful[0].rule)
    10500 roughly income < 62,900 and tenure ≥ 9.5
    """

    _sees_all = True

    def __init__(
        self,
        classifier: Any,
        sensitive: Hashable | tuple[Hashable, ...],
        chunk_size: int = 500,
        warm_up: int | None = None,
        max_gap: float | None = None,
        pos_val: Any = None,
        hide_sensitive: bool = True,
        regions: Regions | None = None,
        harm: Harm | None = None,
        repair: Repair | None = None,
        published: bool = False,
        max_waiting: int = 50_000,
        seed: int | None = None,
    ) -> None:
        if published and max_gap is not None:
            raise ValueError("the published algorithm has no max_gap")
        self.sensitive = sensitive
        self.chunk_size = chunk_size
        self.warm_up = warm_up
        self.max_gap = max_gap
        self.pos_val = pos_val
        self.hide_sensitive = hide_sensitive
        self.regions = regions
        self.harm = harm
        self.repair = repair
        self.published = published
        self.max_waiting = max_waiting
        self.seed = seed
        self._build(classifier, None, published)
        repairer = self._repairer
        self._paper = PaperRepair(repairer.repair.reweigh) if published else None
        self._growth = Growth(self._observer.warm_up) if repairer.acts and not published else None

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

    def serve_proba_one(self, x: Row, *, id: Any = None, **kwargs: Any) -> dict[Any, float]:
        """As `predict_proba_one`, and record the decision for a label that comes late, or never."""
        return self._repairer.judge.probabilities(self._serve(x, id, kwargs))

    def serve_one(self, x: Row, *, id: Any = None, **kwargs: Any) -> Any:
        """As `predict_one`, and record the decision for a label that comes late, or never."""
        return self._repairer.judge.decision(self._serve(x, id, kwargs))

    def _serve(self, x: Row, id: Any, kwargs: dict[str, Any]) -> Judgement:
        memo = self._assess(x, kwargs)
        self._drift_detected = False
        self._record(memo, id)
        self._settle()
        return memo[2]

    def _chance(self, judged: Judgement, predicted: int) -> float:
        if self._paper is not None and predicted != NO_LABEL:
            self._paper.hold(None, (0, 0))
        return 1.0

    def _learn(self, outcome: Outcome) -> Learned:
        repairer, growth, judged = self._repairer, self._growth, outcome.judged
        warming = outcome.position < self._observer.warm_up or not judged.raw
        unlabelled = outcome.label == NO_LABEL
        if self._paper is not None:
            if outcome.predicted != NO_LABEL:
                lesson = None if warming or unlabelled else repairer.lesson(outcome, 1.0)
                self._paper.hold(lesson, (outcome.group, outcome.label))
            return repairer.learn(outcome) if warming and not unlabelled else SKIPPED
        if unlabelled or growth is None:
            return SKIPPED
        if growth.growing:
            if growth.add(repairer.judge, judged, outcome.y):
                self._model_has_grown(outcome.position)
            repairer.tolerance = _GROWING_PAINS * growth.growing
            return repairer.learn(outcome, guarded=not outcome.position % _GUARDED)
        if warming:
            return repairer.learn(outcome, guarded=False)
        if chance := repairer.sampler.pick(judged.margin, judged.in_focus):
            lever = repairer.sampler.budget / chance
            return repairer.learn(outcome, lever, guarded=not outcome.position % 2)
        return SKIPPED

    def _model_has_grown(self, position: int) -> None:
        monitor = self._observer.monitor
        if isinstance(monitor, Monitor) and position >= 2 * self._observer.warm_up - 1:
            monitor.renew()  # the younger model's decisions are too low a bar

    def _after_chunk(self, look: Look | None) -> None:
        monitor, repairer = self._observer.monitor, self._repairer
        if self._paper is not None and isinstance(monitor, PaperMonitor):
            lessons = self._paper.release(monitor.selected if look and repairer.acts else None)
            for lesson in lessons:
                repairer.teacher.add(lesson)
            repairer.retrain_due = bool(lessons) and repairer.repair.strategy == "retrain"
        elif look is not None and look.alarm:
            super()._after_chunk(look)
            regions = self._observer.reporter.alarms[-1].harmful
            changes = [(r.share, r.accuracy.before.value, r.accuracy.after.value) for r in regions]
            fall = max(s * (was - now) if was and now is not None else 0 for s, was, now in changes)
            if self._growth is not None and fall > _SEVERE:
                self._growth = Growth(1_000)
