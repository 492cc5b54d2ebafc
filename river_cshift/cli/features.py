"""Which columns can describe a region, judged from samples of the rows."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from ..data.identifiers import is_identifier, is_personal
from .cells import FORMATTED_NUMBER, number_sql, present_sql
from .census import Census
from .source import Source, in_parts

NUMBER, CATEGORY, CONSTANT = "number", "category", "constant"
_FIXED_NUMBER, _FIXED_CATEGORY = "one number so far", "one category so far"
NUMBERS, CATEGORIES = (NUMBER, _FIXED_NUMBER), (CATEGORY, _FIXED_CATEGORY)
_ID, _DATE, _TEXT, _EMPTY = "identifiers", "dates and times", "free text", "too empty at the start"
_COPY, _RISING = "copies of another column", "numbers that only rise"
_LEAK = "giving the label away (--feature overrides this)"
_SAMPLE_ROWS = 5_000
_MAX_CODED_NUMBERS = 12  # as in 0, 1, 2 and "3+": more than this beside a word are a range

_CLOCK = r"\d\d?:\d\d\b"
_DATE_CELL = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?(?!\d)|\d{4}-\d\d$|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?\b"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d|[A-Za-z]{3,9}\.? \d\d?, \d{4}"
    r"|\d{7,8}T\d\d|\d{4}-?W\d\d|(?:19|20)\d\d-[0-3]\d\d(?:T|$)"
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


def date_columns(source: Source, taken: Collection[str]) -> list[str]:
    """The columns of dates that no flag accounts for. A time of day alone is no date."""
    skipped = {*taken, *_ignored(source), *source.categories}
    texts, numbers = sample(source, [name for name in source.types if name not in skipped])
    return [
        name
        for name, text in texts.items()
        if _kind(name, text, numbers[name], chosen=False) == _DATE
        and text.dropna().str.match(_CLOCK).mean() < 0.5
    ]


def names_people(source: Source, name: str) -> bool:
    """Whether a column's values, taken as codes, stand for individuals."""
    counts = sample(source, [name], spread=True)[0][name].value_counts()
    return is_identifier(list(counts.index), list(counts), name in source.categories)


def classify(source: Source, names: list[str], label: str | None) -> dict[str, str]:
    """Each column's kind: one of `NUMBERS` or `CATEGORIES`, or why it is of no use."""
    # A repeated header has a suffix.
    originals = {name: re.sub(r"_\d+$", "", name) for name in names}
    wanted = dict.fromkeys([*names, *originals.values(), label])
    texts, numbers = sample(source, [name for name in source.types if name in wanted])
    chosen = bool(source.options.feature)
    kinds = {n: _kind(n, texts[n], numbers[n], chosen, n in source.categories) for n in names}
    # What starts as a few words or as one number may turn into numbers or identifiers later.
    unsure = [name for name in names if kinds[name] in (*CATEGORIES, _FIXED_NUMBER)]
    all_texts, all_numbers = sample(source, unsure, spread=True)
    for name in unsure:
        kind = _kind(name, all_texts[name], all_numbers[name], chosen, name in source.categories)
        if kind in (NUMBER, _ID, _TEXT):
            kinds[name] = kind
    for name, original in originals.items():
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


def sample(
    source: Source, names: list[str], spread: bool = False
) -> tuple[dict[str, pd.Series], dict[str, pd.Series]]:
    """Some columns as text and as numbers: in the first rows, or in rows from the whole file."""
    texts: dict[str, pd.Series] = {}
    numbers: dict[str, pd.Series] = {}
    step = -(-source.count() // _SAMPLE_ROWS) if spread and names else 1
    for part in in_parts(names):
        expressions = [present_sql(source, name, category=True) for name in part]
        expressions += [number_sql(source, name) for name in part]
        query = source.first(expressions, _SAMPLE_ROWS)
        if step > 1:
            # By a hash, because every nth row could keep time with a pattern in the file.
            query = f"{source.select(expressions)} qualify hash(row_number() over ()) % {step} = 0"
        with source.execute(query) as result:
            columns = [column for _, column in result.df().items()]
        texts |= {name: columns[k].astype(object) for k, name in enumerate(part)}
        numbers |= {name: columns[len(part) + k] for k, name in enumerate(part)}
    return texts, numbers


def _kind(
    name: str, text: pd.Series, numbers: pd.Series, chosen: bool, declared: bool = False
) -> str:
    counts = text.value_counts()
    if counts.empty:
        return _EMPTY
    numbers = numbers[np.isfinite(numbers)]
    if not declared:
        words = text.drop(numbers.index).value_counts()
        words = words[~words.index.astype(str).str.lower().isin(["na", "none"])]
        cells, n_cells = words.index.astype(str), len(numbers) + words.sum()
        if words[cells.str.match(f"{_DATE_CELL}|{_CLOCK}")].sum() >= 0.8 * max(n_cells, 1):
            return _DATE
        formatted = cells.str.match(FORMATTED_NUMBER)
        n_numbers = len(numbers) + words[formatted].sum()
        n_levels = numbers.nunique() + formatted.sum()
        if 2 * sum(map(is_personal, cells[formatted])) > n_levels:
            return _ID  # phone numbers in groups of digits
        if n_numbers >= 0.9 * max(n_cells, 1) or n_levels > max(
            _MAX_CODED_NUMBERS, 2 * (~formatted).sum()
        ):
            if chosen or formatted.any():
                return NUMBER
            return _number_kind(name, text, numbers)
    if is_identifier(list(counts.index), list(counts), declared):
        sentences = counts.index.astype(str).str.contains(r"[^\W\d] [^\W\d]").mean() > 0.5
        return _TEXT if sentences else _ID
    return _FIXED_CATEGORY if len(counts) == 1 and not text.hasnans else CATEGORY


def _number_kind(name: str, text: pd.Series, numbers: pd.Series) -> str:
    counts = numbers.value_counts()
    if len(counts) == 1 and not text.hasnans:
        return _FIXED_NUMBER
    if _DATE_NAME.search(name) and numbers.min() > 10_000:
        return _DATE
    if is_identifier(list(counts.index), list(counts)):
        return _ID
    if (numbers % 1 == 0).all() and len(counts) > 30:
        # Measurements this dense would repeat by chance, as birthdays do.
        dense = len(numbers) ** 2 > 40 * (numbers.max() - numbers.min())
        if (numbers.is_unique and dense) or (_ID_NAME.search(name) and numbers.max() > 100):
            return _ID
    if text.count() < max(min(5, len(text) // 10), len(text) // 100):
        return _EMPTY
    steps = np.diff(numbers)
    rising = len(numbers) >= 50 and (steps >= 0).all() and np.mean(steps > 0) > 0.5
    return _RISING if rising else NUMBER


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
