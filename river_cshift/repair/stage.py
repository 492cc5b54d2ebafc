"""The repair stage that both classifiers share: score, select, weigh, update and guard."""

from __future__ import annotations

import random
from collections import deque
from typing import Any

import numpy as np

from ..events import Events
from ..harm.inquiry import Finding
from ..rows.chunk import FAVOURABLE, GROUP, LABEL, N_MARKS, NO_LABEL, SERVED, WEIGHT
from ..rows.counts import Array
from ..rows.intake import Intake
from ..rows.space import Space
from ..rows.table import Table, floats
from ..rows.values import Row
from ..settings import Repair
from .corrections import Corrections
from .guard import Trial
from .judge import Judge, Judgement, Outcome
from .sampler import Sampler
from .teacher import Lesson, Teacher
from .tilt import Tilt
from .weights import RunningWeights

# After its marks, a row of the log has these.
_LOG_ODDS, _MARGIN, _IN_FOCUS, _LEARNED, _LEVER = range(N_MARKS, N_MARKS + 5)
_MAX_FEATURES = 128
_FIRST_FIT, _LAST_FIT = 1_000, 4_000  # rows on which the corrections' bins are fixed
_SHORTEST_TRIAL, _LONGEST_TRIAL = 2_000, 10_000
_FOCUS_LASTS = 10_000
_MAX_LEVER = 3.0

Learned = tuple[float, float]
SKIPPED: Learned = (0.0, 0.0)


