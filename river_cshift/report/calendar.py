"""Days, weeks, months and quarters, on the clock of the place where a decision was made."""

from __future__ import annotations

import datetime as dt
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.counts import Array
from ..data.frames import read_column
from ..data.times import read_time, read_times

PERIODS = ("day", "week", "month", "quarter")
_DAY = 86_400
_EPOCH = dt.date(1970, 1, 1)
_MONDAY = 3  # days from the Monday before the epoch


@dataclass(frozen=True)
class Times:
    """A column of times that has been read: seconds since 1970, and offsets from UTC or NaN."""

    seconds: Array
    offsets: Array

    @classmethod
    def read(cls, times: Any, n_rows: int, each_offset: bool) -> Times:
        """Summer time makes the offset vary. Unless each is wanted, the last stands for all."""
        if isinstance(times, Times):
            return times
        seconds, zone = read_times(times, n_rows)
        if not each_offset or math.isnan(zone):
            return cls(seconds, np.full(n_rows, zone))
        coded = read_column(times, "time", n_rows)
        return cls(seconds, coded.translate([read_time(t)[1] for t in coded.levels], np.nan, float))


def first_days(clock: Array, period: str) -> Array:
    """The first day of each time's period. Times are seconds, and days count, from 1970."""
    days = (clock // _DAY).astype(np.int64)
    if period in ("day", "week"):
        return days if period == "day" else days - (days + _MONDAY) % 7
    months = days.astype("M8[D]").astype("M8[M]").astype(np.int64)
    months -= months % 3 * (period == "quarter")
    return months.astype("M8[M]").astype("M8[D]").astype(np.int64)


def describe(first_day: int, period: str) -> tuple[str, str]:
    """A period's name and its first day.

    >>> [describe(20_635, period)[0] for period in PERIODS]
    ['2026-07-01', '2026-W27', '2026-07', '2026-Q3']
    """
    day = _EPOCH + dt.timedelta(days=first_day)
    year, week, _ = day.isocalendar()
    names = (day.isoformat(), f"{year}-W{week:02}", day.isoformat()[:7])
    return (*names, f"{day.year}-Q{(day.month + 2) // 3}")[PERIODS.index(period)], day.isoformat()
