"""Reading pandas, polars and Arrow columns, through narwhals."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .counts import Array
from .table import Coded, Column, Table
from .values import MAX_MAGNITUDE, Row, clean, out_of_range

_CATEGORIES = nw.Categorical, nw.Enum
_WRITTEN_CLASS = re.compile(r"-?(0|[1-9]\d*)(\.0)?|true|false", re.IGNORECASE)


def as_frame(X: Any) -> Any:
    """A user's frame as a narwhals frame."""
    try:
        return nw.from_native(X, eager_only=True)
    except nw.exceptions.DuplicateError:
        raise ValueError("X has a column name more than once") from None
    except TypeError:
        kind = type(X).__name__
        raise TypeError(f"X must be a pandas, polars or Arrow data frame, got {kind}") from None


def read_table(frame: Any, names: Collection[Hashable]) -> Table:
    """The named columns of a narwhals frame. Raises on an infinite value."""
    columns = {name: _feature(frame.get_column(name)) for name in names}
    for name, column in columns.items():
        if isinstance(column, Coded):
            for level in column.levels:
                clean({name: level})
        elif np.fmax.reduce(np.abs(column), initial=0) >= MAX_MAGNITUDE:
            raise out_of_range(name)
    return Table(columns, len(frame))


def declared_categories(frame: Any) -> list[Hashable]:
    """The columns of a narwhals frame whose type says that they hold categories."""
    return [name for name, kind in frame.schema.items() if kind in _CATEGORIES]


def number_types(frame: Any) -> dict[Hashable, type]:
    """The type that each column has in a row, or nothing unless all are plain numbers."""
    types: dict[Hashable, type] = {}
    for name, kind in frame.schema.items():
        if not (kind.is_float() or kind.is_integer() or kind == nw.Boolean):
            return {}
        types[name] = float if kind.is_float() else int if kind.is_integer() else bool
    return types


def read_rows(frame: Any) -> list[Row]:
    """The rows of a narwhals frame, with the values that a user's own dicts would have."""
    columns = [series.to_list() for series in frame.iter_columns()]
    rows = [dict(zip(frame.columns, row, strict=True)) for row in zip(*columns, strict=True)]
    return rows or [{} for _ in range(len(frame))]


def read_values(values: Any, name: str, n_rows: int | None = None) -> list[Any]:
    """A series, an array, a list or a frame of one column, as a list. None is all missing."""
    if values is None and n_rows is not None:
        return [None] * n_rows
    wrapped = nw.from_native(values, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.DataFrame):
        if len(wrapped.columns) != 1:
            raise ValueError(f"{name} must have one column, but it has {len(wrapped.columns)}")
        wrapped = wrapped.get_column(wrapped.columns[0])
    if isinstance(wrapped, nw.Series):
        values = wrapped.to_list()
    elif isinstance(values, np.ndarray) and values.ndim:
        if values.size != len(values):
            raise ValueError(f"{name} must have one column, but its shape is {values.shape}")
        values = (values.astype("M8[us]") if values.dtype.kind == "M" else values).ravel().tolist()
    elif isinstance(values, str | Mapping) or not hasattr(values, "__iter__"):
        raise TypeError(f"{name} must hold a value for each row, got {type(values).__name__}")
    else:
        values = values.to_pylist() if hasattr(values, "to_pylist") else list(values)
    if n_rows is not None and len(values) != n_rows:
        raise ValueError(f"there are {n_rows:,} rows, but {name} has another length")
    return list(values)


def read_column(values: Any, name: str, n_rows: int) -> Coded:
    """Labels, decisions or groups, in any form that `read_values` takes."""
    array = _plain_array(values, n_rows)
    if array is None:
        return Coded.of(read_values(values, name, n_rows), strict=name)
    levels, first, codes = np.unique(array, return_index=True, return_inverse=True)
    order = np.argsort(first[levels == levels])  # of appearance, as single rows would give
    return Coded(np.append(order.argsort(), -1)[codes], levels[order].tolist())


def read_probabilities(y_pred: Any, n_rows: int, text_classes: bool) -> list[Any] | None:
    """Each row's dict of probabilities, also from a frame with a column a class; else None.

    Polars and Arrow name columns only by text, so "1" is 1 unless there are `text_classes`.
    """
    frame = nw.from_native(y_pred, pass_through=True)
    if isinstance(frame, nw.DataFrame) and len(frame.columns) > 1:
        rows = read_rows(frame)
        if not text_classes and all(_WRITTEN_CLASS.fullmatch(str(c)) for c in frame.columns):
            classes = [json.loads(str(name).lower()) for name in frame.columns]
            rows = [dict(zip(classes, row.values(), strict=True)) for row in rows]
        return read_values(rows, "y_pred", n_rows)
    if _plain_array(y_pred, n_rows) is not None:
        return None
    values = read_values(y_pred, "y_pred", n_rows)
    return values if any(issubclass(kind, Mapping) for kind in set(map(type, values))) else None


def read_numbers(values: Any, name: str, n_rows: int) -> Array:
    """A column of finite numbers, with NaN for what is missing."""
    if values is None:
        return np.full(n_rows, np.nan)
    numbers = _plain_array(values, n_rows)
    if numbers is None:
        coded = Coded.of(read_values(values, name, n_rows), strict=name)
        try:
            numbers = coded.translate(list(map(float, coded.levels)), np.nan, float)
        except (TypeError, ValueError):
            raise ValueError(f"{name} must hold numbers, or None where it is not known") from None
    if np.isinf(numbers).any():
        raise ValueError(f"{name} must hold finite numbers")
    return numbers.astype(float)


def _plain_array(values: Any, n_rows: int) -> Array | None:
    """A column of NumPy's own booleans or numbers as an array, which saves reading each value."""
    kind = getattr(values, "dtype", None)
    plain = isinstance(kind, np.dtype) and kind.kind in "biuf" and np.shape(values) == (n_rows,)
    return np.asarray(values) if plain else None


def _feature(series: Any) -> Column:
    kind = series.dtype
    if kind.is_float():
        return np.array(series.to_numpy(), float)
    if kind.is_numeric() or kind == nw.Boolean:
        return np.array(series.cast(nw.Float64).to_numpy(), float)
    coded = Coded.of(series.to_list())
    return Coded(coded.codes, coded.levels, declared=kind in _CATEGORIES)
