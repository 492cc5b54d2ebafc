"""CSV, JSON Lines and Excel files as rows of text. Every row is read, or the file is refused."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import json
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TextIO

import pyarrow as pa

from . import header
from .exits import InputError
from .options import SEPARATORS, DecimalMark, Encoding, Options

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd"}
_CODECS = {
    Encoding.utf_8: "utf-8-sig",
    Encoding.utf_16: "utf-16",
    Encoding.latin_1: "cp1252",  # it adds only € and the like, where Latin-1 has control codes
}
_MAX_CELL = 2**24
_WRONG_ENCODING = "wrong encoding; try --encoding latin-1 or utf-16, or save the file as CSV UTF-8"
_CSV_CAUSES = {
    "unexpected end of data": "a quotation mark is not closed, or the file is cut short",
    "expected after": "a quotation mark is not closed, or one inside a cell is not doubled",
    "field limit": "a cell is too long, or a quotation mark is not closed",
}


@dataclass
class Heading:
    """What a reader learns besides the rows. `names` may grow, and is as long as the last row."""

    names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


Reader = Callable[[Options, Heading], Iterator[list[str]]]


def unreadable(options: Options, cause: str, line: int | None = None) -> InputError:
    where = f" at line {line}" if line else ""
    return InputError(f"cannot read {options.file.name}{where}: {cause}")


def read_csv(options: Options, heading: Heading) -> Iterator[list[str]]:
    """Rows as RFC 4180 has them: only `"` quotes, nothing is a comment, any line end counts."""
    csv.field_size_limit(_MAX_CELL)
    skip = options.skip_rows or 0
    with contextlib.closing(_lines(options)) as source:
        lines = itertools.islice(source, skip, None)
        head = list(itertools.islice(lines, header.HEAD_ROWS))
        # Each line is split alone, so that a quotation mark in a title cannot hide the header.
        splits = {
            separator: [next(_split([line], separator, strict=False)) for line in head]
            for separator in ([options.separator] if options.separator else SEPARATORS.values())
        }
        separator = max(splits, key=lambda each: _fit(splits[each], options))
        if any("\0" in line for line in head[:1]):
            raise unreadable(options, _WRONG_ENCODING, skip + 1)
        start, named = _start(splits[separator], options, heading)
        rows = _split(itertools.chain(head[start:], lines), separator, strict=True)
        done = 0
        try:
            first: list[str] = next(rows, [])
            heading.names += first if named else header.numbered(len(first))
            width, done = len(first), rows.line_num
            if not named:
                yield first
            for row in rows:
                if rows.line_num - done > 2 and _holds_rows(row, separator):
                    cause = "a quotation mark is not closed until several rows later"
                    raise unreadable(options, cause, skip + start + done + 1)
                if len(row) == width:
                    yield row
                elif _filled(row):
                    raise unreadable(options, _ragged(len(row), width), skip + start + done + 1)
                done = rows.line_num
        except csv.Error as error:
            causes = (cause for sign, cause in _CSV_CAUSES.items() if sign in str(error))
            cause = next(causes, "it is not valid CSV")
            raise unreadable(options, cause, skip + start + done + 1) from None


def read_json(options: Options, heading: Heading) -> Iterator[list[str]]:
    """One row for each object, with a column for every key that any of them has."""
    keys: dict[str, None] = {}
    for line, record in _records(options):
        if not isinstance(record, dict):
            raise unreadable(options, "it is not valid JSON Lines: a row is not an object", line)
        if not record.keys() <= keys.keys():
            keys |= dict.fromkeys(record)
            heading.names[:] = keys
        yield [_text(record.get(name), options) for name in keys]


def read_excel(options: Options, heading: Heading) -> Iterator[list[str]]:
    """The rows of the one sheet that has the columns."""
    import openpyxl
    from openpyxl.utils.exceptions import InvalidFileException

    def rows(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # some programs record too few rows
        for row in sheet.iter_rows(min_row=1 + (options.skip_rows or 0), values_only=True):
            yield [_text(cell, options) for cell in row]

    damage = (
        InvalidFileException,
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        SyntaxError,
        ValueError,
    )
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # about styles, and they can quote cells
            open(options.file, "rb") as file,
            contextlib.closing(
                openpyxl.load_workbook(file, read_only=True, data_only=True)
            ) as book,
        ):
            heads = [list(itertools.islice(rows(s), header.HEAD_ROWS)) for s in book.worksheets]
            fits = [_fit(head, options) for head in heads]
            best = fits.index(max(fits))
            if fits[best][0] and [fit[0] for fit in fits].count(fits[best][0]) > 1:
                raise unreadable(options, "several sheets have the columns; keep only one")
            if len(heads) > 1:
                heading.notes.append(f"Only sheet {best + 1} of {len(heads)} was read.")
            start, named = _start(heads[best], options, heading)
            body = itertools.islice(rows(book.worksheets[best]), start, None)
            heading.names += next(body) if named else []
            for row in filter(_filled, body):
                heading.names += [""] * (len(row) - len(heading.names))
                yield row + [""] * (len(heading.names) - len(row))
    except damage:
        raise unreadable(options, "it is not a valid Excel workbook; save it as CSV") from None


def _lines(options: Options) -> Any:
    """The file's lines, with their ends."""
    done = 0
    with _open(options) as file:
        try:
            for line in file:
                yield line
                done += 1
        except UnicodeDecodeError as error:
            # Text is decoded a block at a time, so the fault may be some lines further on.
            before = error.object[: error.start].decode(_CODECS[options.encoding], "replace")
            ahead = sum(line[-1] in "\r\n" for line in io.StringIO(before, newline=""))
            raise unreadable(options, _WRONG_ENCODING, done + ahead + 1) from None
        except UnicodeError:
            raise unreadable(options, _WRONG_ENCODING, done + 1) from None
        except OSError:
            cause = "it is damaged, cut short, or not compressed as its name says"
            raise unreadable(options, cause, done + 1) from None


