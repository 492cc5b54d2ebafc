"""What both classifiers do with a row: decide, pair its label, monitor and repair."""

from __future__ import annotations

import abc
import dataclasses
import math
import random
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from river import base

from ._checks import check_number
from .data.batch import FAVOURABLE, NO_LABEL
from .data.counts import Array
from .data.encoder import Encoded
from .data.schema import Schema
from .data.values import Row, clean, is_missing
from .data.waiting import REPEATED, UNMATCHED, id_key, row_key
from .engine import Outcome
from .monitored import MAX_CHUNK_SIZE, Monitored
from .repair import probing
from .repair.fitted import FittedClassifier, is_fitted
from .repair.learner import Learner, PublishedLearner
from .repair.models import for_prediction, predict
from .repair.predictor import Prediction, Predictor
from .repair.selector import Selector
from .repair.stage import CorrectingRepairer, PublishedRepairer, Repairer
from .repair.threshold import ThresholdShift
from .report.model import HARM, NO_HARM, Report
from .settings import Harm, Repair

STEADY_SHARE = 0.05  # of the rows, learned by default while nothing drifts
_LOOK_UNDER_A_LIMIT = 250  # rows

Memo = tuple[Row, Any, Prediction]  # a row as it was given, its group, and its prediction
Hold = Callable[[Array], None]  # gives the learner a frame's rows at the selected positions


