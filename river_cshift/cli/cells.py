"""How a column's cells become numbers, categories and times."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.identifiers import is_personal
from ..data.values import MAX_MAGNITUDE
from .options import DecimalMark, Options
from .source import Source, name_sql, text_sql, value_sql

FORMATTED_NUMBER = "^[-+−]?[$€£¥]? ?[-−]?[0-9.,][0-9.,'’ \u00a0\u202f]*[%$€£¥]?$"
_MISSING = ("", "?", "-", ".", "n/a", "#n/a", "nan", "<na>", "null", "(null)", "\\n")
_MISSING_UNLESS_CATEGORY = ("na", "none")  # North America, or no insurance
WITHHELD = "(withheld)"


@dataclass(frozen=True)
class Column:
    """An SQL expression and, if it gives positions in a list, the values that they stand for.

    Attributes
    ----------
    raw
        Whether its cells are used as they come, and not as categories.
    convert
        What then makes them fit for use.
    favourable
        For a label or a prediction: what is favourable, in the file's own words.
    """

    sql: str
    values: list[Any] | None = None
    raw: bool = False
    convert: Callable[[pd.Series], Any] | None = None
    favourable: str = ""

    def known_sql(self) -> str:
        """Whether a position stands for a value."""
        known = [k for k, value in enumerate(self.values or (), 1) if value is not None]
        return f"{self.sql} in ({', '.join(map(str, known))})" if known else "false"

    def decode(self, cells: pd.Series) -> Any:
        """The cells as categories, among which an address or the like is never one."""
        if self.raw:
            return cells if self.convert is None else self.convert(cells)
        positions, values = cells.to_numpy(), self.values
        if values is None:
            codes, levels = pd.factorize(cells)
            positions, values = codes + 1, list(levels)
        meanings = pd.Categorical([None, *(WITHHELD if is_personal(v) else v for v in values)])
        return meanings.take(positions)


def coded(name: str, levels: list[str], meaning: Callable[[str], Any]) -> Column:
    """A column with few values, read as positions: far quicker than a string for each cell."""
    sql = f"coalesce(list_position({value_sql(levels)}, {text_sql(name)}), 0)"
    return Column(sql, [meaning(level) for level in levels])


def missing_words(options: Options, category: bool = False) -> list[str]:
    """The ways of writing that there is no value, in lower case."""
    extra = [word.strip().lower() for word in options.missing or ()]
    return [*_MISSING, *extra, *(() if category else _MISSING_UNLESS_CATEGORY)]


def is_missing_number(level: str, options: Options) -> bool:
    """Whether a level equals a `--missing` number, however either is written."""
    return _number(level, options) in _missing_numbers(options)


def _missing_numbers(options: Options) -> list[float]:
    numbers = (_number(word, options) for word in options.missing or ())
    return [number for number in numbers if not math.isnan(number)]


def _number(text: str, options: Options) -> float:
    if options.decimal_mark is DecimalMark.comma:
        text = re.sub(r"\.([0-9]{3})", r"\1", text).replace(",", ".")
    try:
        return float(text)
    except ValueError:
        return math.nan


def present_sql(source: Source, name: str, category: bool = False) -> str:
    """The cell's text without surrounding spaces, or null if it stands for no value."""
    text, words = f"trim({text_sql(name)})", value_sql(missing_words(source.options, category))
    missing = f"list_contains({words}, lower({text}))"
    if numbers := ", ".join(map(value_sql, _missing_numbers(source.options))):
        missing += f" or coalesce({_double_sql(source, name)} in ({numbers}), false)"
    return f"case when not ({missing}) then {text} end"


def number_sql(source: Source, name: str) -> str:
    """The cell as a number, or null. It may be infinite or NaN."""
    number = _double_sql(source, name)
    if source.options.missing:
        return f"case when {present_sql(source, name)} is not null then {number} end"
    return number


def _double_sql(source: Source, name: str) -> str:
    cell, options = name_sql(name), source.options
    if options.decimal_mark and source.types[name] == "VARCHAR":
        grouping = r"\." if options.decimal_mark is DecimalMark.comma else ","
        noise = value_sql(grouping + "([0-9]{3})|['’ \u00a0\u202f%$€£¥]")
        cell = f"replace(regexp_replace({cell}, {noise}, '\\1', 'g'), '−', '-')"
        if options.decimal_mark is DecimalMark.comma:
            cell = f"replace({cell}, ',', '.')"
    return f"try_cast({cell} as double)"


def numeric(sql: str) -> Column:
    return Column(sql, raw=True, convert=_finite)


def _finite(numbers: pd.Series) -> Any:
    values = numbers.to_numpy(float, na_value=np.nan)
    return np.where(np.abs(values) < MAX_MAGNITUDE, values, np.nan)


def tidy(level: str) -> str:
    """A level without surrounding spaces, and 1.0 as 1."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", level).strip())


def fold(level: str) -> str:
    """What all spellings of a level share, whatever their letter case or final full stop."""
    return tidy(level).lower().removesuffix(".")


def spellings(levels: list[str], options: Options) -> dict[str, str | None]:
    """One spelling for each level, or None if it stands for no value."""
    chosen: dict[str, str | None] = dict.fromkeys(map(fold, missing_words(options, category=True)))
    chosen |= {fold(level): None for level in levels if is_missing_number(level, options)}
    return {level: chosen.setdefault(fold(level), tidy(level)) for level in levels}
