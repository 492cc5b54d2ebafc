"""Any file as Parquet, which DuckDB reads without having to guess anything."""

from __future__ import annotations

import base64
import dataclasses
import hashlib
import itertools
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from . import header, readers
from .exits import InputError, NoRows
from .options import Options

_PARQUET, _ARROW = (".parquet", ".pq"), (".arrow", ".feather")
_READERS: dict[str, readers.Reader] = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), readers.read_json),
    **dict.fromkeys((".xlsx", ".xlsm"), readers.read_excel),
}
_UNREADABLE = (".xls", ".ods", ".numbers", ".zip", ".bz2", ".xz", ".7z", ".tar")
_BLOCK_CELLS = 500_000


class Table:
    """A file's rows in Parquet files: itself, or a temporary copy that goes when this object does.

    Attributes
    ----------
    names
        The columns' names, in order.
    categories, zones
        The columns that the file itself declares to be categories, and the time zones it records.
    notes
        What the user should know of how the file was read.
    """

    def __init__(self, options: Options) -> None:
        path = options.file
        _check_file(path)
        if not path.stat().st_size:
            raise NoRows(f"{path} is empty")
        # Another machine must find the file, whatever its working directory.
        self._path = path.absolute()
        self.options = dataclasses.replace(options, file=self._path)
        self.categories: set[str] = set()
        self.zones: dict[str, str] = {}
        self.notes: list[str] = []
        self._files = self._load()

    def files(self) -> list[Path]:
        """The Parquet files. Another machine cannot see this one's copy, so it makes its own."""
        if not self._files[0].exists():
            self._files = self._load()
        return self._files

    def _load(self) -> list[Path]:
        path = self._path
        suffix = (Path(path.stem) if path.suffix.lower() in readers.COMPRESSIONS else path).suffix
        if (suffix := suffix.lower()) in _UNREADABLE:
            raise InputError(f"cannot read {suffix} files; unpack {path.name} or save it as CSV")
        if suffix not in (*_PARQUET, *_ARROW):
            try:
                return self._copy_text(_READERS.get(suffix, readers.read_csv))
            except UnicodeEncodeError:
                raise readers.unreadable(self.options, "it holds half a character") from None
        try:
            return self._describe_parquet() if suffix in _PARQUET else self._copy_arrow()
        except pa.ArrowInvalid:
            kind = "Parquet" if suffix in _PARQUET else "Arrow"
            raise readers.unreadable(self.options, f"it is not a valid {kind} file") from None

    def _describe_parquet(self) -> list[Path]:
        with pq.ParquetFile(self._path) as file:
            schema, stored = file.schema_arrow, (file.metadata.metadata or {}).get(b"ARROW:schema")
        # Only the schema that the writer stored tells of a dictionary of numbers.
        self._describe(
            pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))) if stored else schema
        )
        return [self._path]

    def _copy_arrow(self) -> list[Path]:
        copy = self._folder() / "0.parquet"
        with pa.OSFile(str(self._path)) as source, pa.ipc.open_file(source) as file:
            self._describe(file.schema)
            with pq.ParquetWriter(copy, file.schema) as writer:
                for k in range(file.num_record_batches):
                    writer.write_batch(file.get_batch(k))
        return [copy]

    def _describe(self, schema: pa.Schema) -> None:
        self.names = header.distinct(schema.names)
        for name, kind in zip(self.names, schema.types, strict=True):
            if pa.types.is_dictionary(kind):
                self.categories.add(name)
            elif pa.types.is_timestamp(kind) and kind.tz:
                self.zones[name] = kind.tz

    def _copy_text(self, read: readers.Reader) -> list[Path]:
        """One file for each width that the rows have. All is text: no type is guessed."""
        folder, heading = self._folder(), readers.Heading()
        files: list[Path] = []
        for width, rows in itertools.groupby(filter(None, read(self.options, heading)), len):
            files.append(folder / f"{len(files)}.parquet")
            schema = pa.schema((f"c{k}", pa.string()) for k in range(width))
            with pq.ParquetWriter(files[-1], schema, write_statistics=False) as writer:
                for columns in _blocks(rows, width):
                    writer.write_table(pa.table(columns, schema=schema))
        if not files:
            raise NoRows(f"{self._path.name} has no rows")
        self.names, self.notes = header.distinct(heading.names), heading.notes
        return files

    def _folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="cshift-")  # only its owner can open it
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)


def digest(path: Path) -> str:
    """Identifies a file's content."""
    _check_file(path)
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} {'is not a regular file' if path.exists() else 'does not exist'}")


def _blocks(rows: Iterator[list[str]], width: int) -> Iterator[list[pa.Array]]:
    """Rows as blocks of columns, in which an empty cell is null."""
    size, null = _BLOCK_CELLS // width + 1, pa.scalar(None, pa.string())
    while cells := list(itertools.chain.from_iterable(itertools.islice(rows, size))):
        columns = (pa.array(cells[k::width], pa.string()) for k in range(width))
        yield [pc.if_else(pc.equal(column, ""), null, column) for column in columns]
