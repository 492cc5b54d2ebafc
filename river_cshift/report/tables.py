"""A report's tables as CSV files."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .model import Estimate, GroupRates, Report
from .text import printable

_TOTALS = (
    "labels_in",
    "selection",
    "accuracy",
    "recall",
    "precision",
    "auc",
    "calibration",
    "expected_accuracy",
    "score_stability",
)
_RATES = ("selection", "accuracy", "true_positive", "false_positive", "precision")
_FORMULA = ("=", "+", "-", "@")
_UNKNOWN = Estimate(None, None, None, 0)


def _with_limits(*names: str) -> list[str]:
    return [f"{name}{suffix}" for name in names for suffix in ("", "_low", "_high")]


def _cells(*estimates: Estimate) -> list[float | None]:
    return [cell for each in estimates for cell in (each.value, each.low, each.high)]


def _periods(report: Report) -> Iterator[list[Any]]:
    yield ["period", "start", "verdict", "rows", "labels", *_with_limits(*_TOTALS), "summary"]
    for p in report.periods:
        figures = _cells(*(getattr(p, name) for name in _TOTALS))
        yield [p.name, p.start, p.verdict, p.rows, p.labels, *figures, p.summary]


def _groups(report: Report) -> Iterator[list[Any]]:
    yield ["period", "group", "rows", *_with_limits(*_RATES, "impact_ratio")]
    parts: dict[str, Any] = {"since the reference": report, **{p.name: p for p in report.periods}}
    for name, part in parts.items():
        for groups in (*part.attributes.values(), part.groups):
            yield from ([name, *_group(group)] for group in groups)


def _group(group: GroupRates) -> list[Any]:
    rates = (group.rates[name].after if name in group.rates else _UNKNOWN for name in _RATES)
    limits = group.impact_interval or (None, None)
    return [group.name, group.rows, *_cells(*rates), group.impact_ratio, *limits]


def _inputs(report: Report) -> Iterator[list[Any]]:
    yield ["period", "input", *_with_limits("stability")]
    for period in report.periods:
        yield from ([period.name, k, *_cells(v)] for k, v in period.input_stability.items())


def _alarms(report: Report) -> Iterator[list[Any]]:
    yield ["row", "since", "cleared_at", "harm", "rule", "group", "rows", "finding"]
    for alarm in report.alarms:
        when = alarm.row, alarm.since, alarm.cleared_at
        yield from ([*when, r.harm, r.rule, r.group, r.rows, r.finding] for r in alarm.harmful)


TABLES = {f"report-{rows.__name__[1:]}.csv": rows for rows in (_periods, _groups, _inputs, _alarms)}


def write_tables(report: Report, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in TABLES.items():
        # Without its mark, a spreadsheet does not take the file for UTF-8.
        with open(folder / name, "w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            writer.writerows(map(_as_text, row) for row in rows(report))


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA) else text
