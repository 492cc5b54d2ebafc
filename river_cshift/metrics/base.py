"""The counting that all fairness metrics share."""

from __future__ import annotations

import abc
import collections
import math
import numbers
import warnings
from collections.abc import Hashable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np
from river.metrics import base

from .._columns import as_objects
from ..data.alignment import check_aligned
from ..data.counts import FN, N_CELLS, REFUSED, RIGHT, SELECTED, TN, Array, rate
from ..data.groups import Groups, is_unknown
from ..data.spelling import COMMON, check_alike
from ..data.values import is_missing

NOT_GIVEN: Any = object()  # None is taken: it is the unknown group
MAX_PAIRS = 10_000  # of a label and a prediction, whose cells are remembered


class FairnessMetric(base.ClassificationMetric):
    """A metric computed from each group's confusion matrix.

    `get()` is NaN, and the metric prints as "undefined", until two groups can be compared. A
    group is left out of a comparison while its rate has no denominator. Rows of unknown group
    (None, NaN or blank) count towards overall rates but are never compared.

    Parameters
    ----------
    pos_val
        The favourable label. With more than two classes, it is set against the rest.
    """

    _rates: tuple[str, ...] = ()  # the names of the rates that are compared
    _needs_group = True
    _needs_pos_val = True

    def __init__(self, pos_val: Any = True) -> None:
        # river's constructor is skipped: it only makes one confusion matrix for all rows.
        if not isinstance(pos_val, Hashable) or is_missing(pos_val):
            raise ValueError(f"pos_val must be a label, got {pos_val!r}")
        self.pos_val = pos_val
        self._groups = Groups()
        self._cells: dict[tuple[Any, Any], tuple[int, ...]] = {}
        # Rows are counted beside weights so that a cell can be emptied exactly: rounding left by
        # reverted weights would otherwise pass for a rate.
        self._weights = [[0.0] * N_CELLS]
        self._rows = [[0] * N_CELLS]
        # The rows of each label and of each prediction, until its spelling is beyond doubt.
        self._labels: collections.Counter[Any] = collections.Counter()
        self._predictions: collections.Counter[Any] = collections.Counter()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_labels" not in state:  # saved by 0.1.0
            for side, name in enumerate(("_labels", "_predictions")):
                state[name] = collections.Counter({p[side] for p in state["_cells"]} - {None})
        super().__setstate__(state)

    @abc.abstractmethod
    def _value(self, counts: Array) -> Any:
        """The metric for a table of counts."""

    @property
    def bigger_is_better(self) -> bool:
        return False

    @property
    def requires_group(self) -> bool:
        """Whether `update` must be given `group`."""
        return self._needs_group

    def update(self, y_true: Any, y_pred: Any, w: float = 1.0, *, group: Any = NOT_GIVEN) -> None:
        """Count one decision.

        Parameters
        ----------
        y_true
            The label, or None if there is none: the decision then counts in selection rates only.
        y_pred
            The predicted label. None, from a model that cannot predict yet, is skipped.
        w
            The row's weight.
        group
            The row's group: any hashable value, a tuple for an intersection, None if unknown.
        """
        if group is NOT_GIVEN:
            group = self._check_group(group)
        try:
            cells, number = self._cells[y_true, y_pred], self._groups.numbers[group]
            usual = 0 < w + 0.0 < math.inf  # a Decimal cannot be added to a float
        except (KeyError, TypeError):
            usual = False
        if not usual:
            self._add([(y_true, y_pred, group, w)])
            return
        weights, rows = self._weights[number], self._rows[number]
        for cell in cells:
            weights[cell] += w
            rows[cell] += 1

    def revert(self, y_true: Any, y_pred: Any, w: float = 1.0, *, group: Any = NOT_GIVEN) -> None:
        """Undo an `update` that was made with the same arguments."""
        w = _weight(w)
        group = self._check_group(group)
        cells = self._cells.get((y_true, y_pred)) or self._cells_of(y_true, y_pred)
        if not w or not cells:
            return
        number = self._groups.numbers.get(group)
        if number is None and is_unknown(group):
            number = self._groups.numbers[None]
        if number is None or not all(map(self._rows[number].__getitem__, cells)):
            raise ValueError(
                f"cannot revert y_true={y_true!r}, y_pred={y_pred!r}, group={group!r}: no such "
                "row was counted"
            )
        weights, rows = self._weights[number], self._rows[number]
        for cell in cells:
            rows[cell] -= 1
            weights[cell] = max(weights[cell] - w, 0.0) if rows[cell] else 0.0

    def update_many(
        self, y_true: Any, y_pred: Any, w: Any = None, *, group: Any = NOT_GIVEN
    ) -> None:
        """Count many decisions: all of them or, if any is invalid, none.

        The arguments are those of `update`, as lists, arrays or series of one length. `y_true`
        may be None, `w` one number, and `group` a table with a column for each attribute. Rows
        are paired by position, so pandas indexes must agree.
        """
        check_aligned(y_pred=y_pred, y_true=y_true, w=w, group=group)
        predictions = _column("y_pred", y_pred)
        n = len(predictions)
        labels = [None] * n if y_true is None else _column("y_true", y_true, n)
        groups = [group] * n if group is NOT_GIVEN else _column("group", group, n, table=True)
        w = 1.0 if w is None else w
        weights = [w] * n if as_objects(w).ndim == 0 else _column("w", w, n)
        self._add(zip(labels, predictions, groups, weights, strict=True))

    def get(self) -> float:
        """The metric's value, or NaN while it is undefined."""
        counts = np.array(self._weights)
        if self._needs_pos_val and not counts[:, [SELECTED, FN]].any():
            # Nothing favourable: real among binary labels, but otherwise perhaps a misspelling.
            seen = {*self._labels, *self._predictions}
            if not seen | {self.pos_val} <= {False, True}:
                if len(seen) > 1 and self.pos_val not in seen:
                    warnings.warn(
                        f"pos_val={self.pos_val!r} matches none of the labels seen so far: "
                        f"{sorted(seen, key=repr)[:10]}",
                        stacklevel=2,
                    )
                return math.nan
        return float(self._value(counts))

    @property
    def by_group(self) -> dict[Any, dict[str, float]]:
        """For each group, its rows and the rates behind the metric. None is the unknown group."""
        counts = np.array(self._weights)
        return {
            group: {"rows": n, **{name: float(rate(cells, name)) for name in self._rates}}
            for group, cells, rows in zip(self._groups.values, counts, self._rows, strict=True)
            if (n := rows[REFUSED] + rows[SELECTED])
        }

    def is_better_than(self, other: base.BaseMetric[float]) -> bool:
        """Whether this metric's value is the better one. Any value beats an undefined one."""
        if math.isnan(other.get()):
            return not math.isnan(self.get())
        return super().is_better_than(other)

    def __repr__(self) -> str:
        value = self.get()
        text = "undefined" if math.isnan(value) else format(value, self._fmt)
        return f"{type(self).__name__}: {text}"

    def _add(self, rows: Iterable[tuple[Any, Any, Any, Any]]) -> None:
        """Check every (label, prediction, group, weight), and only then count them."""
        try:
            distinct = collections.Counter(rows)
        except TypeError as error:
            raise TypeError(
                "y_true, y_pred, w and group must be single values, not probabilities or lists "
                f"({error})"
            ) from None
        pairs, groups = {}, {}
        labels, predictions = self._labels.copy(), self._predictions.copy()
        for (y_true, y_pred, group, w), n in distinct.items():
            weight = _weight(w)
            groups[group] = self._check_group(group)
            if (y_true, y_pred) not in pairs:
                pairs[y_true, y_pred] = self._cells_of(y_true, y_pred)
            if weight and pairs[y_true, y_pred]:
                predictions[y_pred] += n
                if not is_missing(y_true):
                    labels[y_true] += n
        self._groups.check(*groups.values())
        check_alike(labels, predictions, self.pos_val if self._needs_pos_val else None)
        self._labels, self._predictions = labels, predictions

        for (y_true, y_pred, group, w), n in distinct.items():
            cells = pairs[y_true, y_pred]
            if not w or not cells:
                continue
            label = None if is_missing(y_true) else y_true
            if len(self._cells) < MAX_PAIRS and self._is_settled(label, y_pred):
                self._cells[label, y_pred] = cells
            number = self._groups.add(groups[group])
            if number == len(self._rows):
                self._weights.append([0.0] * N_CELLS)
                self._rows.append([0] * N_CELLS)
            for cell in cells:
                self._weights[number][cell] += n * float(w)
                self._rows[number][cell] += n

    def _is_settled(self, y_true: Any, y_pred: Any) -> bool:
        """Whether more rows of this pair can say nothing new about spelling."""
        label = y_true is None or y_true in self._predictions or self._labels[y_true] >= COMMON
        return label and (y_pred in self._labels or self._predictions[y_pred] >= COMMON)

    def _cells_of(self, y_true: Any, y_pred: Any) -> tuple[int, ...]:
        """The cells that a decision counts in."""
        if is_missing(y_pred):
            return ()
        selected = self._is_positive("y_pred", y_pred)
        if is_missing(y_true):
            return (REFUSED + selected,)
        positive = self._is_positive("y_true", y_true)
        return REFUSED + selected, TN + 2 * positive + selected, RIGHT + bool(y_true != y_pred)

    def _is_positive(self, name: str, label: Any) -> bool:
        if isinstance(label, float | np.floating | Decimal) and not float(label).is_integer():
            raise ValueError(f"{name} must be a class label, not a score; got {label!r}")
        if self._needs_pos_val and isinstance(label, str) != isinstance(self.pos_val, str):
            raise ValueError(
                f"{name} is {label!r}, but pos_val is {self.pos_val!r}; set pos_val to the "
                "favourable label"
            )
        return bool(label == self.pos_val)

    def _check_group(self, group: Any) -> Any:
        if group is not NOT_GIVEN:
            return group
        if self._needs_group:
            raise TypeError(
                f"{type(self).__name__} needs group=, which river's evaluator and its `+` cannot "
                "pass on. Use river_cshift.evaluate.progressive_val_score(..., sensitive=...)."
            )
        return None


