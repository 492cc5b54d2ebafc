"""Which columns can describe a region, judged from the first rows."""

from __future__ import annotations

import fnmatch
import re
import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd

from ..data.space import Space
from ..data.table import Table
from .cells import FORMATTED_NUMBER, number_sql, present_sql
from .census import Census
from .source import Source

NUMBER, CATEGORY, CONSTANT = "number", "category", "constant"
_FIXED_NUMBER, _FIXED_CATEGORY = "one number so far", "one category so far"
NUMBERS, CATEGORIES = (NUMBER, _FIXED_NUMBER), (CATEGORY, _FIXED_CATEGORY)
_ID, _DATE, _TEXT, _EMPTY = "identifiers", "dates and times", "free text", "too empty at the start"
_COPY, _RISING = "copies of another column", "numbers that only rise"
_LEAK = "giving the label away (--feature overrides this)"
_SAMPLE_ROWS = 5_000
_BACKWARDS = 0.8  # of the steps between dates: a few may be out of place, or misread

_DATE_CELL = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?\b|\d{4}-\d\d$|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?\b|\d\d?:\d\d\b"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d|[A-Za-z]{3,9}\.? \d\d?, \d{4}"
)
_ID_NAME = re.compile(r"(?i:(\b|_)(id|uuid|key|index|no|number|ref|phone|ssn))$|[a-z]I[dD]$|^id_")
_DATE_NAME = re.compile(r"(\b|_)(date|datetime|timestamp|ts|at|dob)$", re.I)


def candidates(source: Source, taken: Collection[str]) -> list[str]:
    """The columns that the user's flags leave as features."""
    names = [source.column(name, "--feature") for name in source.options.feature or source.types]
    ignored = {*taken, *_ignored(source)}
    return [name for name in dict.fromkeys(names) if name not in ignored]


def _ignored(source: Source) -> set[str]:
    ignored: set[str] = set()
    for pattern in source.options.ignore or ():
        matches = [name for name in source.types if fnmatch.fnmatchcase(name, pattern)]
        exact = pattern in source.types or not matches
        ignored.update([source.column(pattern, "--ignore")] if exact else matches)
    return ignored


def backward_date(source: Source, taken: Collection[str]) -> str | None:
    """A date column that runs from newest to oldest, and that no flag accounts for."""
    skipped = {*taken, *_ignored(source)}
    texts, numbers = sample(source, [name for name in source.types if name not in skipped])
    for name, text in texts.items():
        if _kind(name, text, numbers[name], chosen=False) != _DATE:
            continue
        times = numbers[name].dropna()
        if len(times) < text.count() / 2:
            with warnings.catch_warnings(action="ignore"):  # they would quote cells
                times = pd.to_datetime(text, format="mixed", errors="coerce", utc=True).dropna()
        falls, rises = (times < times.shift()).sum(), (times > times.shift()).sum()
        if falls and falls >= _BACKWARDS * (falls + rises):
            return name
    return None


def classify(source: Source, names: list[str], label: str | None) -> dict[str, str]:
    """Each column's kind: one of `NUMBERS` or `CATEGORIES`, or why it is of no use."""
    # DuckDB gives a repeated header a suffix.
    originals = {name: re.sub(r"_\d+$", "", name) for name in names}
    wanted = dict.fromkeys([*names, *originals.values(), label])
    texts, numbers = sample(source, [name for name in source.types if name in wanted])
    kinds, chosen = {}, bool(source.options.feature)
    for name, original in originals.items():
        kinds[name] = _kind(name, texts[name], numbers[name], chosen)
        if chosen or kinds[name] not in (NUMBER, CATEGORY):
            continue
        if original != name and texts[name].equals(texts.get(original)):
            kinds[name] = _COPY
        elif label and _gives_away(texts[name], texts[label]):
            kinds[name] = _LEAK
    return kinds


def settle(name: str, kind: str, census: Census) -> str:
    """The kind of a column once all rows are counted: one that starts constant may vary later."""
    if kind == _FIXED_NUMBER:
        return NUMBER if len(set(census.spans[name])) > 1 else CONSTANT
    if kind == _FIXED_CATEGORY:
        levels = census.levels[name]
        return CATEGORY if levels is None or len(levels) > 1 else CONSTANT
    return kind


def sample(source: Source, names: list[str]) -> tuple[dict[str, pd.Series], dict[str, pd.Series]]:
    """The first rows of some columns, as text and as numbers."""
    if not names:
        return {}, {}
    expressions = [present_sql(source, name, category=True) for name in names]
    expressions += [number_sql(source, name) for name in names]
    with source.execute(f"{source.ordered(expressions)} limit {_SAMPLE_ROWS}") as result:
        columns = [column for _, column in result.df().items()]
    texts = {name: columns[k].astype(object) for k, name in enumerate(names)}
    return texts, {name: columns[len(names) + k] for k, name in enumerate(names)}


def _kind(name: str, text: pd.Series, numbers: pd.Series, chosen: bool) -> str:
    counts = text.value_counts()
    if counts.empty:
        return _EMPTY
    levels, numbers = counts.index.astype(str), numbers[np.isfinite(numbers)]
    n_cells = counts[~levels.str.lower().isin(["na", "none"])].sum()
    n_numbers = len(numbers)
    if n_numbers < 0.9 * n_cells:
        if counts[levels.str.match(_DATE_CELL)].sum() >= 0.8 * n_cells:
            return _DATE
        n_numbers = max(n_numbers, counts[levels.str.match(FORMATTED_NUMBER)].sum())
    if not n_numbers or n_numbers < 0.9 * n_cells:
        if len(counts) == 1 and not text.hasnans:
            return _FIXED_CATEGORY
        if Space(Table.from_frame(text.to_frame())).names:
            return CATEGORY
        if counts.sum() < len(text) / 10:
            return _EMPTY
        return _TEXT if levels.str.contains(" ").mean() > 0.5 else _ID
    if chosen or len(numbers) < n_numbers:
        return NUMBER
    if len(counts) == 1 and not text.hasnans:
        return _FIXED_NUMBER
    if _DATE_NAME.search(name) and numbers.min() > 10_000:
        return _DATE
    if (numbers % 1 == 0).all() and len(counts) > 30:
        # Measurements this dense would repeat by chance, as birthdays do.
        dense = len(numbers) ** 2 > 40 * (numbers.max() - numbers.min())
        if (numbers.is_unique and dense) or (_ID_NAME.search(name) and numbers.max() > 100):
            return _ID
    return NUMBER if Space(Table.from_frame(numbers.to_frame())).names else _RISING


def _gives_away(column: pd.Series, label: pd.Series) -> bool:
    """Whether a flag, or a cell's being filled, all but equals the label.

    Such a column was recorded after the outcome, and "wrong where it went wrong" helps nobody.
    """
    signs = pd.factorize(column if column.nunique() <= 2 else column.isna())[0]
    outcomes = pd.factorize(label)[0]
    known = outcomes >= 0
    counts = np.zeros((3, outcomes.max(initial=0) + 1))
    np.add.at(counts, (signs[known], outcomes[known]), 1)
    errors_without = known.sum() - counts.sum(axis=0).max()
    errors_with = known.sum() - counts.max(axis=1).sum()
    return bool(errors_without >= 50 and errors_with <= errors_without / 8)
