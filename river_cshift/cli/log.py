"""A file, checked and ready to stream as features, labels and decisions."""

from __future__ import annotations

import dataclasses
import datetime as dt
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from ..report.model import Report
from . import features, groups, outcomes, times
from .cells import Column, coded, number_sql, numeric, present_sql, spellings
from .census import Census
from .exits import InputError
from .feed import OFFSET, SCORE, SECONDS
from .layout import Layout
from .options import AuditOptions, Options, quoted
from .source import Source, fetch_frames, text_sql

_BATCH_CELLS = 500_000


@dataclass
class Log:
    """The rows to examine.

    Attributes
    ----------
    columns
        How to read the features and the sensitive columns, then the label and any prediction, which
        become True where they are favourable.
    numbers
        The features that are numbers; the others are categories.
    rows, file_rows
        How many rows there are, and how many all tenants have together.
    notes
        How the file was read, for the user.
    extras
        How to read the score and the time, for an audit.
    """

    source: Source
    columns: dict[str, Column]
    features: list[str]
    numbers: list[str]
    sensitive: list[str]
    label: str | None
    prediction: str | None
    dated: bool
    rows: int
    file_rows: int
    notes: list[str]
    extras: dict[str, Column]
    layout: Layout

    @property
    def options(self) -> Options:
        return self.source.options

    @property
    def warm_up(self) -> int | None:
        return self.options.warm_up

    def batches(
        self, start: int = 0, cells: int = _BATCH_CELLS, extras: bool = False
    ) -> Iterator[pd.DataFrame]:
        """The rows from `start` on, in data frames of about `cells` cells."""
        return read_frames(
            self.source, self.columns | (self.extras if extras else {}), start, cells
        )

    def complete(self, report: Report) -> Report:
        return with_favourable(report, self.layout)

    def tenants(self, by: str) -> dict[str | None, Log]:
        """One log for each value of a column."""
        logs = {}
        tenants = groups.read_tenants(self.source.column(by, "--by"), self.source)
        for name, (condition, rows) in tenants.items():
            conditions = (*self.source.conditions, condition)
            source = dataclasses.replace(self.source, conditions=conditions)
            logs[name] = dataclasses.replace(self, source=source, rows=rows)
        return logs

    def dates(self, rows: list[int]) -> dict[int, dt.date]:
        """The dates of some rows, counted from 1, if the log has dates."""
        source, time = self.source, self.source.options.time
        return (
            times.dates(source, source.column(time, "--time"), rows) if time and self.dated else {}
        )


