"""A fixed numeric view of the features, learned once from reference rows."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from .._kernel import kernel
from .counts import Array
from .feature import IDENTIFIERS, MISSING, N_BINS, Feature, describe
from .identifiers import masked
from .table import Coded, Table, as_coded, usable
from .values import Row

MAX_FEATURES = 128
MAX_ONE_HOT = 30  # levels of a category that distances tell apart
CLIP = 6.0  # in standard deviations, so that one wild value cannot outweigh the rest


@dataclass(slots=True)
class Encoded:
    """Rows as their standardised `numbers`, with 0 for a missing one, and each feature's bin."""

    numbers: Array
    bins: Array
    row: Row | None = None  # the one being served, for a correction that has its own encoding

    def __len__(self) -> int:
        return len(self.bins)

    def __getitem__(self, rows: slice | Array) -> Encoded:
        if isinstance(rows, slice):
            return Encoded(self.numbers[rows], self.bins[rows])
        index = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Encoded(self.numbers.take(index, axis=0), self.bins.take(index, axis=0))

    @classmethod
    def concat(cls, parts: Sequence[Encoded]) -> Encoded:
        numbers, bins = [p.numbers for p in parts], [p.bins for p in parts]
        return cls(np.concatenate(numbers), np.concatenate(bins))


class FeatureEncoder:
    """Encodes rows for every stage. The features are the numbers and then the categories.

    Their order does not depend on the order of a row's keys.

    Attributes
    ----------
    left_out
        The columns that make no regions, each with the reason.
    shares
        The share of the reference's rows in each bin of each feature.
    one_hot
        For each category and bin, its coordinate among `points`, or -1 for none.
    """

    def __init__(self, table: Table, max_features: int = MAX_FEATURES) -> None:
        described = dict(
            (shown, IDENTIFIERS) if (shown := masked(name)) else (name, describe(name, column))
            for name, column in table.columns.items()
        )
        self.left_out = {name: why for name, why in described.items() if isinstance(why, str)}
        found = [feature for feature in described.values() if isinstance(feature, Feature)]
        if len(found) > max_features:
            found.sort(
                key=lambda f: (-as_coded(table.columns[f.name]).counts().sum(), repr(f.name))
            )
            self.left_out |= {f.name: "past the limit on features" for f in found[max_features:]}
        self.adopt(found[:max_features])
        bins = self.encode(table).bins
        sizes = [np.bincount(column, minlength=N_BINS) for column in bins.T]
        self.shares = np.reshape(sizes, (-1, N_BINS)) / max(len(table), 1)

    def adopt(self, features: list[Feature]) -> None:
        """Lay out the arrays that the compiled code reads."""
        self.features = sorted(features, key=lambda f: (f.cuts is None, repr(f.name)))
        self.names: tuple[Hashable, ...] = tuple(f.name for f in self.features)
        self.n_ranges = np.array([f.other for f in self.features], np.int64)
        self.n_numbers = self.n_coordinates = int(np.count_nonzero(self.n_ranges))
        self._scales = np.array([(f.mean, f.scale) for f in self.features]).reshape(-1, 2)
        self._cuts = np.full((self.n_numbers, N_BINS), np.inf)
        self._blank, self._format = self._missing(1), f"{self.n_numbers}d"
        self.one_hot = np.full((len(self.features), N_BINS), -1)
        for j, feature in enumerate(self.features):
            if feature.cuts is not None:
                self._cuts[j, : len(feature.cuts)] = feature.cuts
                continue
            width = min(len(feature.levels), MAX_ONE_HOT) + 1
            self.one_hot[j, :MISSING] = self.n_coordinates
            self.one_hot[j, :width] += np.arange(width)
            self.n_coordinates += width

    def learn_levels(self, table: Table) -> None:
        """Give bins to the categories, and words among numbers, that have come since."""
        for feature in self.features:
            column = table.columns.get(feature.name)
            if column is not None and (feature.cuts is None or isinstance(column, Coded)):
                feature.learn_levels(as_coded(column))

    def encode(self, table: Table) -> Encoded:
        rows = self._missing(len(table))
        numbers, bins = rows.numbers, rows.bins
        for j, feature in enumerate(self.features):
            column = table.columns.get(feature.name)
            if column is None:
                continue
            if feature.cuts is None or isinstance(column, Coded):
                coded = as_coded(column)
                read = [feature.read(level) for level in coded.levels]
                bins[:, j] = coded.translate([bin for _, bin in read], MISSING, np.uint8)
                if feature.cuts is None:
                    continue
                column = coded.translate([number for number, _ in read], np.nan, float)
            numbers[:, j] = column
        _bin_and_standardise(numbers, bins, self._cuts, self._scales)
        return rows

    def encode_one(self, row: Row) -> Encoded:
        """One cleaned row, as `encode` would give it."""
        values = [*map(row.get, self.names, itertools.repeat(np.nan))]
        numbers, bins = self._blank.numbers.copy(), self._blank.bins.copy()
        try:
            struct.pack_into(self._format, numbers.data, 0, *values[: self.n_numbers])
            words = self.n_numbers
        except struct.error:
            numbers[:], words = np.nan, 0
        for j in range(words, len(values)):
            if (value := values[j] if type(values[j]) is str else usable(values[j])) is not None:
                number, bins[0, j] = self.features[j].read(value)
                if j < self.n_numbers:
                    numbers[0, j] = number
        _bin_and_standardise(numbers, bins, self._cuts, self._scales)
        return Encoded(numbers, bins)

    def points(self, rows: Encoded) -> Array:
        """Rows as points: the standardised numbers, then the categories one-hot."""
        points = np.zeros((len(rows), self.n_coordinates + 1))  # the last takes what is missing
        points[:, : self.n_numbers] = rows.numbers
        for j in range(self.n_numbers, len(self.features)):
            points[np.arange(len(rows)), self.one_hot[j, rows.bins[:, j]]] = 1
        return np.ascontiguousarray(points[:, : self.n_coordinates or 1])

    def without(self, rows: Encoded, hidden: Array) -> Encoded:
        """The rows as if the features in the mask `hidden` were missing."""
        numbers = rows.numbers * ~hidden[: self.n_numbers]
        return Encoded(numbers, np.where(hidden, np.uint8(MISSING), rows.bins))

    def _missing(self, n: int) -> Encoded:
        bins = np.full((n, len(self.features)), MISSING, np.uint8)
        return Encoded(np.full((n, self.n_numbers), np.nan), bins)


@kernel
def _bin_and_standardise(numbers: Array, bins: Array, cuts: Array, scales: Array) -> None:
    for i in range(len(numbers)):
        for j in range(numbers.shape[1]):
            value = numbers[i, j]
            if value != value:
                numbers[i, j] = 0
                continue
            below, step = 0, N_BINS // 2
            while step:
                below += step * (value >= cuts[j, below + step - 1])
                step //= 2
            bins[i, j] = below
            numbers[i, j] = min(max((value - scales[j, 0]) / scales[j, 1], -CLIP), CLIP)