def _open(options: Options) -> TextIO:
    compression = COMPRESSIONS.get(options.file.suffix.lower())
    stream = pa.input_stream(options.file, compression=compression)
    return io.TextIOWrapper(stream, _CODECS[options.encoding], newline="")


def _split(lines: Iterable[str], separator: str, strict: bool) -> Any:
    return csv.reader(
        lines,
        delimiter=separator,
        quotechar='"',
        doublequote=True,
        escapechar=None,
        skipinitialspace=True,
        strict=strict,
    )


def _fit(head: list[list[str]], options: Options) -> tuple[int, int]:
    """The most named columns in one row; and then the most cells, for a file with no header."""
    named = max((header.matches(row, options) for row in head), default=0)
    return named, sum(map(len, head))


def _start(head: list[list[str]], options: Options, heading: Heading) -> tuple[int, bool]:
    """Where the table starts, and whether it starts with a header."""
    place = header.locate(head, options)
    start = next((k for k, row in enumerate(head) if len(row) > 1), 0) if place is None else place
    if titles := [k for k in range(start) if _filled(head[k])]:
        if _filled(head[titles[-1]]) >= _filled(head[start]) > 2:
            above = start + (options.skip_rows or 0)
            cause = f"rows come before the header; pass --skip-rows {above} to leave them out"
            raise unreadable(options, cause, above + 1)
        heading.notes.append(f"Lines left out above the table: {len(titles)}.")
    return start, place is not None


def _filled(row: list[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _holds_rows(row: list[str], separator: str) -> bool:
    """Whether a cell is made of whole rows: two stray quotation marks pass for one long cell."""
    inner = [line for cell in row for line in cell.splitlines()[1:-1] if line.strip()]
    return bool(inner) and all(line.count(separator) >= len(row) - 1 > 2 for line in inner)


def _ragged(cells: int, width: int) -> str:
    hint = "the file may be cut short" if cells < width else "a separator may need quotation marks"
    return f"a row has more or fewer cells than the header ({cells}, not {width}); {hint}"


def _records(options: Options) -> Iterator[tuple[int | None, Any]]:
    """Each line's value, or each item of a file that is one array."""
    with contextlib.closing(_lines(options)) as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            array = line.lstrip().startswith("[")
            text = line + "".join(lines) if array else line.rstrip()
            try:
                value = json.loads(text)
            except (ValueError, RecursionError) as error:
                cause = "it is not valid JSON Lines, with one whole object on each line"
                raise unreadable(options, cause, number + getattr(error, "lineno", 1) - 1) from None
            yield from ((None, item) for item in value) if array else [(number, value)]


def _text(value: Any, options: Options) -> str:
    """A typed cell as a CSV file would have it."""
    if value is None:
        return ""
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float) and options.decimal_mark is DecimalMark.comma:
        return str(value).replace(".", ",")
    return str(value)
