"""Times as seconds since 1970, and back in the user's own zone."""

from __future__ import annotations

import datetime as dt
import math
import numbers
from typing import Any

import numpy as np

from .counts import Array
from .frames import read_column
from .values import is_missing

_LATEST = 253_402_214_400  # the end of the year 9999


def read_time(value: Any) -> tuple[float, float]:
    """A time's seconds since 1970 and its zone's offset in seconds; NaN for what it lacks.

    >>> read_time("1970-01-02T01:00+01:00")
    (86400.0, 3600.0)
    """
    if is_missing(value):
        return math.nan, math.nan
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    elif isinstance(value, numbers.Real) and 0 <= float(value) < _LATEST:
        return float(value), math.nan
    try:
        if not isinstance(value, dt.datetime):
            value = dt.datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError(
            "time must be a date, a datetime, ISO 8601 text or seconds since 1970"
        ) from None
    offset = value.utcoffset()
    if offset is None:
        return value.replace(tzinfo=dt.UTC).timestamp(), math.nan
    return value.timestamp(), offset.total_seconds()


def read_times(values: Any, n_rows: int) -> tuple[Array, float]:
    """A column of times as seconds, and the offset of the last that is known."""
    if values is None:
        return np.full(n_rows, np.nan), math.nan
    coded = read_column(values, "time", n_rows)
    times = list(map(read_time, coded.levels))
    seconds = coded.translate([moment for moment, _ in times], np.nan, float)
    return seconds, times[-1][1] if times else math.nan


def show_time(seconds: float, offset: float) -> str:
    """The ISO 8601 text of what `read_time` gave."""
    if math.isnan(offset):
        return dt.datetime.fromtimestamp(seconds, dt.UTC).replace(tzinfo=None).isoformat()
    return dt.datetime.fromtimestamp(seconds, dt.timezone(dt.timedelta(seconds=offset))).isoformat()
