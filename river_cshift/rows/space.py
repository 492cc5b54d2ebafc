"""A fixed numeric view of the features, learned once from reference rows."""

from __future__ import annotations

import copy
import itertools
import struct
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._kernel import inlined, kernel
from .counts import Array
from .table import MAX_COLUMNS, Table, as_numbers, as_objects, number, usable
from .values import Row

N_BINS, N_CUTS = 32, 16
MISSING = N_BINS - 1
OTHER = 0  # a category's code when it was rare in the reference, or absent from it
MAX_CATEGORIES = N_BINS - 2
CLIP = 6.0  # in standard deviations, so that one wild value cannot outweigh the rest

_QUANTILES = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95])
_NAN = itertools.repeat(np.nan)
_MIN_ROWS = 5  # a category or a feature on fewer rows could name a person


@dataclass(frozen=True)
class Feature:
    """One feature: numeric with its cut points, or categorical with its codes."""

    name: Hashable
    cuts: tuple[float, ...] = ()
    codes: dict[Any, int] | None = None
    mean: float = 0.0
    scale: float = 1.0

    @property
    def n_bins(self) -> int:
        return len(self.cuts if self.codes is None else self.codes) + 1


class Space:
    """Encodes rows three ways: as values (numbers and category codes), as bins and as points.

    Identifiers, free text and counters that only rise are left out. The order of the features
    does not depend on the order of a row's keys.
    """

    def __init__(self, table: Table, max_features: int = MAX_COLUMNS) -> None:
        found = []
        for name, column in table.columns.items():
            if described := _describe(name, column):
                found.append((-described[1], repr(name), described[0]))
        found.sort(key=lambda item: item[:2])
        self.features = [item[2] for item in sorted(found[:max_features], key=lambda i: i[1])]
        self.names = tuple(f.name for f in self.features)
        self.n_bins = np.array([f.n_bins for f in self.features], np.int64)
        self.categorical = np.array([f.codes is not None for f in self.features], bool)
        self.mean = np.array([f.mean for f in self.features], float)
        self.scale = np.array([f.scale for f in self.features], float)
        self.cuts = np.full((len(self.features), N_CUTS), np.inf)
        for j, feature in enumerate(self.features):
            self.cuts[j, : len(feature.cuts)] = feature.cuts
        self._coded = [(j, f.codes) for j, f in enumerate(self.features) if f.codes is not None]
        self._format = f"{len(self.features)}d"

    def alternatives(self, j: int, k: int) -> Iterator[Space]:
        """Copies in which cut `k` of feature `j` has moved to a round number near it."""
        cuts = self.features[j].cuts
        if not 0 < k < len(cuts) - 1:
            return
        edges = np.interp(np.linspace(0.15, 1.85, 10), [0, 1, 2], cuts[k - 1 : k + 2]).tolist()
        for cut in sorted(
            set(map(_roundest, edges, edges[1:])), key=lambda c: len(f"{c:g}".strip("0"))
        ):
            moved = copy.copy(self)
            moved.features, moved.cuts = list(self.features), self.cuts.copy()
            moved.features[j] = replace(self.features[j], cuts=(*cuts[:k], cut, *cuts[k + 1 :]))
            moved.cuts[j, k] = cut
            yield moved

    def encode(self, table: Table) -> Array:
        """The values of a table's rows, with NaN for what is missing."""
        values = np.full((len(table), len(self.features)), np.nan)
        for j, feature in enumerate(self.features):
            column = table.columns.get(feature.name)
            if column is None:
                continue
            if feature.codes is None:
                values[:, j] = as_numbers(column)
            else:
                code = {**feature.codes, None: np.nan}.get
                values[:, j] = list(map(code, as_objects(column).tolist(), itertools.repeat(OTHER)))
        return values

    def pack(self, row: Row) -> bytes:
        """One cleaned row's values, in the bytes of what `encode` gives."""
        values = [*map(row.get, self.names, _NAN)]
        for j, codes in self._coded:
            value = values[j] if type(values[j]) is str else usable(values[j])
            values[j] = np.nan if value is None else codes.get(value, OTHER)
        try:
            return struct.pack(self._format, *values)
        except struct.error:
            return struct.pack(self._format, *map(number, values))

    def bins(self, values: Array) -> Array:
        """Each value's bin, or `MISSING`."""
        return _bins(values, self.cuts, self.categorical)

    def points(self, values: Array) -> Array:
        """Rows as points: numbers standardised (missing is the mean), then categories one-hot."""
        return _points(values, self.mean, self.scale, self.n_bins, self.categorical)