def read_frames(
    source: Source, columns: dict[str, Column], start: int = 0, cells: int = _BATCH_CELLS
) -> Iterator[pd.DataFrame]:
    query = source.ordered([column.sql for column in columns.values()])
    with source.execute(f"{query} offset {start:d}" if start else query) as result:
        for frame in fetch_frames(result, cells // len(columns)):
            pairs = zip(columns.items(), frame.items(), strict=True)
            yield pd.DataFrame({name: column.decode(v) for (name, column), (_, v) in pairs})


def with_favourable(report: Report, layout: Layout) -> Report:
    """The report with the files' own words, since its model has seen only True and False."""
    label = layout.favourable.get("label") or layout.favourable.get("prediction", report.favourable)
    decision = layout.favourable.get("prediction", label)
    return dataclasses.replace(report, favourable=label, favourable_decision=decision)


def open_log(options: Options) -> Log:
    return read_log(Source.open(options), Layout())


def read_log(source: Source, layout: Layout, ordered: bool = True) -> Log:
    """Check a file against the options, and work out how to read each column.

    What `layout` has settled is kept to, and the rest is added to it. A file that has no time
    column is checked to be in order, if it is to be `ordered`.
    """
    options, first = source.options, layout.features is None
    audit = options if isinstance(options, AuditOptions) else None
    sensitive = [*dict.fromkeys(source.column(s, "--sensitive") for s in options.sensitive or ())]
    label, prediction, time, by, id, score = (
        None if (name := getattr(options, role, None)) is None else source.column(name, f"--{role}")
        for role in ("label", "prediction", "time", "by", "id", "score")
    )
    essential = [name for name in (*sensitive, label, prediction) if name]
    # A prediction that is cut at a threshold is a score too.
    roles = [name for name in (*essential, by, id, score != prediction and score) if name]
    if twice := [name for name in roles if roles.count(name) > 1]:
        raise InputError(f"{twice[0]!r} is given for two purposes; each needs its own column")
    bands = groups.parse_bands(source, sensitive)
    scores = [prediction] if audit and prediction and outcomes.is_score(audit) else []
    taken = [name for name in (*roles, time) if name]
    kinds = _settled_kinds(source, layout)
    names = features.candidates(source, taken) if first else list(kinds)

    _drop_empty_rows(source, [*taken, *names])
    dated = time is not None and times.sort_by(source, time)
    if time is None and ordered:
        times.check_order(source, taken, by)
    kinds = features.classify(source, names, label) if first else kinds
    census = Census(
        source,
        [n for n in names if kinds[n] in features.CATEGORIES]
        + [n for n in essential if n not in (*bands, *scores)],
        [n for n in names if kinds[n] in features.NUMBERS]
        + [*bands, *scores, *filter(None, [score])],
        names,
    )
    _check_times(census, source)
    kinds = {name: features.settle(name, kind, census) for name, kind in kinds.items()}

    used = [name for name in names if kinds[name] in (features.NUMBER, features.CATEGORY)]
    numbers = [name for name in used if kinds[name] == features.NUMBER]
    if first:
        layout.features, layout.numbers = used, numbers
    columns = {}
    for name in (*used, *sensitive):
        read = partial(
            groups.read_group if name in sensitive else _read_category, name, census, source
        )
        if name in numbers:
            columns[name] = numeric(number_sql(source, name))
        elif name in bands:
            columns[name] = groups.read_bands(name, bands[name], source)
        else:
            columns[name] = layout.read(name, census.levels[name], read)
    rows, notes, extras = census.rows, [*source.table.notes], {}
    if label:
        split = partial(outcomes.read_label, label, census, options)
        levels = census.levels[label]
        columns[label], note = outcomes.read_known("label", label, levels, layout, split)
        notes += note
    if audit and prediction:
        split = partial(outcomes.read_prediction, prediction, label, census, source, audit, first)
        levels = census.levels.get(prediction)
        columns[prediction], note = outcomes.read_known(
            "prediction", prediction, levels, layout, split
        )
        notes += note
        if score:
            extras[SCORE] = outcomes.read_score(score, columns[prediction], source, layout)
            notes += [f"Low values of {score} are taken as favourable."] * (layout.sign < 0)
        extras |= _read_times(source, time, dated, bool(audit.period), layout) if time else {}
    elif label and (rows := _keep_labelled(source, columns[label])) < census.rows:
        notes.append(f"Rows left out because they have no label: {census.rows - rows:,}.")
    notes += _feature_notes(kinds, used) if first else []
    parts = used, numbers, sensitive, label, prediction, dated, rows, rows, notes
    return Log(source, columns, *parts, extras, layout)


def _settled_kinds(source: Source, layout: Layout) -> dict[str, str]:
    kinds = {}
    for name in layout.features or ():
        if not source.has(name):
            raise InputError(f"there is no column {name!r}, which was a feature in the first file")
        kind = features.NUMBER if name in layout.numbers else features.CATEGORY
        kinds[source.column(name, "--feature")] = kind
    return kinds


def _read_category(name: str, census: Census, source: Source) -> Column:
    if levels := census.levels[name]:
        return coded(name, levels, spellings(levels, source.options).get)
    return Column(present_sql(source, name, category=True))


def _read_times(
    source: Source, name: str, dated: bool, needed: bool, layout: Layout
) -> dict[str, Column]:
    """The times, unless they are plain numbers that only give the order."""
    if needed and not dated:
        times.check_seconds(source)
    if layout.dated not in (None, dated or needed):
        raise InputError(f"--time: {name!r} holds dates in one file and numbers in another")
    layout.dated = dated or needed
    if not layout.dated:
        return {}
    return {SECONDS: numeric(str(source.order)), OFFSET: times.read_offsets(source, name)}


def _keep_labelled(source: Source, label: Column) -> int:
    """Leave out the rows that have no label, and return how many remain."""
    source.conditions += (label.known_sql(),)
    if not (rows := source.count()):
        raise InputError("--label: no row has a label, so there is nothing to learn")
    return rows


def _drop_empty_rows(source: Source, names: list[str]) -> None:
    """Leave out the lines of separators that spreadsheets save."""
    cells = ", ".join(f"nullif(trim({text_sql(name)}), '')" for name in names)
    everything, source.conditions = source.count(), (f"coalesce({cells}) is not null",)
    if not (rows := source.count()):
        raise InputError(f"{source.options.file.name} has no rows")
    if rows == everything:
        source.conditions = ()  # it would make every query read every column


def _check_times(census: Census, source: Source) -> None:
    if census.untimed:
        rows = source.select([f"{source.order} as moment", "row_number() over () as place"])
        first = source.rows(f"select min(place) from ({rows}) where moment is null")[0][0]
        raise InputError(
            f"--time: {census.untimed:,} of {census.rows:,} rows have no readable time in "
            f"{source.options.time!r}, as in data row {first:,}. Unless times are numbers or like "
            "2024-01-31 14:05, give their form, "
            "as in --time-format %d/%m/%Y (%y for a two-digit year)."
        )


def _feature_notes(kinds: dict[str, str], used: list[str]) -> list[str]:
    ignored: dict[str, Any] = defaultdict(list)
    for name, kind in kinds.items():
        if name not in used:
            ignored[kind].append(name)
    notes = [f"Ignored as {kind}: {quoted(names, 40)}." for kind, names in ignored.items()]
    if not used:
        notes.append("No column can serve as a feature, so only whole groups are compared.")
    return notes
