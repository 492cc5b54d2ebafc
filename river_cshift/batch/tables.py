"""Frames and labels of any library, in the plain types that scikit-learn takes."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from .._columns import as_objects
from ..data.counts import Array


def as_pandas(X: Any) -> Any:
    """A pandas, polars or Arrow frame as a pandas frame of plain types. Anything else as it is."""
    if not isinstance(X, pd.DataFrame):
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            return X.to_pandas() if hasattr(X, "to_pandas") else X
        X = pd.DataFrame({column.name: _to_pandas(column) for column in frame.iter_columns()})
    X = X.copy(deep=False)
    for i, dtype in enumerate(X.dtypes):
        if dtype.kind == "O" or not isinstance(dtype, np.dtype):
            X.isetitem(i, _plain(X.iloc[:, i]))
    return X


def as_labels(y: Any, warn: bool = False) -> Array:
    """Labels as an array. `warn` is for a matrix of one column, as scikit-learn expects."""
    if not isinstance(y, pd.Series):
        y = as_pandas(y)
    if isinstance(y, pd.Series | pd.DataFrame):
        y = pd.Series(column_or_1d(as_objects(y))).infer_objects().to_numpy()
    y = column_or_1d(y, warn=warn)
    if y.dtype == object and any(isinstance(label, Decimal) for label in y):
        return np.asarray(pd.to_numeric(without_decimals(y), downcast="integer"))
    return np.array(y)


def without_decimals(values: Array) -> Array:
    """An array in which each `Decimal` has become a float."""
    if values.dtype != object:
        return values
    convert = np.frompyfunc(lambda v: float(v) if isinstance(v, Decimal) else v, 1, 1)
    return np.asarray(convert(values))


def _to_pandas(column: Any) -> pd.Series:
    """A narwhals column in pandas. polars' own conversion would need pyarrow."""
    if column.dtype == nw.Enum:
        return pd.Series(pd.Categorical(column.to_list(), column.cat.get_categories().to_list()))
    if column.dtype == nw.Categorical:
        return pd.Series(column.to_list(), dtype="category")
    if column.dtype.is_integer() or column.dtype.is_float():
        return pd.Series(column.to_numpy())
    return pd.Series(column.to_list(), dtype="boolean" if column.dtype == nw.Boolean else None)


def _plain(column: pd.Series) -> pd.Series:
    """Decimals and nullable types as NumPy's, with NaN for a gap."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return column
    if pd.api.types.is_string_dtype(dtype) and getattr(dtype, "na_value", None) is pd.NA:
        values = column.to_numpy(object, na_value=np.nan)
        return pd.Series(values, column.index).infer_objects()
    if dtype.kind in "biuf" and not column.hasnans:
        return column.astype(getattr(dtype, "numpy_dtype", dtype))
    if dtype.kind in "biuf" or pd.api.types.infer_dtype(column) == "decimal":
        return pd.Series(column.to_numpy(object, na_value=np.nan), column.index, float)
    return column
