"""The rows that an old model kept: in its reference and window, in its buffer, and waiting."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...data.batch import FAVOURABLE, NO_LABEL, Batch
from ...data.buffer import RECORDED, Buffer
from ...data.counts import Array
from ...data.table import Table
from ...data.values import Row
from ...data.waiting import id_key
from .features import table_of_columns, table_of_values

# The columns of an old array of marks. A late label is a row of its own, which is not SERVED.
POSITION, GROUP, DECISION, LABEL, WEIGHT, SERVED = range(6)
N_MARKS = 6

_STAND_IN = 1.4  # log-odds of a decision whose score was not kept: right four times in five

Scores = Mapping[int, float]  # the model's own log-odds, by position


def batch_of(table: Table, marks: Array, scores: Scores) -> Batch[Table]:
    score = np.array([scores.get(int(position), math.nan) for position in marks[:, POSITION]])
    decision = marks[:, DECISION]
    own = np.where(score > 0, FAVOURABLE, np.where(decision == FAVOURABLE, 0, decision))
    return Batch.of(
        table,
        position=marks[:, POSITION],
        group=marks[:, GROUP],
        decision=decision,
        model_decision=np.where(np.abs(score) > 0, own, decision),
        score=score,
        label=marks[:, LABEL],
        weight=marks[:, WEIGHT],
        is_new=marks[:, SERVED] > 0,
    )


def examined(baseline: Any, scores: Scores) -> tuple[Batch[Table], int]:
    """The reference and the window in order, each decision with its label; and where they meet."""
    marks, values = _watched(baseline.watches["selection"])
    label_marks, label_values = _watched(baseline.watches["accuracy"])
    reference = baseline.watches["selection"].reference.sample.marks[:, POSITION]
    label_marks[:, SERVED] = np.isin(label_marks[:, POSITION], marks[:, POSITION])
    marks, values = np.vstack([label_marks, marks]), np.vstack([label_values, values])
    first = np.unique(marks[:, POSITION], return_index=True)[1]
    first = first[marks[first, POSITION] >= reference.min()]
    table = table_of_values(baseline.space, values[first])
    return batch_of(table, marks[first], scores), int(reference.max()) + 1


def window_rows(window: Any) -> list[Array]:
    return [array[window._start : window._stop] for array in window._arrays]


def buffered(old: Any) -> list[tuple[Row, Array]]:
    """The rows of an old buffer, with their marks."""
    rows = [row for part in old._parts for row in table_of_columns(part.table).rows()]
    marks = np.vstack([*(part.marks for part in old._parts), np.reshape(old.marks, (-1, N_MARKS))])
    return list(zip(rows + old.rows, marks, strict=True))


def refill(buffer: Buffer, observer: Any, past: Batch[Table] | None, scores: Scores | None) -> None:
    """Put back the open chunk and the waiting decisions. A detector has no `scores`."""
    old, start, end = observer.waiting, observer._closed_at, observer.intake.n_rows
    waiting: list[Any] = [(key, {}, entry) for key, entry in old._entries.values()]
    waiting += [(id if id is None else id_key(id), row, e) for row, _, id, e in old._unkeyed]
    rows = buffered(observer._buffer)
    late = [(row, marks) for row, marks in rows if not marks[SERVED]]

    # A decision now carries its label's weight, and the features that the label used to bring.
    decisions: dict[int, tuple[Row, Any]] = {}
    for _, row, (position, group, decision, weight) in waiting:
        marks: Any = position, group, decision, NO_LABEL, weight, 1
        decisions[position] = row if buffer.view.plain else {}, marks
    for row, marks in late:
        decisions[int(marks[POSITION])] = row, (*marks[:LABEL], NO_LABEL, marks[WEIGHT], 1)
    for row, marks in rows:
        if marks[SERVED]:
            weight = decisions.get(int(marks[POSITION]), (row, marks))[1][WEIGHT]
            decisions[int(marks[POSITION])] = row, (*marks[:WEIGHT], weight, 1)

    earlier = sorted(position for position in decisions if position < start)
    known = {} if past is None else _features(past, earlier)
    table = Table.from_rows([decisions[p][0] or known.get(p, {}) for p in earlier], buffer.keep)
    archived = _decisions(table, [decisions[position][1] for position in earlier], scores)
    buffer.archive.add(archived, lambda: archived.position)

    buffer.n_rows = buffer.n_taken = start
    buffer.closes_at = buffer.next_close()
    # A row on which an untrained model made no decision was counted, but not kept.
    chunk = [decisions.get(p, ({}, (p, 0, NO_LABEL, NO_LABEL, 1, 1))) for p in range(start, end)]
    batch = _decisions(Table({}, len(chunk)), [marks for _, marks in chunk], scores)
    records = zip(*(getattr(batch, name).tolist() for name in RECORDED), strict=True)
    for (row, _), record in zip(chunk, records, strict=True):
        buffer.add(row, record)
    for _, marks in late:
        buffer.add_label(int(marks[POSITION]), int(marks[LABEL]))

    for key, row, (position, group, _, weight) in waiting:
        buffer.track(position, key, row, group, weight)
    for key in np.roll(old._paired, -old._n_paired)[::-1][: old._n_paired][::-1].tolist():
        buffer.waiting.note_label(key)
    buffer.n_reused, buffer.waiting.in_use = 0, old.in_use
    buffer.waiting.counts.update(
        expired=old.n_expired, repeated=old.n_repeated, unmatched=old.n_unmatched
    )


def with_stand_ins(batch: Batch[Table]) -> Batch[Table]:
    """A classifier's rows all need a score."""
    stand_in = np.where(batch.decision == FAVOURABLE, _STAND_IN, -_STAND_IN)
    return batch.replace(score=np.where(np.isnan(batch.score), stand_in, batch.score))


def _decisions(table: Table, marks: list[Any], scores: Scores | None) -> Batch[Table]:
    batch = batch_of(table, np.array(marks, float).reshape(-1, N_MARKS), scores or {})
    return batch if scores is None else with_stand_ins(batch)


def _features(rows: Batch[Table], positions: list[int]) -> dict[int, Row]:
    rows = rows[np.isin(rows.position, positions)]
    return dict(zip(rows.position.tolist(), rows.features.rows(), strict=True))


def _watched(watch: Any) -> tuple[Array, Array]:
    sample, (marks, values, *_) = watch.reference.sample, window_rows(watch.window)
    return np.vstack([sample.marks, marks]), np.vstack([sample.values, values])
