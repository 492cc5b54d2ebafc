"""What a reference shows about one feature: its scale, its bins and its categories."""

from __future__ import annotations

import contextlib
import numbers
import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np

from .counts import MIN_ROWS, Array
from .identifiers import is_identifier, may_be_identifiers, names_a_person
from .table import Coded, Column, as_coded
from .values import MAX_MAGNITUDE

N_BINS = 128
MISSING = N_BINS - 1
MAX_CUTS = 111  # which leaves a number 14 bins for the words that come among its values

IDENTIFIERS, RARE = "identifiers", "nearly empty"
_QUANTILES = np.linspace(0, 1, 101)[1:-1]
_FEW_CODES = 12  # so few whole numbers, written as text, are better listed than ranged
_MAX_PENDING = 1_000
_PADDED = re.compile(r"\s*0\d")


@dataclass
class Feature:
    """A feature's bins: one between each two `cuts`, then `other`, then one for each of `levels`.

    A category has no cuts. A number can have levels too, for words such as "withheld".
    """

    name: Hashable
    cuts: Array | None = None
    mean: float = 0.0
    scale: float = 1.0
    levels: dict[Any, int] = field(default_factory=dict)
    pending: Counter[Any] = field(default_factory=Counter)

    @property
    def other(self) -> int:
        """The bin of the levels that are too new or rare to have their own."""
        return 0 if self.cuts is None else len(self.cuts) + 1

    def read(self, value: Any) -> tuple[float, int]:
        """A value that is not missing as a number, or else as NaN and a bin."""
        if self.cuts is not None:
            if not np.isnan(number := as_number(value)):
                return number, MISSING
            if is_blank(value):
                return np.nan, MISSING
        return np.nan, self.levels.get(value, self.other)

    def learn_levels(self, column: Coded, floor: int = MIN_ROWS, judged: bool = False) -> None:
        """Give a bin to each level that has now come `floor` times, while bins are free.

        Unless the column has been `judged` to hold no identifiers, the new levels are judged.
        """
        if self.other + len(self.levels) + 1 >= MISSING or len(self.pending) > _MAX_PENDING:
            return  # so many rare levels close a column for good
        for level, n in zip(column.levels, column.counts().tolist(), strict=True):
            is_new = n and level not in self.levels and self.read(level)[1] == self.other
            if is_new and not names_a_person(level):
                self.pending[level] += n
        ready = [level for level, n in self.pending.items() if n >= floor]
        trusted = not ready or judged or column.declared
        if not trusted and may_be_identifiers(list(self.pending), list(self.pending.values())):
            return
        for level in sorted(ready, key=lambda level: (-self.pending[level], repr(level))):
            if (bin := self.other + len(self.levels) + 1) < MISSING:
                self.levels[level] = bin
            del self.pending[level]
        if column.declared and len(self.pending) > _MAX_PENDING:
            self.pending.clear()


def as_number(value: Any) -> float:
    """A number, or text that spells one, as a float; NaN for anything else."""
    if isinstance(value, str | numbers.Real | Decimal | np.bool_):
        with contextlib.suppress(ValueError, TypeError):
            number = float(value)
            return number if abs(number) < MAX_MAGNITUDE else np.nan
    return np.nan


def describe(name: Hashable, column: Column) -> Feature | str:
    """A column's feature, or else what it holds that makes it of no use for regions."""
    coded = as_coded(column)
    seen = {v: n for v, n in zip(coded.levels, coded.counts().tolist(), strict=True) if n}
    floor = min(MIN_ROWS, len(coded) // 10)
    if sum(seen.values()) < max(floor, len(coded) // 100, 1):
        return RARE
    values = column
    if isinstance(values, Coded):
        values = coded.translate(list(map(as_number, coded.levels)), np.nan, float)
    known = values[~np.isnan(values)]
    if isinstance(column, Coded) and not _holds_numbers(column, seen, known):
        if is_identifier(list(seen), list(seen.values()), coded.declared):
            return IDENTIFIERS
        feature = Feature(name)
        feature.learn_levels(coded, floor, judged=True)
        named = sum(seen[level] for level in feature.levels)
        return feature if 5 * named >= sum(seen.values()) else IDENTIFIERS
    if is_identifier(*(part.tolist() for part in np.unique(known, return_counts=True))):
        return IDENTIFIERS
    steps = np.diff(known)
    if len(known) >= 50 and (steps >= 0).all() and 2 * np.count_nonzero(steps) > len(steps):
        return "numbers that only rise"
    feature = Feature(name, _cuts(np.sort(known)), float(known.mean()), float(known.std()) or 1.0)
    if isinstance(column, Coded):
        feature.learn_levels(column, floor)
    return feature


def is_blank(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() in ("", "nan")


def _holds_numbers(column: Coded, seen: dict[Any, int], known: Array) -> bool:
    """Whether a column of objects is mostly numbers, though they may be written as text."""
    filled = sum(n for level, n in seen.items() if not is_blank(level))
    if column.declared or not len(known) or 2 * len(known) < filled:
        return False
    texts = [level for level in seen if isinstance(level, str)]
    if len(texts) < len(seen):
        return True
    codes = all(text.strip().isdecimal() or np.isnan(as_number(text)) for text in texts)
    return not codes or not (len(texts) <= _FEW_CODES or any(map(_PADDED.match, texts)))


def _cuts(ordered: Array) -> Array:
    """Round cut points near the percentiles, and at both ends for values not met before."""
    n = len(ordered)
    values = ordered[(_QUANTILES * n).astype(int)]
    first, after = np.searchsorted(ordered, values), np.searchsorted(ordered, values, "right")
    changes = np.flatnonzero(np.diff(ordered)) + 1
    # A common value gets a bin of its own, and so does every value where there are few.
    ranks = changes if len(changes) < 100 else np.union1d(first, after[after - first > n // 100])
    ranks, slack = ranks[(ranks > 0) & (ranks < n)], n // 400
    reach = (ordered[-1] - ordered[0]) / 10 or abs(ordered[0]) / 10 or 0.5
    lows = [ordered[0] - reach, ordered[-1], *ordered[np.maximum(ranks - 1 - slack, 0)].tolist()]
    highs = [ordered[0], ordered[-1] + reach, *ordered[np.minimum(ranks + slack, n - 1)].tolist()]
    if len(changes) < 100:
        lows[2:], highs[2:] = ordered[ranks - 1].tolist(), ordered[ranks].tolist()
    cuts = np.unique(list(map(_roundest, map(float, lows), map(float, highs))))
    return cuts[np.unique(np.linspace(0, len(cuts) - 1, MAX_CUTS).round().astype(int))]


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits in (low, high]."""
    if low < 0 <= high:
        return 0.0
    for digits in range(16):
        for candidate in (high, (low + high) / 2):
            rounded = float(f"{candidate:.{digits}e}")
            if low < rounded <= high:
                return rounded
    return high