class CShiftWrapper(Monitored, base.Wrapper[Any], base.Classifier):
    """The shared part of `CShiftClassifier` and `ActiveCShiftClassifier`."""

    sensitive: Hashable | tuple[Hashable, ...] | None
    max_gap: float | None
    pos_val: Any
    hide_sensitive: bool
    repair: Repair | None
    threshold: float | None
    _sees_all: bool  # whether every label comes, and not only those asked for
    _memo: Memo | None = None

    def _build(
        self,
        classifier: Any,
        budget: float | None,
        published: bool,
        look_every: int = MAX_CHUNK_SIZE,
    ) -> None:
        warm_up = self._check_settings()
        repair, harm, model = self.repair or Repair(), self.harm or Harm(), _as_river(classifier)
        if self.max_gap is not None:
            check_number("max_gap", self.max_gap, 0, 1, open_low=True)
            harm = harm.clone({"max_gap": harm.max_gap or self.max_gap})
            look_every = min(look_every, _LOOK_UNDER_A_LIMIT)
        if self.threshold is not None:
            check_number("threshold", self.threshold, 0, 1 - 1e-9, open_low=True)
        final: Any = base.unwrap_estimator(model)
        schema = Schema(self.sensitive, self.pos_val, binary=not final._multiclass)
        fitted, manual = isinstance(model, FittedClassifier), repair.approval == "manual"
        if fitted:
            schema.adopt(model.classes)
            if self.hide_sensitive and model.inputs.find(schema.names):
                raise ValueError(
                    f"the fitted estimator reads the sensitive attribute {self.sensitive!r}; "
                    "pass hide_sensitive=False to give it that"
                )
        rng, monitors = random.Random(self.seed or 0), repair.strategy == "monitor"
        selector = Selector(budget or repair.share or STEADY_SHARE, rng, asks=not self._sees_all)
        parts = repair, harm, selector, self._events
        self._repairer: Repairer
        if monitors or published:
            self._repairer = (Repairer if monitors else PublishedRepairer)(*parts)
        else:
            self._repairer = CorrectingRepairer(*parts, self.max_gap, frozen=fitted or manual)
        until = 0 if monitors or fitted else warm_up if manual else math.inf
        learner = PublishedLearner if published else Learner
        self._learner = learner(model, repair, self._repairer, rng, warm_up, until, self._sees_all)
        self._predictor = Predictor(model, schema.classes, schema.binary, self.threshold)
        self._probes: deque[tuple[Row, dict[str, Any]]] = deque(maxlen=probing.PROBED_ROWS)
        self._probe_at = 0 if isinstance(self._repairer, CorrectingRepairer) else math.inf
        self._read_by_model: set[Hashable] = set()
        blind, few_labels = self.hide_sensitive, not self._sees_all
        self._assemble(
            schema, warm_up, harm, published, self._repairer, look_every, blind, few_labels
        )

    @property
    def classifier(self) -> Any:
        """The wrapped model. Retraining and rollbacks replace it; a fitted estimator stays."""
        model = self._learner.model
        return model.estimator if isinstance(model, FittedClassifier) else model

    @property
    def _wrapped_model(self) -> Any:
        return self._learner.model

    @property
    def n_learned(self) -> int:
        """How many rows the wrapped model has learned, warm-up included."""
        return self._learner.updater.n_learned

    def predict_proba_one(self, x: Row, *, id: Any = None, **kwargs: Any) -> dict[Any, float]:
        """The probability of each label. It changes nothing, and `id` is not used."""
        with self._lock:
            return self._predictor.probabilities(self._predict(x, kwargs)[2])

    def predict_one(self, x: Row, *, id: Any = None, **kwargs: Any) -> Any:
        """The decision. It changes nothing, and `id` is not used."""
        with self._lock:
            return self._predictor.label(self._predict(x, kwargs)[2].decision)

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
        with self._lock:
            self._drift_detected = False
            self._label(x, y, w, id, kwargs)
            self._settle()

    def _predict(self, x: Row, kwargs: dict[str, Any]) -> Memo:
        """Score a row. The result is remembered, since its label usually comes next."""
        row, value, numeric = self._read(x)
        shown, learner = row, self._learner
        model = learner.updater.model
        if not self._buffer.n_rows and isinstance(model, FittedClassifier):
            hidden = self._schema.names if self.hide_sensitive else ()
            model.inputs.adopt([name for name in x if name not in hidden])
        if not self.hide_sensitive:
            shown, numeric = self._with_groups(row, x)
        try:
            prediction = self._predictor.predict(model, row, shown, numeric, kwargs)
        except (TypeError, ValueError) as error:
            if numeric or not learner.until:
                raise
            raise learner.updater.refusal(shown, error) from error.__cause__
        policy = self._repairer.versions.live
        if policy.corrections and prediction.raw:
            own = np.array([prediction.model_score]), np.array([prediction.rival])
            scores, rivals = policy.apply(self._encode(row, value), *own)
            if (score := scores.item()) != prediction.model_score:
                prediction.score, prediction.rival = score, rivals.item()
                prediction.decision = FAVOURABLE if score >= policy.boundary else prediction.rival
        self._memo = memo = dict(x), value, prediction
        return memo

    def _with_groups(self, row: Row, x: Row) -> tuple[Row, bool]:
        """A cleaned row with the sensitive attributes of `x`, and whether it is all numbers."""
        return clean(row | {name: x[name] for name in self._schema.names if name in x})

    def _encode(self, row: Row, value: Any) -> Encoded:
        view, encoder = self._buffer.view, self._engine.encoder
        assert encoder is not None
        encoded = encoder.encode_one(row if view.plain else view(row, value))
        encoded.row = row
        return encoded

    def _label(self, x: Row, y: Any, w: float, id: Any, kwargs: dict[str, Any]) -> None:
        buffer, learner, memo = self._buffer, self._learner, self._memo
        if not 0 <= w < math.inf:
            raise ValueError(f"w must be a finite number, 0 or more; got {w!r}")
        try:
            predicted_now = memo is not None and memo[0] == x
        except (TypeError, ValueError):  # an array among the values
            predicted_now = False
        if memo is None or not predicted_now:
            memo = self._predict(x, for_prediction(learner.model, kwargs))
        _, value, prediction = memo
        if not prediction.numeric:
            self._try_on_a_copy(prediction.shown, value, y, kwargs)
        seen = prediction.row if buffer.view.plain else buffer.see(prediction.row, value)
        group, label, _ = self._schema.number(value, y, None)
        self._memo = None

        decision: Any = None
        key = None if id is None else id_key(id)
        if key is not None or buffer.waiting.in_use:
            if label == NO_LABEL:
                return
            # Once decisions are recorded, only a plain prediction just made is a new one.
            is_new = not buffer.waiting.in_use or (
                predicted_now and not prediction.recorded and self._sees_all
            )
            if (decision := self._pair(key, seen, prediction.row, group, is_new)) is REPEATED:
                return
        if decision is None:
            position, weight = self._add(prediction, seen, group, label, 1.0, w), 1.0
            if key is not None:
                buffer.track(position, key, prediction.row, group, 0.0)
        elif decision is UNMATCHED:  # nobody knows how it was chosen: learned, but not counted
            position, weight = buffer.n_rows, 0.0
        else:
            position, weight = decision
            buffer.add_label(position, label, w)
        if label == NO_LABEL or position >= learner.until:
            return
        y, raw = self._predictor.for_model(y), prediction.raw
        labelled = prediction.shown, y, value, w, kwargs, raw, prediction.kwargs
        if position >= learner.holds_from and raw and weight:
            learner.held[position] = labelled
        else:
            importance = self._importance(position, weight) if weight else 1.0
            learner.add(
                labelled, position, self._repairer.fairness_weight(group, label), importance
            )

    def _pair(self, key: int | None, seen: Row, row: Row, group: int, may_be_new: bool) -> Any:
        """A label's decision as `Waiting.pair` gives it, or None if it brings its own."""
        buffer = self._buffer
        if key is None:
            key = row_key(row, group)
            return buffer.waiting.pair(key) if buffer.waiting.has(key) or not may_be_new else None
        # An id that has been used again has several decisions, which the row tells apart.
        ambiguous = may_be_new or len(buffer.waiting.ids.get(key, ())) > 1
        earlier = buffer.earlier(key, seen, group) if ambiguous else None
        if may_be_new and earlier is None and not buffer.waiting.has(key):
            return None
        return buffer.waiting.pair(key, earlier)

    @abc.abstractmethod
    def _importance(self, position: int, weight: float) -> float | None:
        """The importance weight of a label, or None if labels are not sampled."""

    @abc.abstractmethod
    def _chance(self, memo: Memo) -> float:
        """The chance that a decision's label is wanted, if it is, and otherwise 0."""

    def _serve(self, x: Row, id: Any, kwargs: dict[str, Any]) -> tuple[Prediction, bool]:
        """Decide, and record the decision. Returns whether its label is wanted too."""
        with self._lock:
            buffer, memo = self._buffer, self._predict(x, kwargs)
            _, value, prediction = memo
            seen, key = buffer.see(prediction.row, value), None if id is None else id_key(id)
            group = self._schema.number(value, None, None)[0]
            self._drift_detected, buffer.waiting.in_use, prediction.recorded = False, True, True
            earlier = None if key is None else buffer.earlier(key, seen, group)
            if earlier is not None:  # it counts once, so it gets the decision that was recorded
                prediction.decision = int(buffer.find(np.array([earlier])).decision[0])
                return prediction, False
            chance = self._chance(memo)
            weight = 1 / chance if chance else 0.0
            position = self._add(prediction, seen, group, NO_LABEL, weight or 1.0, 1.0)
            buffer.track(position, key, prediction.row, group, weight, labelled=False)
            self._settle()
            return prediction, chance > 0

    def _add(
        self, p: Prediction, seen: Row, group: int, label: int, weight: float, given: float
    ) -> int:
        self._probes.append((p.shown, p.kwargs))
        own, score, version = p.model_decision, p.model_score, self._repairer.versions.number
        record = group, p.decision, own, score, label, weight, given, math.nan, version, 0
        return self._buffer.add(seen, record)

    def _try_on_a_copy(self, shown: Row, value: Any, y: Any, kwargs: dict[str, Any]) -> None:
        """Raise if a row that is not all numbers would break the model. Changes nothing."""
        if self.n_rows < self._learner.until and not is_missing(y):
            self._schema.check([value], [y])
            self._learner.updater.try_on_a_copy(shown, self._predictor.for_model(y), kwargs)

    def _settle(self, force: bool = False, hold: Hold | None = None) -> None:
        """Do what has fallen due. The model and subscribers, which may raise, come last."""
        if due := force or self._buffer.due:
            self._close(force, hold)
        elif not (self._learner.updater.queue or self._events.undelivered):
            return
        try:
            self._learner.update(due, self.n_rows)
        finally:
            self._events.deliver()

    def _close(self, last: bool = False, hold: Hold | None = None) -> Outcome | None:
        self._memo, learner, point = None, self._learner, self._predictor.point
        if point.has_own_rule:
            point.observe(*self._buffer.score_range())
            point.trusted = self.n_rows >= self._engine.warm_up
        self._repairer.boundary = point.log_odds
        self._repairer.has_candidates = bool(learner.held or hold)
        if self.n_rows >= self._probe_at and self._probes:
            self._probe()
        if learner.has_grown:  # the younger model's decisions are too low a bar
            learner.has_grown = False
            self._engine.renew()
        if (outcome := super()._close(last)) is not None:
            if hold is not None:
                hold(outcome.positions)
            learner.release(outcome.positions, outcome.weights, outcome.look.alarm, self.n_rows)
        return outcome

    def _probe(self) -> None:
        """Find the features that corrections may read. A learning model can come to read more."""
        model, view, kwargs = self._learner.model, self._buffer.view, self._probes[-1][1]
        rows, allowed = [row for row, _ in self._probes], (self.repair or Repair()).features

        def score(rows: Sequence[Row]) -> list[Any]:
            if isinstance(model, FittedClassifier):
                return list(model.probabilities(model.of_rows(rows)).tolist())
            return [predict(model, row, kwargs) for row in rows]

        if allowed is None:
            self._read_by_model |= probing.features_read(rows, score, self._read_by_model)
        read = self._read_by_model if allowed is None else set(allowed)
        self._repairer.readable = probing.through(view, rows, read)
        warm_up = self._engine.warm_up
        self._probe_at = min(4 * self.n_rows, warm_up) if self.n_rows < warm_up else 2 * self.n_rows
        if self.n_rows >= max(warm_up, self._learner.until):
            self._probe_at = math.inf

    def _complete(self, report: Report) -> Report:
        live, notes = self._repairer.versions.live, self._repairer.notes()
        verdict, summary, gap = report.verdict, report.summary, report.gap[1]
        if verdict == NO_HARM and any(isinstance(c.key, int) for c in live.corrections):
            summary += " A local correction is making up for the model in part of the rows."
        if self.max_gap is not None and gap is not None and gap > self.max_gap:
            notes.append(
                f"The limit of {self.max_gap:g} is not met: "
                f"the gap since the reference is {gap:.3f}."
            )
        if self.max_gap is not None and verdict == HARM and live.get(ThresholdShift.key):
            notes.append("Holding the limit changes decisions, which may itself be the harm found.")
        if self._repairer.versions.proposed is not None:
            notes.append("A repair is waiting for approval.")
        return dataclasses.replace(
            report,
            summary=summary,
            notes=(*notes, *report.notes),
            labels=report.labels | {"learned": self.n_learned},
            corrections=tuple(correction.description for correction in live.corrections),
            settings=report.settings
            | {"weights": "w" if self._learner.updater.passes_w else "repeat"},
        )


def _as_river(classifier: Any) -> Any:
    if hasattr(classifier, "fit") and not hasattr(classifier, "learn_one"):
        if is_fitted(classifier):
            return FittedClassifier(classifier)
        from .batch import SklearnClassifier

        return SklearnClassifier(classifier)
    is_river = isinstance(classifier, base.Estimator)
    if not (is_river and isinstance(base.unwrap_estimator(classifier), base.Classifier)):
        raise TypeError(f"classifier must be a river classifier or pipeline, got {classifier!r}")
    return classifier
