"""Decisions and labels as named columns: what every stage takes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from .._kernel import kernel
from .counts import LABELS, N_CELLS, REFUSED, RIGHT, SQUARES, TN, Array

FAVOURABLE, NO_LABEL = 1, -1  # class numbers

# Each column's type, and its value where none is given.
COLUMNS: dict[str, tuple[type, float]] = {
    "position": (np.int64, 0),
    "group": (np.int32, 0),
    "decision": (np.int32, NO_LABEL),
    "model_decision": (np.int32, NO_LABEL),
    "score": (np.float64, np.nan),
    "label": (np.int32, NO_LABEL),
    "weight": (np.float64, 1),
    "training_weight": (np.float64, 1),
    "time": (np.float64, np.nan),
    "version": (np.int32, 0),
    "utc_offset": (np.int32, 0),
    "delay": (np.int64, 0),
    "is_new": (np.bool_, True),
}
_columns: Callable[[Any], tuple[Array, ...]] = operator.attrgetter(*COLUMNS)


class Features(Protocol):
    """Rows of features, raw or encoded."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice | Array) -> Self: ...

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self: ...


F = TypeVar("F", bound=Features)
G = TypeVar("G", bound=Features)


@dataclass(slots=True)
class Batch(Generic[F]):
    """Rows that each hold a decision, its label, or both.

    Attributes
    ----------
    features
        A `Table` on the way in, and `Encoded` once the engine has encoded it.
    position
        The decision's place in the stream, which stands for the user's id.
    group, decision, label
        Numbers of the sensitive group and of the classes.
    model_decision, score
        The model's own decision and score, before any repair.
    weight
        The inverse of the chance that the label was asked for.
    training_weight
        The caller's weight for learning the label.
    time, utc_offset
        Seconds since 1970, or NaN; and the offset of the time's own zone.
    version
        The version of the repairs that made the decision.
    delay
        How many decisions were made between this one and its label.
    is_new
        False for a late label, whose decision was counted in an earlier row.
    """

    features: F
    position: Array
    group: Array
    decision: Array
    model_decision: Array
    score: Array
    label: Array
    weight: Array
    training_weight: Array
    time: Array
    version: Array
    utc_offset: Array
    delay: Array
    is_new: Array

    @classmethod
    def of(cls, features: F, **given: Any) -> Batch[F]:
        """A batch of these columns, with the others at their defaults."""
        given.setdefault("model_decision", given.get("decision", NO_LABEL))
        columns: Iterable[Array] = (
            np.full(len(features), given.get(name, default), dtype)
            for name, (dtype, default) in COLUMNS.items()
        )
        return cls(features, *columns)

    @classmethod
    def concat(cls, batches: Sequence[Batch[F]]) -> Batch[F]:
        if len(batches) == 1:
            return batches[0]
        features = type(batches[0].features).concat([batch.features for batch in batches])
        return cls(features, *map(np.concatenate, zip(*(b.columns for b in batches), strict=True)))

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, rows: slice | Array) -> Batch[F]:
        """Some rows, by a slice, a mask or their indexes."""
        if not isinstance(rows, slice) and rows.dtype == bool:
            rows = rows.nonzero()[0]
            if len(rows) == len(self.position):
                return self
        return Batch(self.features[rows], *[column[rows] for column in self.columns])

    @property
    def columns(self) -> tuple[Array, ...]:
        """Every column but the features."""
        return _columns(self)

    @property
    def labelled(self) -> Array:
        return np.asarray(self.label != NO_LABEL)

    def replace(self, **columns: Any) -> Batch[F]:
        batch = Batch(self.features, *self.columns)
        for name, column in columns.items():
            setattr(batch, name, column)
        return batch

    def with_features(self, features: G) -> Batch[G]:
        return Batch(features, *self.columns)

    def counts_towards(self, rate: str) -> Array:
        """Which rows the named rate is taken over."""
        if rate == "selection":
            return self.is_new
        if rate == "accuracy":
            return self.labelled
        return self.labelled & ((self.label == FAVOURABLE) == (rate == "true_positive"))

    def count(self, n_groups: int, index: Array | None = None, size: int = 1) -> Array:
        """Count rows into an array of shape (size, groups, cells). Index -1 leaves a row out."""
        index = np.zeros(len(self), np.int64) if index is None else index.astype(np.int64)
        counts = np.zeros((size, n_groups, N_CELLS))
        _count(counts, index, self.group, self.decision, self.label, self.weight, self.is_new)
        return counts


@kernel
def _count(
    counts: Array,
    index: Array,
    group: Array,
    decision: Array,
    label: Array,
    weight: Array,
    is_new: Array,
) -> None:
    for i in range(len(index)):
        k, g, w, selected = index[i], group[i], weight[i], int(decision[i] == FAVOURABLE)
        if k < 0:
            continue
        counts[k, g, REFUSED + selected] += is_new[i]
        if label[i] != NO_LABEL:
            counts[k, g, TN + 2 * int(label[i] == FAVOURABLE) + selected] += w
            counts[k, g, RIGHT + int(label[i] != decision[i])] += w
            counts[k, g, LABELS] += 1
            counts[k, g, SQUARES] += w * w