class Repairer:
    """Per row it only logs and teaches; everything else happens in `tick`."""

    def __init__(
        self,
        model: Any,
        repair: Repair,
        budget: float,
        tilt: Tilt | None,
        intake: Intake,
        events: Events,
        warm_up: int,
        published: bool,
        seed: int | None,
    ) -> None:
        rng = random.Random(seed)
        self.repair, self.intake, self.events, self.warm_up = repair, intake, events, warm_up
        self.acts = repair.strategy != "monitor"
        self.corrects = self.acts and not published
        self.tilt = tilt if self.acts else None
        self.teacher, self.sampler = Teacher(model, repair, rng), Sampler(budget, rng)
        self.judge, self.weights = Judge(model, intake.classes, intake.binary), RunningWeights()
        self.corrections: Corrections | None = None
        self.trial: Trial | None = None
        self.retrain_due = False
        self.tolerance = 0.0  # accuracy that the guard lets a change lose
        self.n_logged = 0
        self._log: list[float] = []
        self._packed: list[bytes] = []
        self._rows: list[Row] = []
        self._early: list[Array] | None = [] if self.corrects else None
        self._fitted_on = self._alarm_at = 0
        self._recent: deque[Row] = deque(maxlen=2_000)  # each row, then what regions see of it

    def log(self, judged: Judgement, seen: Row, marks: tuple[float, ...], learned: Learned) -> None:
        """Note a decision or a label. `learned` is what `learn` gave for it."""
        self._log += marks
        self._log += (judged.log_odds, judged.margin, judged.in_focus, *learned)
        self._packed.append(judged.packed)
        self._recent.append(judged.row)
        self._recent.append(seen)
        self.n_logged += 1
        if self._early is not None:
            self._rows.append(judged.row)

    def learn(self, outcome: Outcome, lever: float = 1.0, guarded: bool = True) -> Learned:
        """Queue a chosen row for the model, and return its weight in the corrections and its lever.

        `lever` undoes the way in which rows were chosen.
        """
        if not self.acts:
            return SKIPPED
        judged, y, label, weight = outcome.judged, outcome.y, outcome.label, outcome.given
        if self.repair.reweigh:
            weight *= self.weights.of(outcome.group, label)
        if self.trial is not None and guarded:
            old = self.trial.state[0].assess(
                judged.row, judged.shown, judged.numeric, judged.kwargs
            )
            self.trial.add(old.is_right(y, label), judged.is_right(y, label), lever * weight)
        self.teacher.add(self.lesson(outcome, weight * min(lever, _MAX_LEVER)))
        return weight, lever

    def lesson(self, outcome: Outcome, weight: float) -> Lesson:
        row, y = outcome.judged.shown, self.judge.for_model(outcome.y)
        return Lesson(row, y, outcome.value, outcome.given, weight, outcome.kwargs)

    def vet(self, shown: Row, value: Any, y: Any, kwargs: dict[str, Any]) -> None:
        """Raise if a row that is not all numbers would break the model. Changes nothing."""
        if self.acts and y is not None:
            self.intake.check([value], [y])
            self.teacher.vet(shown, self.judge.for_model(y), kwargs)

    def teach(self, batch_due: bool) -> None:
        if self.retrain_due:
            self.retrain_due = False
            self.teacher.retrain()
            self.judge.model = self.teacher.model
            n = len(self.teacher.memory)
            message = f"the model was retrained on {n:,} rows"
            self.events.add(self.intake.n_rows, "repair", message, {"rows": n}, {}, {})
        self.teacher.teach(batch_due)

    def tick(self) -> None:
        """Bring the weights, the corrections, the guard and the sampler up to date."""
        if not self.n_logged:
            return
        log, row = floats(self._log).reshape(self.n_logged, -1), self.intake.n_rows
        packed, self._log, self._packed, self.n_logged = self._packed, [], [], 0
        served, labelled = log[:, SERVED] > 0, log[log[:, LABEL] != NO_LABEL]
        cells = labelled[:, [GROUP, LABEL]].astype(int)
        self.weights.update(cells[:, 0], cells[:, 1], labelled[:, WEIGHT], int(served.sum()))
        if served.any():
            self.sampler.tune(log[served, _MARGIN], log[served, _IN_FOCUS])
        if not self.corrects:
            return
        was_in_use = self.corrections is not None and self.corrections.overall.in_use
        if not self._refit(log):
            assert self.corrections is not None
            values = np.frombuffer(bytearray().join(packed)).reshape(
                len(log), -1 if packed[0] else 0
            )
            self._absorb(values, log, len(log))
        assert self.corrections is not None
        if row >= self._alarm_at + _FOCUS_LASTS:
            self.corrections.harmful = None
        if self.repair.guard and row >= self.warm_up:
            self._guard(row)
        self.corrections.install(self.events, row, was_in_use)
        if self.tilt is not None:
            self.tilt.update(self.corrections.scorer, self.corrections.gain, self.events, row)
        self.judge.scorer = self.corrections.scorer
        if self.repair.guard and row >= self.warm_up and self.trial is None:
            self.trial = Trial((self.judge, self.corrections), row, keep=self.intake.classes)

    def on_alarm(self, findings: list[Finding]) -> None:
        """Learn faster, and draw labels to where the harm is."""
        self.retrain_due = self.repair.strategy == "retrain" and bool(self.teacher.memory)
        if self.corrections is None:
            return
        self.corrections.overall.loosen()
        self._alarm_at = self.intake.n_rows
        rows, seen = (Table.from_rows(list(self._recent)[k::2]) for k in (0, 1))
        shape = findings[0].shape
        inside = shape.holds(shape.space.encode(seen))
        self.corrections.point_to(self.corrections.space.encode(rows), inside)

    def describe(self) -> tuple[str, ...]:
        lines = [] if self.corrections is None else self.corrections.describe()
        return (*lines, *(self.tilt.describe() if self.tilt else ()))

    def _refit(self, log: Array) -> bool:
        """While rows are few, learn the bins afresh now and then, and replay the rows so far."""
        if self._early is None:
            return False
        self._early.append(log)
        n = len(self._rows)
        last = n >= _LAST_FIT or (n >= _FIRST_FIT and self.intake.n_rows >= self.warm_up)
        if n < 4 * self._fitted_on and not last:
            return False
        table = Table.from_rows(self._rows)
        self.corrections, self._fitted_on = Corrections(Space(table, _MAX_FEATURES)), n
        if self.tilt is not None:
            self.tilt.start(len(self.corrections.space.names))
        self._absorb(self.corrections.space.encode(table), np.vstack(self._early), len(log))
        self.trial = None
        if last:
            self._early, self._rows = None, []
        return True

    def _absorb(self, values: Array, log: Array, n_new: int) -> None:
        assert self.corrections is not None
        log_odds, learned = np.ascontiguousarray(log[:, _LOG_ODDS]), log[:, _LEARNED] > 0
        self.corrections.age(int(log[:, SERVED].sum()))
        two_classes = max(self.intake.classes.labels, default=0) <= FAVOURABLE
        if not two_classes:
            self.corrections.withdraw()
        elif self.repair.corrections and learned.any():
            rows = values[learned], log_odds[learned], log[learned]
            weights = log[learned, _LEARNED], log[learned, _LEVER]
            self.corrections.learn(*rows, *weights, local=self.intake.n_rows > self.warm_up)
        if self.tilt is not None:
            self.tilt.add(values, log_odds, log[:, :N_MARKS], len(self.intake.groups), n_new)

    def _guard(self, row: int) -> None:
        trial = self.trial
        if trial is None or self.corrections is None:
            return
        if trial.verdict < 0 and trial.loss > self.tolerance:
            self.judge, self.corrections = trial.state
            self.teacher.model = self.judge.model
            message = (
                f"the changes since row {trial.row:,} did worse on random rows, and are undone"
            )
            self.events.add(row, "rollback", message, *trial.details())
        elif row - max(trial.row, self._alarm_at) < _SHORTEST_TRIAL:
            return  # the checkpoint outlives an alarm, which our own changes may have caused
        elif trial.verdict > 0 or trial.row <= self._alarm_at:
            message = f"the changes since row {trial.row:,} are kept"
            self.events.add(row, "repair", message, *trial.details())
        elif row - trial.row < _LONGEST_TRIAL:
            return
        self.trial = None
