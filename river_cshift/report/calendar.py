"""Days, weeks, months and quarters, on the clock of the place where a decision was made."""

from __future__ import annotations

import datetime as dt
from typing import Any

import numpy as np

from ..data.counts import Array
from ..data.frames import read_column
from ..data.times import read_time

PERIODS = ("day", "week", "month", "quarter")
_DAY = 86_400
_EPOCH = dt.date(1970, 1, 1)
_MONDAY = 3  # days from the Monday before the epoch


def read_offsets(times: Any, n_rows: int) -> Array:
    """Each time's offset from UTC in seconds, or 0. Summer time makes it vary within one zone."""
    coded = read_column(times, "time", n_rows)
    return np.nan_to_num(coded.translate([read_time(time)[1] for time in coded.levels], 0, float))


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
