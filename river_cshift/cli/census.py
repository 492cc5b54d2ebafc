"""One pass over the whole file, to learn its length and each column's values."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import Any

from ..data.identifiers import is_identifier, is_personal
from .cells import FORMATTED_NUMBER, number_sql, present_sql, tidy
from .exits import InputError
from .options import quoted
from .source import Source, in_parts, text_sql

MAX_LEVELS = 200
_MAX_SHOWN, _ROWS_PER_SHOWN = 12, 5
_SPREADSHEET_ERROR = r"#[A-Z/0]+[!?]"


class Census:
    """Counts over all rows, so that a late surprise is reported before any work is done.

    Attributes
    ----------
    rows, untimed
        How many rows there are, and how many have no readable time.
    levels
        The sorted values of each column in `categories`, or None if there are too many.
    spans
        The least and greatest value of each column in `numbers`, which must hold nothing else.
    """

    def __init__(
        self,
        source: Source,
        categories: Iterable[str],
        numbers: Iterable[str],
        features: Collection[str],
    ) -> None:
        # The sketch is exact while a column has no more values than are asked for.
        wanted = {
            ("levels", name): f"approx_top_k({text_sql(name)}, {MAX_LEVELS + 1})"
            for name in categories
        }
        for name in numbers:
            number, text = number_sql(source, name), _word_sql(source, name)
            wanted["spans", name] = f"[min({number}), max(nullif({number}, 'nan'::double))]"
            wanted["words", name] = f"count({text})"
        results: list[Any] = []
        for part in in_parts(list(wanted.values())):
            results += source.rows(source.select(part))[0]
        self.rows, timed = source.rows(source.select(["count(*)", f"count({source.order or 1})"]))[
            0
        ]
        self.untimed: int = self.rows - timed
        found: dict[str, dict[str, Any]] = {kind: {} for kind in ("levels", "spans", "words")}
        for (kind, name), result in zip(wanted, results, strict=True):
            found[kind][name] = result
        self.spans = found["spans"]
        self.levels: dict[str, list[str] | None] = {
            name: sorted(levels or []) if len(levels or []) <= MAX_LEVELS else None
            for name, levels in found["levels"].items()
        }
        for name, count in found["words"].items():
            if count:
                raise InputError(_explain_words(source, name, count, name in features))

    def can_show(self, name: str) -> bool:
        """Whether a column's values are categories, which point to no individual."""
        levels = self.levels[name]
        if levels is None or len(levels) > min(_MAX_SHOWN, self.rows // _ROWS_PER_SHOWN):
            return False
        return not any(map(is_personal, levels)) and not is_identifier(
            levels, [_ROWS_PER_SHOWN] * len(levels)
        )

    def describe(self, name: str) -> str:
        levels = self.levels[name]
        if levels is None:
            return f"over {MAX_LEVELS} different values"
        if levels and self.can_show(name):
            return f"the values {quoted(sorted(set(map(tidy, levels)), key=lambda v: (len(v), v)))}"
        return f"{len(levels)} different values"


def _word_sql(source: Source, name: str) -> str:
    """The cell if it is neither a number nor missing."""
    return f"case when {number_sql(source, name)} is null then {present_sql(source, name)} end"


def _explain_words(source: Source, name: str, count: int, feature: bool) -> str:
    words = source.select([f"{_word_sql(source, name)} as word", "row_number() over () as place"])
    word, rows, first = source.rows(
        f"select word, count(*), min(place) from ({words}) where word is not null "
        "group by 1 order by 2 desc, 3 limit 1"
    )[0]
    found = f"{name!r} holds numbers, but text in {count:,} of its cells, as in data row {first:,}"
    # Any other text could be a person's.
    if (rows >= _ROWS_PER_SHOWN and word.isalpha()) or re.fullmatch(_SPREADSHEET_ERROR, word):
        found += f" ({quoted([word])})"
    fix = "If it means 'not known', name it with --missing"
    if re.match(FORMATTED_NUMBER, word) and not source.options.decimal_mark:
        fix = (
            "If they are written with a comma, a space or a symbol, say how to read them with "
            "--decimal-mark point or --decimal-mark comma"
        )
    if feature:
        fix += f"; or pass --category {name!r} to read the column as codes, or --ignore {name!r}"
    return f"{found}. {fix}."
