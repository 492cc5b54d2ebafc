"""Checks on what comes in, and the numbers that stand for groups and classes."""

from __future__ import annotations

import math
import numbers
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .batch import FAVOURABLE, NO_LABEL
from .classes import Classes
from .counts import Array
from .frames import read_column, read_numbers, read_probabilities
from .groups import Groups, attribute_names, check_spelling, is_unknown
from .spelling import COMMON, check_alike
from .table import Coded
from .values import Row, clean, is_missing

FLOOR = 0.002  # of a probability, so that an overconfident model can still be corrected


class Schema:
    """Reads rows, and numbers their groups and classes. What it refuses leaves no trace."""

    def __init__(self, sensitive: Any, pos_val: Any, binary: bool = False) -> None:
        self.names = attribute_names(sensitive)
        self.groups, self.classes, self.binary = Groups(sensitive), Classes(pos_val), binary
        self._only = self.names[0] if len(self.names) == 1 else None
        self._labels: Counter[Any] = Counter()
        self._decisions: Counter[Any] = Counter()
        self.zone = math.nan  # the offset of the latest time, in seconds
        self._settled: set[Any] = {None}  # classes that both sides have spelt the same way

    @property
    def shape(self) -> tuple[int, int]:
        """How many class numbers and group numbers are in use."""
        return max(self.classes.labels.keys() | {FAVOURABLE}) + 1, len(self.groups)

    def adopt(self, classes: Sequence[Any]) -> None:
        """Take the classes of a fitted model. Labels must be written as they are."""
        self.classes.check(*classes, grouped=True)
        if self.classes.favourable not in classes:
            raise ValueError(f"pos_val must name the favourable one of the classes {classes!r}")
        self._decisions.update(classes)
        for label in classes:
            self.classes.add(label)
        # Among many classes a new one can arise, but a third is another spelling of the two.
        self.classes.closed = len(classes) == 2

    def read_prediction(self, y_pred: Any, score: Any) -> tuple[Any, float]:
        """A decision and its score, of which a dict of probabilities gives both."""
        if isinstance(y_pred, Mapping):
            if not all(
                isinstance(p, numbers.Real) and 0 <= float(p) <= 1 + 1e-6 for p in y_pred.values()
            ):
                raise ValueError("y_pred must map each label to a probability from 0 to 1")
            if score is None and y_pred:
                score = summarise(y_pred, self.classes.favourable)[1]
            y_pred = max(y_pred, key=y_pred.__getitem__, default=None)
        if type(score) is not float or math.isinf(score):
            score = math.nan if score is None else float(read_numbers([score], "score", 1)[0])
        return y_pred, score

    def read(self, x: Row) -> tuple[Row, Any, bool]:
        """A clean copy of the other features, the group, and whether they are all numbers."""
        if type(x) is not dict and not isinstance(x, Mapping):
            raise TypeError(f"x must be a dict of features, got {type(x).__name__}")
        row = dict(x)
        if self._only is None:
            group = tuple([row.pop(name, None) for name in self.names]) or None
        else:
            group = row.pop(self._only, None)
        row, numeric = clean(row)
        return row, group, numeric

    def read_groups(self, frame: Any) -> Coded:
        """Each row's group, from a narwhals frame."""
        self.check_names(frame.columns)
        columns = [frame.get_column(name) if name in frame.columns else None for name in self.names]
        parts = [
            read_column(column if column is None else column.to_native(), repr(name), len(frame))
            for name, column in zip(self.names, columns, strict=True)
        ]
        if len(parts) > 1:
            return Coded.of(list(zip(*(part.tolist() for part in parts), strict=True)))
        return parts[0] if parts else Coded(np.full(len(frame), -1), [])

    def read_predictions(self, y_pred: Any, score: Any, n_rows: int) -> tuple[Coded, Array]:
        """As `read_prediction`, for columns."""
        scores = read_numbers(score, "score", n_rows)
        text_classes = isinstance(self.classes.favourable, str)
        if (dicts := read_probabilities(y_pred, n_rows, text_classes)) is not None:
            pairs = [self.read_prediction(probabilities, None) for probabilities in dicts]
            y_pred = [decision for decision, _ in pairs]
            scores = np.where(np.isnan(scores), [own for _, own in pairs], scores)
        return read_column(y_pred, "y_pred", n_rows), scores

    def check_names(self, features: Collection[Any]) -> None:
        """Until a row has had a group, raise if a sensitive attribute's name looks misspelt."""
        if len(self.groups) == 1:
            for name in self.names:
                if name not in features:
                    check_spelling(name, [f for f in features if f not in self.names])

    def doubts(self) -> list[str]:
        """Signs that an argument names something that the rows do not have."""
        labels = self.classes.labels
        if self.names and len(self.groups) == 1:
            return [f"no row has had a value for the sensitive attribute {self.groups.attribute!r}"]
        if self.names and len(labels) > 1 and FAVOURABLE not in labels:
            known = ", ".join(map(repr, list(labels.values())[:5]))
            return [
                f"the favourable label (pos_val) {self.classes.favourable!r} is none of {known}"
            ]
        return []

    def number(self, group: Any, y: Any, y_pred: Any) -> tuple[int, int, int]:
        """The numbers of a group, a label and a decision."""
        known = self.classes.numbers
        try:
            if y in self._settled and y_pred in self._settled:
                return self.groups.numbers[group], known[y], known[y_pred]
        except (KeyError, TypeError):
            pass
        self.check([group], [y, y_pred])
        self._count_spellings(*(Counter([] if is_missing(v) else [v]) for v in (y, y_pred)))
        return self.groups.add(group), self.classes.add(y), self.classes.add(y_pred)

    def number_many(self, groups: Coded, y: Coded, y_pred: Coded) -> tuple[Array, Array, Array]:
        """As `number`, for columns."""
        self.check(groups.levels, [*y.levels, *y_pred.levels])
        counts = (zip(side.levels, side.counts().tolist(), strict=True) for side in (y, y_pred))
        self._count_spellings(*(Counter(dict(side)) for side in counts))
        known = (list(map(self.classes.add, side.levels)) for side in (y, y_pred))
        return (
            groups.translate(list(map(self.groups.add, groups.levels)), 0, np.int32),
            y.translate(next(known), NO_LABEL, np.int32),
            y_pred.translate(next(known), NO_LABEL, np.int32),
        )

    def check(self, groups: Sequence[Any], labels: Sequence[Any]) -> None:
        self.groups.check(*groups)
        grouped = len(self.groups) > 1 or not all(map(is_unknown, groups))
        self.classes.check(*labels, grouped=grouped, binary=self.binary)

    def _count_spellings(self, labels: Counter[Any], decisions: Counter[Any]) -> None:
        """Raise if decisions turn out to be written unlike labels."""
        labels, decisions = self._labels + labels, self._decisions + decisions
        check_alike(labels, decisions, self.classes.pos_val)
        self._labels, self._decisions = labels, decisions
        # A class that one side has often given has been checked for all that it can show.
        self._settled |= labels.keys() & decisions.keys()
        self._settled |= {y for y, n in (labels | decisions).items() if n > COMMON}


def summarise(probabilities: Mapping[Any, float], favourable: Any) -> tuple[Any, float]:
    """The likeliest label but the favourable one, and the favourable one's log-odds against it.

    >>> summarise({"no": 0.2, "yes": 0.8}, "yes")
    ('no', 1.386...)
    """
    rival, best = None, -1.0
    for label, p in probabilities.items():
        if p > best and label != favourable:
            rival, best = label, p
    p = probabilities.get(favourable, 0.0)
    return rival, math.log((p if p > FLOOR else FLOOR) / (best if best > FLOOR else FLOOR))
