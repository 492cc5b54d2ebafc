"""Numbers and dates as a page writes them."""

from __future__ import annotations

import datetime as dt

from .model import Alarm, Report

TOO_FEW = "too few rows"


def percent(value: float | None, digits: int = 0) -> str:
    if value is None:
        return TOO_FEW
    # Rounding must not turn "a few" into "none", or "nearly all" into "all".
    text = f"{value:.{digits}%}"
    if 1e-9 < value < 1 - 1e-9 and float(text[:-1]) in (0, 100):
        return f"<{10**-digits:g}%" if value < 0.5 else f">{100 - 10**-digits:g}%"
    return text


def points(gap: float | None) -> str:
    return TOO_FEW if gap is None else f"{100 * gap:.1f} points"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".") + "."


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def day(iso: str) -> str:
    """The date of an ISO 8601 time, in words.

    >>> day("2026-07-03T09:30:00")
    '3 July 2026'
    """
    date = dt.date.fromisoformat(iso[:10])
    return f"{date.day} {date:%B %Y}"


def moment(report: Report, row: int) -> str:
    """A row's date if it has one, and otherwise its number."""
    return day(report.dates[row]) if row in report.dates else f"row {row:,}"


def when(report: Report, row: int) -> str:
    return f"{'on' if row in report.dates else 'at'} {moment(report, row)}"


def onset(report: Report, alarm: Alarm) -> str:
    return day(alarm.since) if isinstance(alarm.since, str) else moment(report, alarm.start)
