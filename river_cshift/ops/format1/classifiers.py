"""Bringing a new classifier to where an old one's learning and repairs stood."""

from __future__ import annotations

import contextlib
import copy
from typing import Any

import numpy as np

from ...data.batch import Batch
from ...data.table import Table
from ...repair.stage import CorrectingRepairer
from ...repair.updater import TrainingExample
from . import monitors, rows
from .corrections import ConvertedCorrection
from .records import assign
from .repairer import ConvertedRepairer

_LOGGED = rows.N_MARKS + 5  # values in a row of an old log, where the log-odds follow the marks
_PROBED = 300  # rows


def restore(model: Any, old: Any) -> None:
    scores = _scores(old._repairer)
    past = monitors.restore(model, old._observer, scores)
    _restore_learning(model, old)
    _restore_repairs(model, old._repairer, past)
    if hasattr(old, "n_asked"):
        assign(model, n_asked=old.n_asked)


def _scores(old: Any) -> dict[int, float]:
    """The model's own log-odds, which were kept for the latest rows at most."""
    logs = [*(old._early or ()), np.reshape(old._log, (-1, _LOGGED))]
    if old.tilt is not None:
        _, log_odds, marks = rows.window_rows(old.tilt.rates["selection"].rows)
        logs.append(np.column_stack([marks, log_odds]))
    decisions = [log[log[:, rows.SERVED] > 0] for log in logs]
    return {int(row[rows.POSITION]): row[rows.N_MARKS] for log in decisions for row in log.tolist()}


def _restore_learning(model: Any, old: Any) -> None:
    learner, teacher = model._learner, old._repairer.teacher
    learner.updater.queue.extend(TrainingExample(*each.old_values) for each in teacher.queue)
    learner.updater.memory.extend(TrainingExample(*each.old_values) for each in teacher.memory)
    learner.updater.rng.setstate(teacher.rng.getstate())
    assign(learner.updater, n_learned=teacher.n_learned)
    assign(learner, retrain_due=old._repairer.retrain_due)
    if learner.growth is not None:
        names = "growing", "_n", "_ends_at", "_flat", "_hope"
        assign(learner.growth, **{name: getattr(old._growth, name) for name in names})
    learner.plan()
    if (paper := getattr(old, "_paper", None)) is not None:
        pairs = zip(rows.buffered(old._observer._buffer), paper._held, strict=False)
        for (_, marks), held in pairs:
            if held is not None:
                row, y, group, given, _, kwargs = held[0].old_values
                learner.held[int(marks[rows.POSITION])] = row, y, group, given, kwargs, {}, {}


def _restore_repairs(model: Any, old: Any, past: Batch[Table] | None) -> None:
    repairer, engine = model._repairer, model._engine
    assign(repairer.weights, _counts=old.weights._counts, _table=old.weights._table)
    assign(repairer.selector, _credit=old.sampler._credit)
    if isinstance(repairer, CorrectingRepairer):
        if engine.encoder is None and old.judge.scorer is not None:  # corrected during warm-up
            engine.encoder = copy.deepcopy(old.judge.scorer.space)
        _probe(model, list(old._recent)[::2][-_PROBED:])
        repairer.__class__ = ConvertedRepairer
        assert isinstance(repairer, ConvertedRepairer)
        correction = ConvertedCorrection.of(old, engine.encoder)
        repairer.take_over(correction, model.n_rows, model._read_by_model)
    if engine.encoder is not None:
        scored = Batch.of(Table({}, 0)) if past is None else past[~np.isnan(past.score)]
        encoded = scored.with_features(engine.encoder.encode(scored.features))
        repairer.start(engine.encoder, encoded, engine.shape, engine.row, 0)


def _probe(model: Any, recent: list[Any]) -> None:
    """Find the features that the model reads, from the latest rows."""
    # The rows lack the sensitive attribute and any keywords, which the user's model may insist on.
    # It is then probed on the next rows.
    with contextlib.suppress(Exception):
        predict, wrapped = model._predictor.predict, model._learner.model
        predictions = [predict(wrapped, row, row, True, {}) for row in recent]
        model._probes.extend((p.shown, p.kwargs) for p in predictions)
    if model._probes:
        model._probe()
