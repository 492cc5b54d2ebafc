"""The time column, and whether a file without one is in order."""

from __future__ import annotations

import datetime as dt
import functools
import warnings
from collections.abc import Collection
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from . import features
from .cells import Column, number_sql, numeric
from .exits import InputError
from .options import quoted
from .source import Source, iso_time, text_sql, value_sql

# Logs are written a little out of turn, and a few dates are mistyped.
_LEEWAY, _STRAYS = 0.05, 0.02  # as shares of the rows
_BASIC_DATE = len("20240131")
_SECONDS = (3e8, 1e10)  # from 1979 to 2286
_OFFSET = r"[T ]\d[\d:.,]* ?([+-])(\d\d):?(\d\d)?$"


def sort_by(source: Source, name: str) -> bool:
    """Set the source's order, and return whether it is by date rather than by a plain number."""
    text = f"trim({text_sql(name)})"
    if pattern := source.options.time_format:
        source.order = f"epoch(try_strptime({text}, {value_sql(pattern)}))"
        return True
    texts, numbers = features.sample(source, [name])
    digits = texts[name][numbers[name].notna()]
    if not all(len(cell) == _BASIC_DATE and iso_time(cell) for cell in digits):
        source.order = number_sql(source, name)
        return False
    # DuckDB is quick but knows only the common forms, and would take 31/01/24 for the year 31.
    seconds = f"coalesce(epoch(try_cast({text} as timestamptz)), iso_seconds({text}))"
    source.order = rf"case when regexp_matches({text}, '^\d{{4}}') then {seconds} end"
    return True


def check_seconds(source: Source) -> None:
    """Refuse periods over numbers, unless they can be seconds since 1970."""
    low, high = source.rows(source.select([f"min({source.order})", f"max({source.order})"]))[0]
    if not _SECONDS[0] <= low <= high < _SECONDS[1]:
        raise InputError(
            f"--period needs dates or seconds since 1970, but {source.options.time!r} holds other "
            "numbers. If they are dates, give their form, as in --time-format %Y%m."
        )


def read_offsets(source: Source, name: str) -> Column:
    """Each time's offset from UTC in seconds, or NaN if it has none."""
    if zone := source.table.zones.get(name):
        return Column(str(source.order), raw=True, convert=functools.partial(_offsets, zone))
    pattern, text = source.options.time_format, f"upper(trim({text_sql(name)}))"
    if pattern and not pattern.endswith("%z"):
        return numeric("null::double")
    sign, hours, minutes = (f"regexp_extract({text}, '{_OFFSET}', {k})" for k in (1, 2, 3))
    seconds = f"3600 * try_cast({hours} as int) + 60 * coalesce(try_cast({minutes} as int), 0)"
    signed = f"({seconds}) * (case {sign} when '-' then -1 else 1 end)"
    return numeric(f"case when ends_with({text}, 'Z') then 0 else {signed} end")


def _offsets(zone: str, seconds: pd.Series) -> Any:
    whole = seconds.to_numpy(float).astype("int64")
    clock = pc.local_timestamp(pa.array(whole, pa.timestamp("s", zone)))
    return (clock.cast(pa.int64()).to_numpy() - whole).astype(float)


def dates(source: Source, name: str, rows: list[int]) -> dict[int, dt.date]:
    """The dates of some rows, counted from 1, in the file's own time zone."""
    text = f"trim({text_sql(name)})"
    ordered = source.ordered([str(source.order), text, f"try_cast({text} as date)"])
    wanted = ", ".join(f"{row:d}" for row in rows)
    query = f"from (select row_number() over () as n, * from ({ordered})) where n in ({wanted})"
    return {row: _date(source, name, *rest) for row, *rest in sorted(source.rows(query))}


def _date(source: Source, name: str, seconds: float, text: str, written: dt.date) -> dt.date:
    utc = dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=seconds)
    if zone := source.table.zones.get(name):
        return pa.scalar(utc, pa.timestamp("us", zone)).as_py().date()
    if pattern := source.options.time_format:
        # Without its offset, the time is the one on the clock where it was written.
        clock = f"regexp_replace({value_sql(text)}, '(Z|[+-]\\d\\d(:?\\d\\d)?)$', '')"
        query = f"select try_strptime({clock}, {value_sql(pattern.removesuffix('%z'))})::date"
        return (pattern.endswith("%z") and source.rows(query)[0][0]) or utc.date()
    return (iso_time(text) or utc).date() if written is None else written


def check_order(source: Source, taken: Collection[str], by: str | None) -> None:
    """Refuse a file whose dates say that its first rows are not its oldest."""
    names = features.date_columns(source, taken)
    texts, numbers = features.sample(source, [*names, by] if names and by else names, spread=True)
    forward, unordered = [], []
    for name in names:
        tenants = texts[by].fillna("") if by else pd.Series("", texts[name].index)
        readings = [t for t in _readings(texts[name], numbers[name]) if t.nunique() > 1]
        if any(_in_order(times, tenants) for times in readings):
            forward.append(name)
        elif any(_in_order(times[::-1], tenants) for times in readings):
            raise InputError(
                f"the dates in {name!r} run backwards, so the newest rows would be the reference. "
                f"Pass --time {name!r} to sort by them, or --ignore {name!r} to keep the file's "
                "order."
            )
        elif readings:
            unordered.append(name)
    if unordered and not forward:
        ignores = " ".join(f"--ignore {name!r}" for name in unordered)
        raise InputError(
            f"the dates in {quoted(unordered)} are not in order, so the first rows may not be the "
            f"oldest. Name the time of the decision, as in --time {unordered[0]!r}, or pass "
            f"{ignores} to keep the file's order."
        )


def _readings(text: pd.Series, numbers: pd.Series) -> list[pd.Series]:
    """The times that a column may hold: 01/02/2024 can be read in two ways."""
    if 2 * numbers.count() >= text.count():
        return [numbers.dropna()]
    iso = text.map(iso_time, na_action="ignore").dropna()
    if 2 * len(iso) >= text.count():
        return [iso.map(dt.datetime.timestamp)]
    with warnings.catch_warnings(action="ignore"):  # they would quote cells
        return [
            pd.to_datetime(text, format="mixed", dayfirst=first, errors="coerce", utc=True).dropna()
            for first in (False, True)
        ]


def _in_order(times: pd.Series, tenants: pd.Series) -> bool:
    """Whether sorting each tenant's rows would leave nearly all of them about where they are."""
    grouped = times.groupby(tenants.loc[times.index].to_numpy())
    moves = (grouped.rank(method="first") - 1 - grouped.cumcount()).abs()
    return bool((moves > 1 + _LEEWAY * grouped.transform("size")).mean() <= _STRAYS)
