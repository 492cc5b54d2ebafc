"""Which features a model reads: change one at a time, and see whether its score moves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ..data.values import Row
from ..data.view import View

PROBED_ROWS = 300

_FIRST_TRY = 8  # rows, which settle most features
_MAX_PROBED = 256  # features; the rest are too rare to make regions


def variants(rows: Sequence[Row], name: Hashable, n: int) -> list[tuple[Row, Row]]:
    """The first `n` rows, each beside itself with another row's value for one feature."""
    donors = [row for row in rows if name in row]
    changed = []
    for k, row in enumerate(rows[:n]):
        donor = donors[(7 * k + 1) % len(donors)]
        if 2 * len(donors) < len(rows):  # a sparse feature is changed by coming or going
            row, donor = donor, {}
        rest = {key: donor.get(key) if key == name else value for key, value in row.items()}
        changed.append((row, {key: value for key, value in rest.items() if value is not None}))
    return changed


def features_read(
    rows: Sequence[Row], score: Callable[[Sequence[Row]], list[Any]], known: set[Hashable]
) -> set[Hashable]:
    """The features that move the `score` of some of these rows, beside those already `known`."""
    read = set()
    for name in _common(rows):
        for n in (_FIRST_TRY, len(rows)) if name not in known else ():
            before, after = zip(*variants(rows, name, n), strict=True)
            if any(map(_differ, score(before), score(after))):
                read.add(name)
                break
    return read


def through(view: View, rows: Sequence[Row], read: set[Hashable]) -> set[Hashable]:
    """The features of a view that depend only on those that are `read`."""
    if view.transformer is None:
        return set(read)
    outputs = {name for row in rows for name in view.of(row)}
    for name in set(_common(rows)) - read:
        for pair in variants(rows, name, len(rows)):
            before, after = map(view.of, pair)
            outputs -= {key for key in before | after if before.get(key) != after.get(key)}
    return outputs


def _differ(first: Any, second: Any) -> bool:
    """Whether two rows' probabilities differ by more than the order of a sum can explain."""
    if isinstance(first, dict):
        labels = list(first | second)
        first, second = ([side.get(y, 0.0) for y in labels] for side in (first, second))
    return any(abs(p - q) > 1e-12 for p, q in zip(first, second, strict=True))


def _common(rows: Sequence[Row]) -> list[Hashable]:
    counts = Counter(name for row in rows for name in row)
    return sorted(counts, key=lambda name: (-counts[name], repr(name)))[:_MAX_PROBED]