def comparable(values: Array) -> Array:
    """The known groups' defined values; a lone NaN unless there are two to compare."""
    known = values[1:][~np.isnan(values[1:])]
    return known if len(known) > 1 else np.array([np.nan])


class Difference(FairnessMetric):
    """The largest gap between two groups, in any of the metric's rates."""

    def _gaps(self, counts: Array) -> Array:
        return np.array([np.ptp(comparable(rate(counts, name))) for name in self._rates])

    def _value(self, counts: Array) -> Any:
        return self._gaps(counts).max()


class Distance(FairnessMetric):
    """The largest gap between a group and all rows, in any of the metric's rates."""

    def _value(self, counts: Array) -> Any:
        overall = counts.sum(axis=0)
        gaps = [comparable(rate(counts, name)) - rate(overall, name) for name in self._rates]
        return np.abs(np.concatenate(gaps)).max()


def _weight(w: Any) -> float:
    if not isinstance(w, float | int | Decimal | numbers.Real) or not 0 <= float(w) < math.inf:
        raise ValueError(f"w must be a finite number, zero or more; got {w!r}")
    return float(w)


def _column(name: str, values: Any, length: int | None = None, table: bool = False) -> list[Any]:
    array = as_objects(values)
    if array.ndim != 1 and not (array.ndim == 2 and (table or array.shape[1] == 1)):
        raise ValueError(f"{name} must have one value a row, got shape {array.shape}")
    if length is not None and len(array) != length:
        raise ValueError(f"{name} has {len(array):,} rows, but y_pred has {length:,}")
    if array.ndim == 2 and array.shape[1] > 1:
        return list(map(tuple, array.tolist()))
    return list(array.ravel())
