"""Bringing a new detector or classifier to where an old one's monitoring stood."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from ...data.batch import Batch
from ...data.counts import LABELS
from ...data.encoder import FeatureEncoder
from ...data.table import Table
from ...engine import Engine
from ...harm.findings import Look
from . import rows
from .alarms import alarms_in_words, open_alarms
from .features import table_of_columns
from .records import assign

_REPLAYED = 250  # rows at a time, or a chunk if that is more


def restore(model: Any, observer: Any, scores: rows.Scores | None = None) -> Batch[Table] | None:
    """Returns the rows that were replayed into the engine. Its repair stage is not shown them."""
    engine, schema, intake = model._engine, model._schema, observer.intake
    for group in intake.groups.values[1:]:
        schema.groups.add(group)
    for label in intake.classes.labels.values():
        schema.classes.add(label)
    assign(model._buffer.view, transformer=observer.view.transformer)

    repairer, engine.repairer = engine.repairer, None
    past = _replay(engine, observer, schema.shape, scores)
    look, timeline = observer.reporter._look, observer.timeline
    assign(engine, repairer=repairer, row=observer._closed_at, shape=schema.shape)
    assign(engine, look=Look() if look is None else Look(look.alarm, look.warning))
    labelled = np.flatnonzero(timeline.steps[..., LABELS].any(axis=1))
    assign(
        engine.timeline,
        stride=timeline.stride,
        steps=timeline.steps,
        reference=timeline.reference,
        labelled_at=min(int(labelled.max(initial=-1) + 1) * timeline.stride, engine.row),
    )

    alarms = alarms_in_words(observer.reporter.alarms, engine.monitor.harm.criterion)
    assign(model._reporter, alarms=alarms)
    events = observer.events
    assign(
        model._events, latest=events.latest, counts=events.counts, undelivered=events.undelivered
    )
    assign(model._buffer, keep=engine.encoder.names if engine.started else ())
    rows.refill(model._buffer, observer, past, scores)
    return past


def adopt_published(engine: Engine, encoder: FeatureEncoder, threshold: float, old: Any) -> None:
    """Start an engine from an old published cluster model, if there is one yet. It kept no rows."""
    encoder = copy.deepcopy(encoder)  # this one goes on to learn new categories
    assign(engine, encoder=encoder, gathered=None)
    monitor: Any = engine.monitor
    monitor.encoder, monitor.threshold, monitor.unmerged = encoder, threshold, ()
    if old is not None:
        monitor.clusters, monitor._baseline = old.clusters, old.baseline
        monitor._reference, monitor._whole = old.reference, old.whole


def _replay(
    engine: Engine, observer: Any, shape: tuple[int, int], scores: rows.Scores | None
) -> Batch[Table] | None:
    old, row = observer.monitor, observer._closed_at
    if observer._reference is not None:  # still in warm-up
        parts = [
            rows.batch_of(table_of_columns(chunk.table), chunk.marks, scores or {})
            for chunk in observer._reference
        ]
        for part in parts:
            engine.update(part if scores is None else rows.with_stand_ins(part), shape, row)
        return Batch.concat(parts) if parts else None
    if not hasattr(old, "baseline"):
        adopt_published(engine, old.space, old.model.distance_threshold, old.model)
        return None

    past, end = rows.examined(old.baseline, scores or {})
    engine.update(past[past.position < end], shape, max(end, engine.warm_up))
    later, step = past[past.position >= end], max(engine.chunk_size, _REPLAYED)
    for first in range(0, len(later), step):
        part = later[first : first + step]
        engine.update(part, shape, max(int(part.position[-1]) + 1, engine.warm_up))
    # The alarms are the old ones. Harm that only the replay found is raised at the next look.
    monitor: Any = engine.monitor
    assign(monitor.alarms, open=open_alarms(old, monitor, shape))
    assign(monitor, row=row)
    for evidence in monitor.evidence:
        for change in evidence.changes:
            assign(change, reported=False)
    return past
