"""A file as a DuckDB table, with the rows to take from it."""

from __future__ import annotations

import contextlib
import datetime as dt
import glob
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
from dateutil.parser import isoparse

from ..data.identifiers import is_personal
from . import header
from .exits import InputError
from .options import Options, quoted
from .readers import unreadable
from .table import Table

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "400MB",  # a larger sort goes through temporary files
    "threads": 2,
}
# DuckDB's own messages quote rows, so they are only searched.
_CAUSES = {
    r"format specifier": "--time-format is not a valid format",
    r"No space left|quota|Could not write": "there is no room for temporary files; set TMPDIR",
    r"Permission denied": "permission is denied",
    r"set lock": "another program has it open",
    r"No files found": "its name cannot be used; rename it",
}
_VECTOR_ROWS = 2_048
_QUERY_COLUMNS = 100  # each one in a query takes memory of its own


def name_sql(name: str) -> str:
    """A column's name, quoted for SQL."""
    return '"' + name.replace('"', '""') + '"'


def value_sql(value: str | float | list[str]) -> str:
    """A value as an SQL constant."""
    if isinstance(value, list):
        return f"[{', '.join(map(value_sql, value))}]::varchar[]"
    if isinstance(value, str):
        return "('" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "')"
    return f"'{value!r}'::double"


def text_sql(name: str) -> str:
    return f"{name_sql(name)}::varchar"


def in_parts(items: list[Any]) -> Iterator[list[Any]]:
    """A wide file's columns, as many at a time as one query can take."""
    return (items[k : k + _QUERY_COLUMNS] for k in range(0, len(items), _QUERY_COLUMNS))


def iso_time(text: str) -> dt.datetime | None:
    """A time in any form of ISO 8601, or None. One without an offset is taken as UTC."""
    try:
        time = isoparse(text.upper())
    except (ValueError, OverflowError):
        return None
    return time if time.tzinfo else time.replace(tzinfo=dt.UTC)


def _iso_seconds(text: str | None) -> float | None:
    return time.timestamp() if text and (time := iso_time(text)) else None


@contextlib.contextmanager
def connect(path: Path | None = None, read_only: bool = False) -> Iterator[Any]:
    """A connection that keeps to its memory: to the database at `path`, or to an empty one."""
    with tempfile.TemporaryDirectory(prefix="cshift-") as spill:
        config = {**_CONFIG, "temp_directory": spill}
        try:
            with duckdb.connect(str(path or ":memory:"), read_only, config) as connection:
                connection.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
                yield connection
        except duckdb.IOException as error:
            raise InputError(f"cannot use {path or spill}: {_cause(error)}") from None


def fetch_frames(result: Any, rows: int) -> Iterator[Any]:
    """A query's result, in data frames of about so many rows."""
    while len(frame := result.fetch_df_chunk(max(rows // _VECTOR_ROWS, 1))):
        yield frame


def _cause(error: Exception) -> str:
    causes = (cause for sign, cause in _CAUSES.items() if re.search(sign, str(error), re.I))
    return next(causes, "it is damaged")


@dataclass
class Source:
    """Runs queries on the file. It holds no connection, so it can be sent to another process.

    Attributes
    ----------
    types
        Each column's DuckDB type, by name.
    categories
        The columns that are declared to be categories, by the file or by `--category`.
    conditions, order
        Which rows `select` takes, and the expression that `ordered` sorts them by.
    """

    options: Options
    table: Table
    types: dict[str, str] = field(default_factory=dict)
    categories: frozenset[str] = frozenset()
    conditions: tuple[str, ...] = ()
    order: str | None = None

    @classmethod
    def open(cls, options: Options) -> Source:
        source = cls(options, Table(options))
        source.types = {row[0]: row[1] for row in source.rows(f"describe {source.select(['*'])}")}
        declared = (source.column(name, "--category") for name in options.category or ())
        source.categories = frozenset({*source.table.categories, *declared})
        return source

    def has(self, name: str | None) -> bool:
        return name is not None and header.key(name) in map(header.key, self.types)

    def column(self, name: str, flag: str) -> str:
        """The column that the user means by `name`."""
        keys = {header.key(column): column for column in self.types}
        if found := keys.get(header.key(name)):
            return found
        # A cell such as "approved" can make a person's row pass for the header.
        sure = 2 * header.matches(keys, self.options) > len(self.options.columns())
        if sure and not any(map(is_personal, keys)):
            listed = f"Its columns are {quoted(list(self.types), 40)}."
            hint = header.suggest(name, self.types, 0.6) or listed
        else:
            hint = header.suggest(name, self.types, 0.8) or "Check that the file has a header."
        raise InputError(f"{flag}: {self.options.file.name} has no column {name!r}. {hint}")

    def select(self, expressions: list[str]) -> str:
        # Escaped, so that a path is no pattern.
        files = value_sql([glob.escape(str(file)) for file in self.table.files()])
        scan = f"read_parquet({files}, union_by_name = true, hive_partitioning = false)"
        names = ", ".join(map(name_sql, self.table.names))
        where = " and ".join(f"({condition})" for condition in self.conditions) or "true"
        return f"select {', '.join(expressions)} from {scan} as log({names}) where {where}"

    def count(self) -> int:
        return int(self.rows(self.select(["count(*)"]))[0][0])

    def ordered(self, expressions: list[str]) -> str:
        """As `select`, in time order, with the results named c0, c1 and so on."""
        named = [f"{expression} as c{k}" for k, expression in enumerate(expressions)]
        if self.order is None:
            return f"from ({self.select(named)})"
        inner = self.select([*named, f"{self.order} as moment", "row_number() over () as place"])
        return f"select * exclude (moment, place) from ({inner}) order by moment, place"

    def first(self, expressions: list[str], n: int) -> str:
        """As `ordered`, for the first `n` rows. A limit alone takes whichever are read soonest."""
        if self.order is None:
            return f"{self.select(expressions)} qualify row_number() over () <= {n}"
        return f"{self.ordered(expressions)} limit {n}"

    def rows(self, query: str) -> list[Any]:
        with self.execute(query) as result:
            return list(result.fetchall())

    @contextlib.contextmanager
    def execute(self, query: str) -> Iterator[Any]:
        with connect() as connection:
            if "iso_seconds" in query:
                special: Any = "special"  # it may return null
                connection.create_function("iso_seconds", _iso_seconds, null_handling=special)
            try:
                yield connection.execute(query)
            except (duckdb.InvalidInputException, duckdb.IOException, duckdb.DataError) as error:
                raise unreadable(self.options, _cause(error)) from None
