"""Numbers for class labels."""

from __future__ import annotations

import numbers
from typing import Any

from .batch import FAVOURABLE, NO_LABEL
from .identifiers import names_a_person
from .values import is_missing, plain

MAX_CLASSES = 1_000


class Classes:
    """Numbers labels in order of appearance, keeping number 1 for the favourable one.

    Once it is `closed` on a fitted model's classes, it refuses any other.
    """

    closed = False

    def __init__(self, pos_val: Any) -> None:
        self.pos_val = pos_val
        self.favourable = True if pos_val is None else pos_val
        self.numbers: dict[Any, int] = {None: NO_LABEL}
        self.labels: dict[int, Any] = {}

    def check(self, *labels: Any, grouped: bool, binary: bool = False) -> None:
        """Raise if `labels` could not all be added. Changes nothing.

        Which label is favourable only matters once rows are `grouped`.
        """
        try:
            new = [plain(y) for y in dict.fromkeys(labels) if y not in self.numbers]
            new = [y for y in new if not is_missing(y)]
        except TypeError:
            raise TypeError("a label must be a bool, a number or a string") from None
        for y in new:
            if names_a_person(y):
                raise ValueError("the labels or decisions hold values that identify individuals")
            if isinstance(y, float) and not y.is_integer():
                raise ValueError(f"{y!r} is not a class label; pass the decision, not a score")
        if new and self.closed:
            raise ValueError(
                f"the fitted estimator's classes are {list(self.labels.values())!r}, but got the "
                f"labels {new[:6]!r}; write each label as the estimator does"
            )
        known = [*self.labels.values(), *new]
        if len(known) > MAX_CLASSES:
            raise ValueError(f"there are more than {MAX_CLASSES:,} distinct labels")
        texts = [y for y in known if not isinstance(y, numbers.Real)]
        if texts and len(texts) < len(known):
            raise ValueError(f"labels and decisions mix text and numbers: {known[:6]!r}")
        if texts and self.pos_val is None and (grouped or binary):
            raise ValueError(
                f"label {texts[0]!r} is not True/False or a number, so name the favourable label "
                "with pos_val"
            )
        others = [y for y in known if y != self.favourable]
        if binary and len(others) > 1:
            raise ValueError(
                f"the wrapped model is binary with favourable label {self.favourable!r}, but got "
                f"the labels {known!r}; set pos_val, or wrap a multi-class model"
            )

    def add(self, y: Any) -> int:
        """The number of a checked label, which is registered if it is new."""
        if y not in self.numbers:
            if is_missing(y):
                return NO_LABEL
            others = len(self.labels) - (FAVOURABLE in self.labels)
            number = FAVOURABLE if y == self.favourable else others + (others > 0)
            self.numbers[y] = number
            self.labels[number] = plain(y)
        return self.numbers[y]
