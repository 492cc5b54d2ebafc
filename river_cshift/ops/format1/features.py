"""Old encodings of features, and the way back from encoded rows to values."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from ...data.counts import MIN_ROWS, Array
from ...data.encoder import Encoded, FeatureEncoder
from ...data.feature import MISSING, N_BINS, Feature
from ...data.table import Coded, Column, Table

_OLD_MISSING = 31
_ROUNDING = 1e-9  # so that a value on a cut comes back on its upper side


def encoder_of(space: Any) -> FeatureEncoder:
    """An encoder with the bins and the points of an old `Space`."""
    encoder = FeatureEncoder(Table({}, 0))
    encoder.adopt(
        [
            Feature(f.name, np.array(f.cuts, float), f.mean, f.scale)
            if f.codes is None
            else Feature(f.name, levels=dict(f.codes))
            for f in space.features
        ]
    )
    encoder.shares = np.zeros((len(encoder.features), N_BINS))
    return encoder


def old_order(encoder: FeatureEncoder) -> list[int]:
    """For each column of an old array, its feature's number."""
    return sorted(range(len(encoder.names)), key=lambda j: repr(encoder.names[j]))


def old_bins(feature: Feature) -> Array:
    """For each of a feature's bins, the old one. A word among numbers counted as missing."""
    bins = np.arange(N_BINS)
    if feature.cuts is not None:
        return np.where(bins < feature.other, bins, _OLD_MISSING)
    return np.where(bins == MISSING, _OLD_MISSING, bins * (bins <= len(feature.levels)))


def table_of_values(encoder: FeatureEncoder, values: Array) -> Table:
    """Rows that were kept as numbers and codes of categories."""
    columns: dict[Hashable, Column] = {}
    for j, column in zip(old_order(encoder), values.T, strict=True):
        feature = encoder.features[j]
        codes = np.where(np.isnan(column), MISSING, column)
        columns[feature.name] = _levels(feature, codes) if feature.cuts is None else column.copy()
    return Table(columns, len(values))


def table_of_columns(old: Any) -> Table:
    """An old `Table`, whose columns were arrays of floats or of objects."""
    columns = {
        name: Coded.of(column.tolist()) if column.dtype == object else column.copy()
        for name, column in old.columns.items()
    }
    return Table(columns, old.n_rows)


def table_of_points(encoder: FeatureEncoder, points: Array) -> Table:
    bins = np.zeros((len(points), len(encoder.features)), np.uint8)
    for j in range(encoder.n_numbers, len(encoder.features)):
        hot = points[:, encoder.one_hot[j, : len(encoder.features[j].levels) + 1]]
        bins[:, j] = np.where(hot.any(axis=1), hot.argmax(axis=1), MISSING)
    return decode(encoder, Encoded(points[:, : encoder.n_numbers], bins))


def decode(encoder: FeatureEncoder, rows: Encoded) -> Table:
    """The values of encoded rows, but for rare categories and for numbers that were clipped."""
    columns: dict[Hashable, Column] = {}
    for j, feature in enumerate(encoder.features):
        if feature.cuts is None:
            columns[feature.name] = _levels(feature, rows.bins[:, j])
        else:
            numbers = (rows.numbers[:, j] + _ROUNDING) * feature.scale + feature.mean
            columns[feature.name] = np.where(rows.bins[:, j] < feature.other, numbers, np.nan)
    return Table(columns, len(rows))


def _levels(feature: Feature, bins: Array) -> Coded:
    """A rare category's name is lost. Its stand-ins are each too rare to get a bin."""
    codes = np.where(bins == MISSING, -1, bins.astype(np.int32) - 1)
    rare = np.flatnonzero(bins == feature.other)
    codes[rare] = len(feature.levels) + np.arange(len(rare)) // (MIN_ROWS - 1)
    stand_ins = [("rare", k) for k in range(codes.max(initial=0) + 1 - len(feature.levels))]
    return Coded(codes, [*feature.levels, *stand_ins], declared=True)
