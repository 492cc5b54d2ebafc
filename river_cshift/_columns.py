"""Columns and tables of any library, as Python objects."""

from __future__ import annotations

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray


def as_objects(values: Any) -> NDArray[np.object_]:
    """A column or a table as an array of objects, in which integers beside gaps stay integers."""
    if nw.dependencies.is_pandas_like_dataframe(values):  # narwhals refuses a repeated name
        return np.asarray(values.astype(object))
    data = nw.from_native(values, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(data, nw.DataFrame):
        values = data.rows()
        return np.array(values, object) if values else np.empty(data.shape, object)
    if isinstance(data, nw.Series):
        return np.fromiter(data.to_list(), object, len(data))
    return np.asarray(values, dtype=object)
