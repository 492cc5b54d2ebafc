"""A file, checked and ready to stream as features, labels and decisions."""

from __future__ import annotations

import dataclasses
import datetime as dt
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from . import features, groups, outcomes, times
from .cells import Column, coded, finite, number_sql, present_sql, spellings
from .census import Census
from .exits import InputError
from .options import AuditOptions, Options, quoted
from .source import Source, text_sql

_BATCH_CELLS, _VECTOR_ROWS = 500_000, 2_048


@dataclass(frozen=True)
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

    def batches(self, start: int = 0, cells: int = _BATCH_CELLS) -> Iterator[pd.DataFrame]:
        """The rows from `start` on, in data frames of about `cells` cells."""
        query = self.source.ordered([column.sql for column in self.columns.values()])
        vectors = max(cells // (len(self.columns) * _VECTOR_ROWS), 1)
        with self.source.execute(f"{query} offset {start:d}" if start else query) as result:
            while len(frame := result.fetch_df_chunk(vectors)):
                pairs = zip(self.columns.items(), frame.items(), strict=True)
                yield pd.DataFrame(
                    {
                        name: finite(values) if name in self.numbers else column.decode(values)
                        for (name, column), (_, values) in pairs
                    }
                )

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


def open_log(options: Options) -> Log:
    """Check the file against the options, and work out how to read each column."""
    source = Source.open(options)
    audit = options if isinstance(options, AuditOptions) else None
    sensitive = list(dict.fromkeys(source.column(s, "--sensitive") for s in options.sensitive))
    flags = {"label": options.label, "prediction": audit.prediction if audit else None}
    flags |= {"time": options.time, "by": options.by}
    label, prediction, time, by = (
        None if name is None else source.column(name, f"--{flag}") for flag, name in flags.items()
    )
    essential = [name for name in (*sensitive, label, prediction) if name]
    if twice := [name for name in essential if [*essential, by].count(name) > 1]:
        raise InputError(f"{twice[0]!r} is given for two purposes; each needs its own column")
    bands = groups.parse_bands(source, sensitive)
    scores = [prediction] if audit and prediction and outcomes.is_score(audit) else []
    taken = essential + [name for name in (time, by) if name]
    names = features.candidates(source, taken)

    _drop_empty_rows(source, [*taken, *names])
    dated = time is not None and times.sort_by(source, time)
    if time is None:
        times.check_order(source, taken, by)
    kinds = features.classify(source, names, label)
    census = Census(
        source,
        [n for n in names if kinds[n] in features.CATEGORIES]
        + [n for n in essential if n not in (*bands, *scores)],
        [n for n in names if kinds[n] in features.NUMBERS] + [*bands, *scores],
        names,
    )
    _check_times(census, source)
    kinds = {name: features.settle(name, kind, census) for name, kind in kinds.items()}

    used = [name for name in names if kinds[name] in (features.NUMBER, features.CATEGORY)]
    numbers = [name for name in used if kinds[name] == features.NUMBER]
    columns = {name: _read_feature(name, name in numbers, census, source) for name in used}
    for name in sensitive:
        if name in bands:
            columns[name] = groups.read_bands(name, bands[name], source)
        else:
            columns[name] = groups.read_group(name, census, source)
    rows, notes = census.rows, [*source.table.notes]
    if label:
        columns[label], note = outcomes.read_label(label, census, options)
        notes.append(note)
    if audit and prediction:
        columns[prediction], note = outcomes.read_prediction(
            prediction, label, census, source, audit
        )
        notes.append(note)
    elif label and (rows := _keep_labelled(source, columns[label])) < census.rows:
        notes.append(f"Rows left out because they have no label: {census.rows - rows:,}.")
    notes += _feature_notes(kinds, used)
    return Log(
        source, columns, used, numbers, sensitive, label, prediction, dated, rows, rows, notes
    )


def _read_feature(name: str, numeric: bool, census: Census, source: Source) -> Column:
    if numeric:
        return Column(number_sql(source, name))
    if levels := census.levels[name]:
        return coded(name, levels, spellings(levels, source.options).get)
    return Column(present_sql(source, name, category=True))


def _keep_labelled(source: Source, label: Column) -> int:
    """Leave out the rows that have no label, and return how many remain."""
    known = [str(k) for k, value in enumerate(label.values or (), 1) if value is not None]
    if not known:
        raise InputError("--label: no row has a label, so there is nothing to learn")
    source.conditions += (f"{label.sql} in ({', '.join(known)})",)
    return source.count()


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
