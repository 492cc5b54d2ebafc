"""Mini-batches: the classifiers' methods on pandas, polars and Arrow frames."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from river import compose

from .data import frames
from .data.alignment import check_aligned
from .data.batch import Batch
from .data.counts import Array
from .data.table import Coded, Table
from .data.values import Row, is_missing
from .governed import GovernedWrapper
from .repair.fitted import FittedClassifier
from .repair.models import predict_frame, takes_frames
from .repair.predictor import Predictions
from .repair.probing import PROBED_ROWS
from .wrapper import Hold


@dataclass(frozen=True)
class Columns:
    """A checked frame that the wrapped model can score in one call.

    Attributes
    ----------
    features
        What regions are made of.
    shown
        The frame that the model is shown.
    numbers, types
        For a river model: those columns, and the type that each has in a row.
    """

    features: Table
    shown: Any
    numbers: Table
    types: dict[Hashable, type]

    def rows(self, index: Array) -> list[Row]:
        """Some rows, as a river model is shown them."""
        columns = self.numbers[index].columns
        values = [map(kind, columns[name].tolist()) for name, kind in self.types.items()]
        return [dict(zip(self.types, row, strict=True)) for row in zip(*values, strict=True)]


class FrameWrapper(GovernedWrapper):
    """Gives a frame the results that its rows would get.

    A model that is not learning is called once. One that learns a few rows of each chunk is called
    once a chunk, if it takes frames and the frame holds only numbers.
    """

    def predict_proba_many(self, X: Any, **kwargs: Any) -> Any:
        """`predict_proba_one` for each row, as a frame of the same kind with a column a label."""
        with self._lock:
            frame = frames.as_frame(X)
            if (columns := self._columns(frame, kwargs)) and (made := self._score_many(columns)):
                corrected = self._correct(columns.features, made)
                return _like(
                    frame, self._predictor.probabilities_many(made, *corrected)
                ).to_native()
            rows = [self.predict_proba_one(x, **kwargs) for x in frames.read_rows(frame)]
            labels = dict.fromkeys(label for row in rows for label in row)
            return _like(frame, {y: [row.get(y, 0.0) for row in rows] for y in labels}).to_native()

    def predict_many(self, X: Any, **kwargs: Any) -> Any:
        """`predict_one` for each row, as a series of the same kind."""
        with self._lock:
            frame = frames.as_frame(X)
            if (columns := self._columns(frame, kwargs)) and (made := self._score_many(columns)):
                labels = list(map(self._predictor.label, range(self._schema.shape[0])))
                kind = object if len(set(map(type, labels))) > 1 else None
                decisions: Any = np.array(labels, kind)[self._decide(columns.features, made)]
            else:
                decisions = [self.predict_one(x, **kwargs) for x in frames.read_rows(frame)]
            if frame.implementation.is_pandas_like():
                index = nw.maybe_get_index(frame)
                return nw.get_native_namespace(frame).Series(decisions, index=index)
            return _like(frame, {"decision": decisions}).get_column("decision").to_native()

    def learn_many(self, X: Any, y: Any, w: Any = 1.0, *, id: Any = None, **kwargs: Any) -> None:
        """`learn_one` for each row of a frame, with the same results.

        `w` may be a column, and `id` is one. A bad value refuses the whole frame. Afterwards,
        `drift_detected` says whether any of the rows raised an alarm.
        """
        with self._lock:
            frame = frames.as_frame(X)
            check_aligned(X=X, y=y, w=w, id=id)
            n = len(frame)
            labels, groups = frames.read_column(y, "y", n), self._schema.read_groups(frame)
            weights = frames.read_numbers(np.full(n, w) if np.isscalar(w) else w, "w", n)
            if not ((weights >= 0) & (weights < math.inf)).all():
                raise ValueError("w must hold finite numbers, 0 or more")
            self._schema.check(groups.levels, labels.levels)
            paired = id is not None or self._buffer.waiting.in_use
            if not paired and (columns := self._columns(frame, kwargs)):
                errors = self._learn_columns(frame, columns, groups, labels, weights)
            else:
                rows, ids = frames.read_rows(frame), frames.read_values(id, "id", n)
                ids = [None if is_missing(each) else each for each in ids]
                self._try_rows(frame, rows, labels, kwargs)
                self._buffer.declare(frames.declared_categories(frame))
                self._drift_detected = False
                errors = self._learn_rows(
                    zip(rows, labels.tolist(), weights.tolist(), ids, strict=True), kwargs
                )
            if errors:
                raise errors[0]

    def _try_rows(self, frame: Any, rows: list[Row], labels: Coded, kwargs: dict[str, Any]) -> None:
        """Raise now if the user's transformer or model would refuse a row part of the way in."""
        read = list(map(self._read, rows))
        for row, value, _ in read:
            self._buffer.see(row, value)
        if isinstance(model := self._learner.model, FittedClassifier) and rows:
            model.probabilities(model.inputs.of_frame(self._shown(frame)))
        for (row, value, numeric), label in zip(read, labels.tolist(), strict=True):
            if not numeric and self.hide_sensitive:
                self._try_on_a_copy(row, value, label, kwargs)
        if isinstance(model, compose.Pipeline):
            for x, (row, _, _) in zip(rows, read, strict=True):
                model.transform_one(
                    dict(row) if self.hide_sensitive else self._with_groups(row, x)[0]
                )

    def _learn_rows(
        self, rows: Iterable[tuple[Row, Any, float, Any]], kwargs: dict[str, Any]
    ) -> list[Exception]:
        """Take rows with their labels, weights and ids. An error must lose no later row."""
        errors = []
        for row in rows:
            try:
                self._label(*row, kwargs)
            except Exception as error:
                error.add_note("This row is left out. The others are recorded: do not resend them.")
                errors.append(error)
            errors += self._try_to_settle(None)
        return errors

    def _learn_columns(
        self, frame: Any, columns: Columns, groups: Coded, labels: Coded, weights: Array
    ) -> list[Exception]:
        """Take a frame a chunk at a time, as the model may change at each chunk's end."""
        buffer, learner, errors = self._buffer, self._learner, []
        whole = self._score_many(columns) if buffer.n_rows >= learner.until else None
        group, label, _ = self._schema.number_many(groups, labels, Coded(labels.codes[:0], []))
        batch = Batch.of(columns.features, group=group, label=label, training_weight=weights)
        self._drift_detected, done = False, 0
        while done < len(frame):
            rows = slice(done, done := min(done + buffer.room, len(frame)))
            made, hold = None if whole is None else whole[rows], None
            if learner.holds_from <= buffer.n_rows < learner.until and not learner.updater.queue:
                given = groups[rows], labels[rows], weights[rows]
                if (made := self._score_many(columns, rows)) is not None:
                    hold = functools.partial(self._hold, columns, rows.start, made, *given)
            if made is None:
                known = labels[rows].tolist(), weights[rows].tolist(), itertools.repeat(None)
                errors += self._learn_rows(
                    zip(frames.read_rows(frame[rows]), *known, strict=False), {}
                )
                continue
            positions = self._record_many(batch[rows], made, columns.shown, rows)
            if hold is not None and not buffer.due:  # nobody knows yet which will be selected
                hold(positions)
            errors += self._try_to_settle(hold)
        return errors

    def _hold(
        self,
        columns: Columns,
        start: int,
        made: Predictions,
        groups: Coded,
        labels: Coded,
        weights: Array,
        positions: Array,
    ) -> None:
        """Give the learner some of the rows just recorded, which begin at row `start`."""
        first = self.n_rows - len(labels)
        index = positions[positions >= first] - first
        index = index[labels.codes[index] >= 0]
        given = (column[index].tolist() for column in (labels, groups, weights, made.raw))
        rows = columns.rows(start + index)
        for k, x, y, group, w, raw in zip(index.tolist(), rows, *given, strict=True):
            y, raw = self._predictor.for_model(y), dict(zip(made.labels, raw, strict=True))
            self._learner.held[first + k] = x, y, group, w, {}, raw, {}

    def _try_to_settle(self, hold: Hold | None) -> list[Exception]:
        try:
            self._settle(hold=hold)
        except Exception as error:
            return [error]
        return []

    def _record_many(
        self, batch: Batch[Table], made: Predictions, shown: Any, rows: slice
    ) -> Array:
        """Record decisions for which the chunk has room, and return their positions."""
        own = {"score": made.score, "model_decision": made.decision}
        version = np.full(len(batch), self.version, np.int32)
        decision = self._decide(batch.features, made)
        positions = self._buffer.add_many(batch.replace(decision=decision, version=version, **own))
        if self.n_rows + PROBED_ROWS > self._probe_at:
            self._probes += ((x, {}) for x in frames.read_rows(shown[rows].tail(PROBED_ROWS)))
        return positions

    def _shown(self, frame: Any) -> Any:
        hidden = self._schema.names if self.hide_sensitive else ()
        return frame[:, [k for k, name in enumerate(frame.columns) if name not in hidden]]

    def _columns(self, frame: Any, kwargs: dict[str, Any]) -> Columns | None:
        """A frame's columns, or None if the model must be given its rows one by one."""
        model, view = self._learner.model, self._buffer.view
        fitted = isinstance(model, FittedClassifier)
        plain = self._predictor.binary and not (kwargs or self._predictor.point.has_own_rule)
        if not (
            len(frame) and view.transformer is None and (fitted or (plain and takes_frames(model)))
        ):
            return None
        shown, names = self._shown(frame), view.among(frame.columns)
        types = {} if fitted else frames.number_types(shown)
        if not (fitted or types):
            return None
        table = frames.read_table(frame, dict.fromkeys([*names, *types]))
        numbers = table.select(types)
        # A row leaves out what is missing, which a frame cannot.
        if any(np.isnan(np.asarray(column)).any() for column in numbers.columns.values()):
            return None
        return Columns(table.select(names), shown, numbers, types)

    def _score_many(self, columns: Columns, rows: slice | None = None) -> Predictions | None:
        """What the model makes of some rows, or None if it turns out to need them one by one."""
        model, shown = self._learner.model, columns.shown if rows is None else columns.shown[rows]
        if isinstance(model, FittedClassifier):
            return self._predictor.predict_many(model, model.inputs.of_frame(shown))
        first = columns.rows(np.array([rows.start if rows else 0]))[0]
        scored = predict_frame(model, shown.to_native(), first)
        return scored and self._predictor.summarise_many(*scored)

    def _correct(self, features: Table, made: Predictions) -> tuple[Array, Array]:
        policy, encoder = self._repairer.versions.live, self._engine.encoder
        if encoder is None or not policy.corrections:
            return made.score, made.rival
        return policy.apply(encoder.encode(features), made.score, made.rival)

    def _decide(self, features: Table, made: Predictions) -> Array:
        policy = self._repairer.versions.live
        return policy.decide(made.score, made.decision, *self._correct(features, made))


def _like(frame: Any, columns: dict[Any, Any]) -> Any:
    """Columns as a frame of the same library, and with the same index if it has one."""
    if frame.implementation.is_pandas_like():
        native = nw.get_native_namespace(frame).DataFrame(columns, index=nw.maybe_get_index(frame))
        return nw.from_native(native)
    return nw.from_dict(
        {str(name): values for name, values in columns.items()}, backend=frame.implementation
    )
