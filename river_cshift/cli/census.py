"""One pass over the whole file, to learn its length and each column's values."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .cells import FORMATTED_NUMBER, number_sql, present_sql, tidy
from .exits import InputError
from .options import quoted
from .source import Source, text_sql, value_sql

MAX_LEVELS = 200
_MAX_SHOWN, _ROWS_PER_SHOWN = 12, 5


class Census:
    """Counts over all rows, so that a late surprise is reported before any work is done.

    Attributes
    ----------
    rows, untimed
        How many rows there are, and how many have no readable time.
    levels
        The sorted values of each column in `categories`, or None if there are too many.
    spans, unreadable
        For each column in `numbers`: its least and greatest value, and how many cells hold text.
    """

    def __init__(self, source: Source, categories: Iterable[str], numbers: Iterable[str]) -> None:
        # The sketch is exact while a column has no more values than are asked for.
        wanted = {
            ("levels", name): f"approx_top_k({text_sql(name)}, {MAX_LEVELS + 1})"
            for name in categories
        }
        for name in numbers:
            number = number_sql(source, name)
            text = f"case when {number} is null then {present_sql(source, name)} end"
            formatted = f"regexp_matches({text}, {value_sql(FORMATTED_NUMBER)})"
            wanted["spans", name] = f"[min({number}), max(nullif({number}, 'nan'::double))]"
            wanted["unreadable", name] = f"count({text})"
            wanted["formatted", name] = f"count_if({formatted})"
        query = source.select(["count(*)", f"count({source.order or 1})", *wanted.values()])
        self.rows, timed, *results = source.rows(query)[0]
        self.untimed: int = self.rows - timed
        found: dict[str, dict[str, Any]] = {kind: {} for kind in ("levels", "spans", "unreadable")}
        for (kind, name), result in zip(wanted, results, strict=True):
            found.setdefault(kind, {})[name] = result
        self.spans, self.unreadable = found["spans"], found["unreadable"]
        self.levels: dict[str, list[str] | None] = {
            name: sorted(levels or []) if len(levels or []) <= MAX_LEVELS else None
            for name, levels in found["levels"].items()
        }
        for name, count in found.get("formatted", {}).items():
            if count and not source.options.decimal_mark:
                raise InputError(
                    f"{name!r} has {count:,} numbers written with a comma, a space or a symbol. "
                    "Say how to read them with --decimal-mark point or --decimal-mark comma, or "
                    "leave the column out with --ignore."
                )

    def can_show(self, name: str) -> bool:
        """Whether a column's values are categories, which point to no individual."""
        levels = self.levels[name]
        return levels is not None and len(levels) <= min(_MAX_SHOWN, self.rows // _ROWS_PER_SHOWN)

    def describe(self, name: str) -> str:
        levels = self.levels[name]
        if levels is None:
            return f"over {MAX_LEVELS} different values"
        if levels and self.can_show(name):
            return f"the values {quoted(sorted(set(map(tidy, levels)), key=lambda v: (len(v), v)))}"
        return f"{len(levels)} different values"
