"""What both classifiers do with a row: decide, pair its label, monitor and repair."""

from __future__ import annotations

import abc
import dataclasses
import math
from collections.abc import Hashable
from typing import Any

from river import base

from ._checks import check_number, check_type
from .harm.monitor import Look, Monitor
from .monitored import Monitored
from .observer import Observer
from .repair.judge import Judgement, Outcome
from .repair.stage import SKIPPED, Learned, Repairer
from .repair.teacher import for_prediction
from .repair.tilt import Tilt
from .report.model import NO_HARM, Report
from .rows.chunk import NO_LABEL
from .rows.intake import Intake
from .rows.values import Row, clean
from .rows.waiting import REPEAT, UNMATCHED
from .settings import Harm, Regions, Repair

_TICK = 500  # rows between two updates of the repairs; half that under a limit


class CShiftWrapper(Monitored, base.Wrapper[Any], base.Classifier):
    """The shared part of `CShiftClassifier` and `ActiveCShiftClassifier`."""

    sensitive: Hashable | tuple[Hashable, ...]
    chunk_size: int
    warm_up: int | None
    max_gap: float | None
    pos_val: Any
    hide_sensitive: bool
    regions: Regions | None
    harm: Harm | None
    repair: Repair | None
    max_waiting: int
    seed: int | None
    _sees_all: bool  # whether every label comes, and not only those asked for
    _memo: tuple[Row, Any, Judgement] | None = None

    def _build(self, classifier: Any, budget: float | None, published: bool) -> None:
        if hasattr(classifier, "fit") and not hasattr(classifier, "learn_one"):
            from .batch import SklearnClassifier

            classifier = SklearnClassifier(classifier)
        final = (
            base.unwrap_estimator(classifier) if isinstance(classifier, base.Estimator) else None
        )
        if not isinstance(final, base.Classifier):
            raise TypeError(
                f"classifier must be a river classifier or pipeline, got {classifier!r}"
            )
        check_type("repair", self.repair, Repair)
        check_type("harm", self.harm, Harm)
        repair, harm, tilt = self.repair or Repair(), self.harm or Harm(), None
        if self.max_gap is not None:
            check_number("max_gap", self.max_gap, 0, 1, open_low=True)
            harm = harm.clone({"max_gap": harm.max_gap or self.max_gap})
        if self.max_gap or (repair.reweigh and harm.criterion == "demographic_parity"):
            tilt = Tilt(self.max_gap, harm.criterion)
        intake = Intake(self.sensitive, self.pos_val, binary=not final._multiclass)
        self._observer = observer = Observer(
            intake,
            self.chunk_size,
            self.warm_up,
            self.regions,
            harm,
            published,
            self.max_waiting,
            self.seed,
        )
        self._repairer = Repairer(
            classifier,
            repair,
            budget or repair.share,
            tilt,
            intake,
            observer.events,
            observer.warm_up,
            published,
            self.seed,
        )
        if isinstance(observer.monitor, Monitor):
            # Decisions made blind to the group cannot start to follow it among like rows.
            observer.monitor.search_decisions = not self.hide_sensitive
        self._tick = max(min(self.chunk_size, _TICK // 2 if self.max_gap else _TICK), 20)
        self._drift_detected = False

    @property
    def classifier(self) -> Any:
        """The wrapped model. Retraining and rollbacks replace it."""
        return self._repairer.teacher.model

    @property
    def _wrapped_model(self) -> Any:
        return self.classifier

    @property
    def n_learned(self) -> int:
        """How many rows the model and its corrections have learned, warm-up included."""
        return self._repairer.teacher.n_learned

    def predict_proba_one(self, x: Row, *, id: Any = None, **kwargs: Any) -> dict[Any, float]:
        """The probability of each label. It changes nothing, and `id` is not used."""
        return self._repairer.judge.probabilities(self._assess(x, kwargs)[2])

    def predict_one(self, x: Row, *, id: Any = None, **kwargs: Any) -> Any:
        """The most likely label. It changes nothing, and `id` is not used."""
        return self._repairer.judge.decision(self._assess(x, kwargs)[2])

    def learn_one(self, x: Row, y: Any, *, w: float = 1.0, id: Any = None, **kwargs: Any) -> None:
        """Bring a row's label, at once or late.

        Parameters
        ----------
        x
            The features, with the sensitive attribute among them.
        y
            The label. With None, the row is only monitored.
        w
            Multiplies the row's weight in learning.
        id
            Pairs the label with the recorded decision of that id. Without it, the label is paired
            with the oldest recorded decision on an equal row. A second label is ignored.
        """
        self._drift_detected = False
        self._label(x, y, w, id, kwargs)
        self._settle()

    def _assess(self, x: Row, kwargs: dict[str, Any]) -> tuple[Row, Any, Judgement]:
        """Score a row. The result is remembered, since its label usually comes next."""
        row, value, numeric = self._observer.intake.read(x)
        shown = row
        if not self.hide_sensitive:
            shown, numeric = clean(row | {k: x[k] for k in self._observer.intake.names if k in x})
        try:
            judged = self._repairer.judge.assess(row, shown, numeric, kwargs)
        except (TypeError, ValueError) as error:
            if numeric:
                raise
            raise self._repairer.teacher.refusal(shown, error) from error.__cause__
        self._memo = memo = dict(x), value, judged
        return memo

    def _label(self, x: Row, y: Any, w: float, id: Any, kwargs: dict[str, Any]) -> None:
        observer, repairer, memo = self._observer, self._repairer, self._memo
        if not 0 <= w < math.inf:
            raise ValueError(f"w must be a finite number, 0 or more; got {w!r}")
        try:
            predicted_now = memo is not None and memo[0] == x
        except (TypeError, ValueError):  # an array among the values
            predicted_now = False
        if memo is None or not predicted_now:
            memo = self._assess(x, for_prediction(self.classifier, kwargs))
        _, value, judged = memo
        if not judged.numeric:
            repairer.vet(judged.shown, value, y, kwargs)
        seen = judged.row if observer.view.plain else observer.see(judged.row, value)
        group, label, _ = observer.intake.number(value, y, None)
        self._memo = None

        waiting, decision = observer.waiting, None
        outcome = Outcome(judged, y, value, group, label, 0, NO_LABEL, 1.0, w, kwargs)
        if id is not None or waiting.in_use:
            if label == NO_LABEL:
                return
            # Once decisions are recorded, only a plain prediction just made is a new one.
            new = not waiting.in_use or (predicted_now and not judged.recorded and self._sees_all)
            decision = waiting.pair(judged.row, group, id, new)
            if decision is REPEAT:
                return
            if decision is UNMATCHED:  # nobody knows how it was chosen: learned, not counted
                repairer.learn(outcome, guarded=False)
                return
        if decision is None:
            position = outcome.position = observer.intake.n_rows
            predicted = outcome.predicted = repairer.judge.number(judged)
        else:
            position, group, predicted, outcome.weight = decision
            outcome.position, outcome.group, outcome.predicted = position, group, predicted
        learned = self._learn(outcome)
        if decision is None:
            observer.decide(seen, group, predicted, label, 1.0)
        else:
            observer.label(seen, position, group, predicted, label, outcome.weight)
        served = decision is None and predicted != NO_LABEL
        marks = position, group, predicted, label, outcome.weight, served
        repairer.log(judged, seen, marks, learned)

    @abc.abstractmethod
    def _learn(self, outcome: Outcome) -> Learned:
        """Learn a labelled row if it is worth it."""

    def _record(self, memo: tuple[Row, Any, Judgement], id: Any) -> bool:
        """Record a served decision. Returns whether its label is wanted."""
        observer, repairer, (_, value, judged) = self._observer, self._repairer, memo
        seen = observer.see(judged.row, value)
        group, predicted = (
            observer.intake.number(value, None, None)[0],
            repairer.judge.number(judged),
        )
        chance = self._chance(judged, predicted)
        position = observer.decide(seen, group, predicted, NO_LABEL, 1)
        observer.waiting.in_use = judged.recorded = True
        if chance:
            observer.wait(judged.row, id, (position, group, predicted, 1 / chance))
        repairer.log(
            judged, seen, (position, group, predicted, NO_LABEL, 1, predicted != NO_LABEL), SKIPPED
        )
        return chance > 0

    @abc.abstractmethod
    def _chance(self, judged: Judgement, predicted: int) -> float:
        """The chance that a decision's label is wanted, if it is, and otherwise 0."""

    def _settle(self, force: bool = False) -> None:
        """Do what has fallen due. The model and subscribers, which may raise, come last."""
        observer, repairer = self._observer, self._repairer
        batch_due = force or observer.due or repairer.n_logged >= self._tick
        if batch_due:
            self._memo = None
            if force or observer.due:
                self._after_chunk(self._close())
            repairer.tick()
        elif not (repairer.teacher.queue or observer.events.undelivered):
            return
        try:
            repairer.teach(batch_due)
        finally:
            observer.events.deliver()

    def _after_chunk(self, look: Look | None) -> None:
        if look is not None and look.alarm:
            self._repairer.on_alarm(look.findings)

    def _build_report(self, labels: dict[str, int], settings: dict[str, str]) -> Report:
        repairer = self._repairer
        labels = labels | {"learned": self.n_learned}
        settings = settings | {"weights": "w" if repairer.teacher.passes_w else "repeat"}
        report = self._observer.reporter.report(labels, settings, repairer.describe())
        if (
            report.verdict == NO_HARM
            and repairer.corrections
            and repairer.corrections.patches.patches
        ):
            summary = f"{report.summary} A patch is making up for the model in part of the rows."
            report = dataclasses.replace(report, summary=summary)
        gap = report.gap[1]
        if self.max_gap is None or gap is None or gap <= self.max_gap:
            return report
        note = (
            f"The limit of {self.max_gap:g} is not met: the gap since the reference is {gap:.3f}."
        )
        return dataclasses.replace(report, notes=(note, *report.notes))
