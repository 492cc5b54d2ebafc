"""The drift detector."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from river import base

from ._checks import check_choice
from .data import frames
from .data.alignment import check_aligned
from .data.bands import banded, read_bands
from .data.batch import NO_LABEL, Batch
from .data.buffer import RECORDED
from .data.schema import Schema
from .data.table import Coded, Table
from .data.times import read_time
from .data.values import Row, is_missing
from .data.waiting import id_key, row_key
from .monitored import Monitored
from .report import Report
from .report.calendar import PERIODS, Times
from .report.periods import with_periods
from .report.tally import PeriodCounter
from .settings import Harm, Regions


class CShiftDetector(Monitored, base.Estimator):
    """Detects drift that makes a model less accurate or less fair, and says where.

    The first `warm_up` rows are the reference. Each later chunk is merged into the cluster model,
    and adds to the evidence that some region has changed. One change gives one alarm, which stays
    open until its harm has gone.

    Parameters
    ----------
    sensitive
        The sensitive feature's name, or a tuple of names for their intersections. Rows without it
        are counted as the unknown group. With None, only accuracy is monitored.
    chunk_size
        The number of rows between two looks, at most 100,000.
    warm_up
        How many first rows make the reference. By default 2,500, or ten chunks if fewer.
    pos_val
        The favourable label. By default `True`, or 1; text labels need it named.
    regions
        Which features make regions, and how large clusters are.
    harm
        The fairness criterion, the false-alarm rate and any absolute limit.
    published
        Run the algorithm of Li, Chen and Missier exactly. It alarms on nearly every chunk.
    max_waiting
        How many decisions may wait for a late label. Beyond it the oldest expire, and are counted.
    seed
        Seeds the search for regions. Runs repeat with or without it.
    bands
        Cut points for each sensitive attribute that is a number, such as `{"age": [25, 60]}`.
    period
        `"day"`, `"week"`, `"month"` or `"quarter"`: `report.periods` then has figures and a verdict
        for each. Decisions need their `time`, and fall in a period by their own clock.

    Examples
    --------
    A model approves incomes above 50, and is right until young applicants stop repaying.

    >>> import random
    >>> from river_cshift import CShiftDetector

    >>> rng = random.Random(1)
    >>> detector = CShiftDetector(sensitive="sex")
    >>> for i in range(10_000):
    ...     x = {"age": rng.randint(18, 77), "income": rng.gauss(50, 15), "sex": rng.choice("FM")}
    ...     y = x["income"] + rng.gauss(0, 5) > 50 and not (i >= 5_000 and x["age"] < 30)
    ...     detector.update(x, y, y_pred=x["income"] > 50)
    ...     if detector.drift_detected:
    ...         print(i + 1, detector.report.harmful[0].rule)
    5250 age < 30

    References
    ----------
    Li, Chen and Missier, "C-SHIFT: Efficient Cluster-based Model Fairness Control under Data
    Drift", EDBT 2026.
    """

    # For a detector that was saved without them.
    bands: Mapping[Hashable, Sequence[float]] | None = None
    period: str | None = None
    _bands: dict[Any, Any] | None = None
    _periods: PeriodCounter | None = None

    def __init__(
        self,
        sensitive: Hashable | tuple[Hashable, ...] | None = None,
        chunk_size: int = 250,
        warm_up: int | None = None,
        pos_val: Any = None,
        regions: Regions | None = None,
        harm: Harm | None = None,
        published: bool = False,
        max_waiting: int = 50_000,
        seed: int | None = None,
        bands: Mapping[Hashable, Sequence[float]] | None = None,
        period: str | None = None,
    ) -> None:
        self.sensitive = sensitive
        self.chunk_size = chunk_size
        self.warm_up = warm_up
        self.pos_val = pos_val
        self.regions = regions
        self.harm = harm
        self.published = published
        self.max_waiting = max_waiting
        self.seed = seed
        self.bands = bands
        self.period = period
        schema, warm_up = Schema(sensitive, pos_val), self._check_settings()
        self._assemble(schema, warm_up, harm or Harm(), published)
        if bands is not None:
            self._bands = read_bands(bands, schema.names)
        if period is not None:
            check_choice("period", period, PERIODS)
            self._periods = PeriodCounter(period, warm_up)

    @classmethod
    def _unit_test_params(cls) -> Any:
        yield {"sensitive": "group"}

    def update(
        self,
        x: Row,
        y: Any = ...,
        y_pred: Any = ...,
        *,
        id: Any = None,
        score: float | None = None,
        time: Any = None,
    ) -> None:
        """Record one decision.

        Parameters
        ----------
        x
            The features, with the sensitive attribute among them.
        y
            The true label, or None if it is not known. It can follow through `add_label`.
        y_pred
            The decision, or a dict of probabilities. A row with None, which an untrained model
            gives, is left out.
        id
            Identifies the decision, for a label that comes late. A decision that comes again under
            its id counts once.
        score
            Any number that is higher the likelier the favourable label is. It makes alarms come
            sooner, since a confident mistake says more than a doubtful one.
        time
            When the decision was made: a date, a datetime, ISO 8601 text or seconds since 1970.
        """
        if y_pred is ... or y is ...:
            raise TypeError(
                "CShiftDetector needs update(x, y, y_pred), so it cannot stand in for a detector "
                "of single values; wrap the model in CShiftClassifier instead"
            )
        with self._lock:
            schema = self._schema
            row, value, _ = self._read(x)
            if score is not None or type(y_pred) is dict or isinstance(y_pred, Mapping):
                y_pred, score = schema.read_prediction(y_pred, score)
            moment, zone = (math.nan, schema.zone) if time is None else read_time(time)
            seen = self._buffer.see(row, value)
            group, label, decision = schema.number(value, y, y_pred)
            self._drift_detected, schema.zone = False, zone
            record = group, decision, decision, math.nan if score is None else score, label
            offset = int(zone) if self.period and not math.isnan(zone) else 0
            self._record(row, seen, _key(id), (*record, 1.0, 1.0, moment, 0, offset))
            self._settle()

    def add_label(self, x: Row, y: Any, *, id: Any = None) -> None:
        """Bring the label of an earlier decision, found by its `id` or else by its row `x`.

        A label that comes twice, or whose decision has expired, is counted and left out.
        """
        with self._lock:
            row, value, _ = self._read(x)
            if is_missing(y):
                raise ValueError("add_label needs a label, but y is missing")
            group, label, _ = self._schema.number(value, y, None)
            self._drift_detected, key = False, _key(id)
            own = None if key is None else self._buffer.among_reused(key, row, value, group)
            self._pair(row_key(row, group) if key is None else key, label, own)
            self._settle()

    def update_many(
        self, X: Any, y: Any, y_pred: Any, *, id: Any = None, score: Any = None, time: Any = None
    ) -> None:
        """Record a pandas, polars or Arrow frame of decisions, as `update` would each row.

        The other arguments are columns. `y` may be None or have missing values; such rows wait
        for their labels if they have an `id`. `y_pred` may also be a frame with a column of
        probabilities for each class. Afterwards, `drift_detected` says whether any of the rows
        raised an alarm, and `report.alarms` which.
        """
        with self._lock:
            self._record_many(*self._read_many(X, y, y_pred, id, score, time))
            self._events.deliver()

    def add_labelled_rows(
        self, X: Any, y: Any, y_pred: Any, *, row: Any, score: Any = None, time: Any = None
    ) -> None:
        """Bring late labels together with their decisions, from a store of your own.

        The decisions need not be waiting, so the labels can be late by any number of rows. The
        arguments are as they were for `update_many`, and `row` has the value that `n_rows` had
        before each decision. The caller must bring each label only once.
        """
        with self._lock:
            positions = frames.read_numbers(row, "row", len(frames.as_frame(X)))
            if not ((positions >= 0) & (positions < self.n_rows)).all():
                raise ValueError(f"row must hold earlier decisions, from 0 to {self.n_rows - 1:,}")
            if self._buffer.view.transformer is not None:
                raise ValueError("regions that are made by a transformer need add_labels")
            batch = self._read_many(X, y, y_pred, None, score, time)[0]
            position = positions.astype(np.int64)
            late = {"delay": self.n_rows - 1 - position, "is_new": np.zeros(len(batch), bool)}
            batch = batch.replace(position=position, **late)
            batch = batch[batch.labelled & (batch.decision != NO_LABEL)]
            self._close()
            for first in range(0, len(batch), self.chunk_size):
                self._examine(batch[first : first + self.chunk_size])
            self._events.deliver()

    def add_labels(self, ids: Any, y: Any) -> None:
        """Bring the labels of earlier decisions by their ids, in any order.

        Both arguments are columns. A missing label is passed over.
        """
        with self._lock:
            check_aligned(ids=ids, y=y)
            keys = list(map(_key, frames.read_values(ids, "ids")))
            labels = frames.read_column(y, "y", len(keys))
            if None in keys:
                raise ValueError("every label needs its id, but ids has a missing value")
            nothing = Coded(np.full(len(keys), -1), [])
            numbers = self._schema.number_many(nothing, labels, nothing)[1]
            self._drift_detected = False
            for key, label in zip(keys, numbers.tolist(), strict=True):
                if key is not None and label != NO_LABEL:
                    self._pair(key, label)
                if self._buffer.due:
                    self._close()
            self._events.deliver()

    def _read(self, x: Any) -> tuple[dict[Any, Any], Any, bool]:
        row, group, numeric = read = super()._read(x)
        return (
            (row, banded(group, self._schema.names, self._bands), numeric) if self._bands else read
        )

    def _read_many(
        self, X: Any, y: Any, y_pred: Any, id: Any, score: Any, time: Any
    ) -> tuple[Batch[Table], list[int | None] | None, list[Row] | None]:
        """Check a frame. Returns its batch, its ids' keys and, for a transformer, its rows."""
        schema, view, frame = self._schema, self._buffer.view, frames.as_frame(X)
        check_aligned(X=X, y=y, y_pred=y_pred, id=id, score=score, time=time)
        n, groups = len(frame), schema.read_groups(frame)
        if self._bands:
            named = Coded.of([banded(g, schema.names, self._bands) for g in groups.levels])
            groups = Coded(np.append(named.codes, -1)[groups.codes], named.levels)
        table = frames.read_table(frame, view.among(frame.columns))
        decisions, scores = schema.read_predictions(y_pred, score, n)
        labels, times = frames.read_column(y, "y", n), Times.read(time, n, bool(self.period))
        keys = None if id is None else list(map(_key, frames.read_values(id, "id", n)))
        rows = None if view.transformer is None else table.rows()
        for row in rows or ():
            view(row, None)  # a row that the transformer refuses must refuse the whole frame
        group, label, decision = schema.number_many(groups, labels, decisions)
        self._drift_detected = False
        if len(zones := times.offsets[~np.isnan(times.seconds)]):
            schema.zone = float(zones[-1])
        columns = {"group": group, "decision": decision, "label": label, "time": times.seconds}
        if self.period:
            columns["utc_offset"] = np.nan_to_num(times.offsets)
        return Batch.of(table, score=scores, **columns), keys, rows

    def _observe(self, batch: Batch[Table]) -> Batch[Table]:
        if self._periods is not None:
            self._periods.mark(self._reporter.alarms, self._events.latest)
            self._periods.add(batch, batch.utc_offset, len(self._schema.groups), self.n_rows)
        return batch

    def _complete(self, report: Report) -> Report:
        if self._periods is None:
            return report
        return with_periods(report, self._periods, self._schema, self.harm or Harm())

    def _record(self, row: Row | None, seen: Row, key: int | None, record: Any) -> None:
        """Record a checked decision, unless it has come before. Without a `row` it needs an id."""
        buffer, (group, decision, _, _, label, *_) = self._buffer, record
        earlier = None if key is None else buffer.earlier(key, seen, group, decision)
        if key is not None and earlier is not None:
            if label != NO_LABEL:
                self._pair(key, label, earlier)
            return
        position = buffer.add(seen, record)
        if key is not None or (label == NO_LABEL and row is not None):
            buffer.track(position, key, row or {}, group, float(label == NO_LABEL))

    def _record_many(
        self, batch: Batch[Table], keys: list[int | None] | None, rows: list[Row] | None
    ) -> None:
        """Record whole runs of rows, up to the end of each chunk and to each id that is known."""
        buffer, done = self._buffer, 0
        while done < len(batch):
            n = 0 if rows else min(buffer.room, len(batch) - done)
            n = n if keys is None else buffer.count_fresh(keys[done : done + n])
            if n:
                part = batch[done : done + n]
                positions = buffer.add_many(part).tolist()
                waits = (part.label == NO_LABEL).tolist()
                for k, key in enumerate(keys[done : done + n] if keys else ()):
                    if key is not None:
                        buffer.track(positions[k], key, {}, 0, float(waits[k]))
            else:
                n, one = 1, batch[done : done + 1]
                seen = buffer.see(rows[done], None) if rows else one.features.rows()[0]
                record = [getattr(one, name).item() for name in RECORDED]
                self._record(None, seen, keys[done] if keys else None, record)
            done += n
            if buffer.due:
                self._close()

    def _pair(self, key: int, label: int, position: int | None = None) -> None:
        decision = self._buffer.waiting.pair(key, position)
        if isinstance(decision, tuple):
            self._buffer.add_label(decision[0], label)


def _key(id: Any) -> int | None:
    return None if id is None or is_missing(id) else id_key(id)
