"""Mini-batches: the classifiers' methods on pandas, polars and Arrow frames."""

from __future__ import annotations

import math
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .data import frames
from .data.alignment import check_aligned
from .data.batch import Batch
from .data.counts import Array
from .data.table import Coded, Table
from .data.values import Row
from .governed import GovernedWrapper
from .repair.fitted import FittedClassifier
from .repair.probing import PROBED_ROWS


class FrameWrapper(GovernedWrapper):
    """Gives a frame the results that its rows would get. A fitted estimator is called once."""

    def predict_proba_many(self, X: Any, **kwargs: Any) -> Any:
        """`predict_proba_one` for each row, as a frame of the same kind with a column a label."""
        with self._lock:
            frame, model = frames.as_frame(X), self._learner.model
            if self._takes_frames(frame):
                raw, batch, rival = self._score_many(frame)
                served = self._predictor.probabilities_many(
                    model, raw, batch.score, *self._correct(batch, rival)
                )
                return _like(frame, dict(zip(model.classes, served.T, strict=True))).to_native()
            rows = [self.predict_proba_one(x, **kwargs) for x in frames.read_rows(frame)]
            labels = dict.fromkeys(label for row in rows for label in row)
            return _like(frame, {y: [row.get(y, 0.0) for row in rows] for y in labels}).to_native()

    def predict_many(self, X: Any, **kwargs: Any) -> Any:
        """`predict_one` for each row, as a series of the same kind."""
        with self._lock:
            frame = frames.as_frame(X)
            if self._takes_frames(frame):
                _, batch, rival = self._score_many(frame)
                labels = list(map(self._predictor.label, range(self._schema.shape[0])))
                decisions: Any = np.array(labels)[self._decide(batch, rival)]
            else:
                decisions = [self.predict_one(x, **kwargs) for x in frames.read_rows(frame)]
            series = _like(frame, {"decision": decisions}).get_column("decision")
            return (
                series.to_native().rename(None)
                if frame.implementation.is_pandas_like()
                else series.to_native()
            )

    def learn_many(self, X: Any, y: Any, w: Any = 1.0, **kwargs: Any) -> None:
        """`learn_one` for each row of a frame, with the same results.

        A bad value refuses the whole frame. Afterwards, `drift_detected` says whether any of the
        rows raised an alarm.
        """
        with self._lock:
            frame = frames.as_frame(X)
            check_aligned(X=X, y=y, w=w)
            labels, groups = frames.read_column(y, "y", len(frame)), self._schema.read_groups(frame)
            weights = frames.read_numbers(
                [w] * len(frame) if np.isscalar(w) else w, "w", len(frame)
            )
            if not ((weights >= 0) & (weights < math.inf)).all():
                raise ValueError("w must hold finite numbers, 0 or more")
            self._schema.check(groups.levels, labels.levels)
            if self._takes_frames(frame) and not self._buffer.waiting.in_use:
                self._record_many(frame, groups, labels, weights)
                return
            rows = frames.read_rows(frame)
            self._try_rows(frame, rows, labels, kwargs)
            self._buffer.declare(frames.declared_categories(frame))
            self._drift_detected, errors = False, []
            for x, label, weight in zip(rows, labels.tolist(), weights.tolist(), strict=True):
                self._label(x, label, weight, None, kwargs)
                try:
                    self._settle()
                except Exception as error:  # the rows after it must not be lost
                    errors.append(error)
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

    def _takes_frames(self, frame: Any) -> bool:
        fitted = isinstance(self._learner.model, FittedClassifier)
        return fitted and len(frame) > 0 and self._buffer.view.transformer is None

    def _shown(self, frame: Any) -> Any:
        hidden = self._schema.names if self.hide_sensitive else ()
        return frame.drop([name for name in hidden if name in frame.columns])

    def _score_many(self, frame: Any) -> tuple[Array, Batch[Table], Array]:
        """The model's probabilities, a batch with its scores and decisions, and its rivals."""
        model, chosen = self._learner.model, self._buffer.view.names
        names = chosen or [name for name in frame.columns if name not in self._schema.names]
        table = frames.read_table(frame, [name for name in names if name in frame.columns])
        raw, score, decision, rival = self._predictor.predict_many(
            model, model.inputs.of_frame(self._shown(frame))
        )
        return raw, Batch.of(table, score=score, decision=decision), rival

    def _correct(self, batch: Batch[Table], rival: Array) -> tuple[Array, Array]:
        policy, encoder = self._repairer.versions.live, self._engine.encoder
        if encoder is None or not policy.corrections:
            return batch.score, rival
        return policy.apply(encoder.encode(batch.features), batch.score, rival)

    def _decide(self, batch: Batch[Table], rival: Array) -> Array:
        policy = self._repairer.versions.live
        return policy.decide(batch.score, batch.model_decision, *self._correct(batch, rival))

    def _record_many(self, frame: Any, groups: Coded, labels: Coded, weights: Array) -> None:
        _, batch, rival = self._score_many(frame)
        group, label, _ = self._schema.number_many(groups, labels, Coded(labels.codes[:0], []))
        batch = batch.replace(group=group, label=label, training_weight=weights)
        self._drift_detected, done, buffer = False, 0, self._buffer
        while done < len(batch):
            rows = slice(done, min(done + buffer.room, len(batch)))
            part, done = batch[rows], rows.stop
            version = np.full(len(part), self.version, np.int32)
            buffer.add_many(part.replace(decision=self._decide(part, rival[rows]), version=version))
            if self._probe_at < math.inf:
                shown = frames.read_rows(self._shown(frame[rows]).tail(PROBED_ROWS))
                self._probes += ((x, {}) for x in shown)
            if buffer.due:
                self._close()
        self._events.deliver()


def _like(frame: Any, columns: dict[Any, Any]) -> Any:
    """Columns as a frame of the same library, and with the same index if it has one."""
    if frame.implementation.is_pandas_like():
        native = nw.get_native_namespace(frame).DataFrame(columns, index=nw.maybe_get_index(frame))
        return nw.from_native(native)
    return nw.from_dict(
        {str(name): values for name, values in columns.items()}, backend=frame.implementation
    )
