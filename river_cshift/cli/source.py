"""A file as a DuckDB table, with the rows to take from it."""

from __future__ import annotations

import contextlib
import difflib
import glob
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import duckdb

from .exits import InputError
from .options import Options, quoted

_READERS = {
    # As text: types guessed from the first rows would round a later 1.5, and read "F" as false.
    "csv": "read_csv({path}, all_varchar = true, encoding = {encoding}, {skip}{plain})",
    "json": "read_json({path}, sample_size = -1, {plain})",
    "parquet": "read_parquet({path}, {plain})",
}
_KINDS = {"parquet": "parquet", "pq": "parquet", "json": "json", "jsonl": "json", "ndjson": "json"}
_UNREADABLE = {"xlsx", "xls", "xlsm", "ods", "numbers", "zip", "bz2", "xz", "7z", "tar"}
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "400MB",  # a larger sort goes through temporary files
    "threads": 2,
}
# DuckDB's own messages quote rows, so they are only searched.
_CAUSES = {
    r"Invalid unicode|is not \S+ encoded": "wrong encoding; try --encoding latin-1 or utf-16, or "
    "save the file as CSV UTF-8",
    r"Expected Number of Columns": "a row has more or fewer cells than the header",
    r"unterminated quote": "a quotation mark is not closed",
    r"invalid state": "its line ends or quotation marks are inconsistent",
    r"line size of \d+ bytes exceeded": "a line is too long",
    r"gzip|zstd": "it is damaged, or not compressed as its name says",
    r"sniffing": "its rows do not have one separator and one number of cells; look for a stray "
    "quotation mark, a short row, or lines above the header (--skip-rows) or below the table",
    r"JSON": "it is not valid JSON Lines, with one object on each line",
    r"magic bytes|Parquet|thrift": "it is not a valid Parquet file",
    r"format specifier": "--time-format is not a valid format",
    r"Permission denied": "permission is denied",
    r"No files found": "its name cannot be used; rename it",
}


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


@dataclass
class Source:
    """Runs queries on the file. It holds no connection, so it can be sent to another process.

    Attributes
    ----------
    types
        Each column's DuckDB type, by name.
    conditions, order
        Which rows `select` takes, and the expression that `ordered` sorts them by.
    """

    options: Options
    types: dict[str, str] = field(default_factory=dict)
    conditions: tuple[str, ...] = ()
    order: str | None = None
    table: str = ""

    @classmethod
    def open(cls, options: Options) -> Source:
        path = options.file
        if not path.is_file():
            what = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{path} {what}")
        if not path.stat().st_size:
            raise InputError(f"{path} is empty")
        suffix = re.sub(r"\.(gz|zst)$", "", path.name.lower()).rpartition(".")[2]
        if suffix in _UNREADABLE:
            raise InputError(f"cannot read .{suffix} files; unpack {path.name} or save it as CSV")
        skip = options.skip_rows
        source = cls(options)
        source.table = _READERS[_KINDS.get(suffix, "csv")].format(
            path=value_sql(glob.escape(str(path.absolute()))),  # so it is no URL and no pattern
            encoding=value_sql(options.encoding.value),
            skip="" if skip is None else f"skip = {skip:d}, header = true, ",
            plain="hive_partitioning = false",
        )
        source.types = {row[0]: row[1] for row in source.rows(f"describe from {source.table}")}
        return source

    def column(self, name: str, flag: str) -> str:
        """The column that the user means by `name`. As in SQL, letter case does not matter."""
        folded = {column.strip().lower(): column for column in self.types}
        if found := (name if name in self.types else folded.get(name.strip().lower())):
            return found
        names = list(self.types)
        unnamed = [column for column in names if re.fullmatch(r"column\d+", column)]
        if close := difflib.get_close_matches(name.lower(), folded, n=1):
            hint = f"Did you mean {folded[close[0]]!r}?"
        elif len(names) == 1:
            hint = (
                "It reads as one column: check that all rows have the same separator and number "
                "of cells, and pass --skip-rows if there are lines above the header."
            )
        elif 2 * len(unnamed) >= len(names):
            hint = (
                "No header was found. Add one, pass --skip-rows if there are lines above it, or "
                f"use names such as {unnamed[-1]!r}, counting from 0."
            )
        elif any(re.fullmatch(r"[-\d.,:/ ]+(_\d+)?", column) for column in names):
            hint = "Its first row looks like data: check the header, and the cells in each row."
        else:
            hint = f"Its columns are {quoted(names, 40)}."
        raise InputError(f"{flag}: {self.options.file.name} has no column {name!r}. {hint}")

    def select(self, expressions: list[str]) -> str:
        where = " and ".join(f"({condition})" for condition in self.conditions) or "true"
        return f"select {', '.join(expressions)} from {self.table} where {where}"

    def ordered(self, expressions: list[str]) -> str:
        """As `select`, in time order, with the results named c0, c1 and so on."""
        named = [f"{expression} as c{k}" for k, expression in enumerate(expressions)]
        if self.order is None:
            return f"from ({self.select(named)})"
        inner = self.select([*named, f"{self.order} as moment", "row_number() over () as place"])
        return f"select * exclude (moment, place) from ({inner}) order by moment, place"

    def rows(self, query: str) -> list[Any]:
        with self.execute(query) as result:
            return list(result.fetchall())

    @contextlib.contextmanager
    def execute(self, query: str) -> Iterator[Any]:
        with (
            tempfile.TemporaryDirectory(prefix="cshift-") as spill,
            duckdb.connect(config={**_CONFIG, "temp_directory": spill}) as connection,
        ):
            connection.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
            try:
                yield connection.execute(query)
            except (duckdb.InvalidInputException, duckdb.IOException, duckdb.DataError) as error:
                raise InputError(self._explain(str(error))) from None

    def _explain(self, message: str) -> str:
        message = re.sub(r'(?m)^(Original Line:|LINE \d+:|  \w+ = ).*|"[^"\n]*"', "", message)
        causes = (cause for sign, cause in _CAUSES.items() if re.search(sign, message, re.I))
        line = re.search(r"\bline:? (\d+)", message, re.I)
        where = f" near line {line[1]}" if line else ""
        cause = next(causes, "it is not valid CSV, Parquet or JSON Lines, as its name should say")
        return f"cannot read {self.options.file.name}{where}: {cause}"