@inlined
def standardise(value: float, mean: float, scale: float) -> float:
    return min(max((value - mean) / scale, -CLIP), CLIP) if value == value else 0.0


@kernel
def _points(values: Array, mean: Array, scale: Array, n_bins: Array, categorical: Array) -> Array:
    numbers = codes = 0
    for j in range(len(mean)):
        numbers += not categorical[j]
        codes += n_bins[j] * categorical[j]
    points = np.zeros((len(values), max(numbers + codes, 1)))
    for i in range(len(values)):
        column, first = 0, numbers
        for j in range(len(mean)):
            value = values[i, j]
            if not categorical[j]:
                points[i, column] = standardise(value, mean[j], scale[j])
                column += 1
                continue
            if value == value:
                points[i, first + int(value)] = 1
            first += n_bins[j]
    return points


@inlined
def bin_of(value: float, cuts: Array, j: int, categorical: bool) -> int:
    if value != value:
        return MISSING
    if categorical:
        return int(value)
    below = 0
    for k in range(N_CUTS):
        below += value >= cuts[j, k]
    return below


@kernel
def _bins(values: Array, cuts: Array, categorical: Array) -> Array:
    bins = np.empty(values.shape, np.uint8)
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            bins[i, j] = bin_of(values[i, j], cuts, j, categorical[j])
    return bins


def _describe(name: Hashable, column: Array) -> tuple[Feature, int] | None:
    """A column's feature and how many rows have it; None if it cannot tell regions apart."""
    numbers = as_numbers(column)
    numbers = numbers[~np.isnan(numbers)]
    if column.dtype == object:
        seen = Counter(column.tolist())
        present = len(column) - seen.pop(None, 0)
        if 2 * len(numbers) < present:
            floor = min(_MIN_ROWS, len(column) // 10)
            common = sorted(seen, key=lambda v: (-seen[v], repr(v)))[:MAX_CATEGORIES]
            common = [value for value in common if seen[value] >= floor]
            if 5 * sum(seen[value] for value in common) < present:
                return None
            return Feature(name, codes={v: code for code, v in enumerate(common, 1)}), present
    if len(numbers) < max(min(_MIN_ROWS, len(column) // 10), len(column) // 100, 1):
        return None
    steps = np.diff(numbers)
    if len(numbers) >= 50 and (steps >= 0).all() and 2 * np.count_nonzero(steps) > len(steps):
        return None
    mean, scale = float(numbers.mean()), float(numbers.std())
    return Feature(name, _cuts(np.sort(numbers)), None, mean, scale or 1.0), len(numbers)


def _cuts(ordered: Array) -> tuple[float, ...]:
    """Round cut points near the quantiles, and at both ends for values not met before."""
    n = len(ordered)
    ranks = {0, n}
    for value in ordered[(_QUANTILES * n).astype(int)]:
        first, after = np.searchsorted(ordered, value), np.searchsorted(ordered, value, "right")
        ranks.add(int(first))
        if after - first > n // 20:  # a common value gets a bin of its own
            ranks.add(int(after))
    reach = (ordered[-1] - ordered[0]) / 10 or abs(ordered[0]) / 10 or 0.5
    padded = np.concatenate([[ordered[0] - reach], ordered, [ordered[-1] + reach]])
    slack = n // 200
    cuts = set()
    for rank in ranks:
        low, high = padded[rank], padded[rank + 1]
        if rank not in (0, n):
            low, high = ordered[max(rank - 1 - slack, 0)], ordered[min(rank + slack, n - 1)]
        cuts.add(_roundest(float(low), float(high)))
    result = sorted(cuts)
    while len(result) > N_CUTS:
        sizes = np.diff(np.searchsorted(ordered, result))
        del result[1 + int((sizes[:-1] + sizes[1:]).argmin())]
    return tuple(result)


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
