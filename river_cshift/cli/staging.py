"""A call's new files, checked and copied to Parquet in one form for the ledger."""

from __future__ import annotations

import contextlib
import dataclasses
import fnmatch
import functools
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..harm.reference import MAX_REFERENCE
from . import outcomes
from .cells import Column, present_sql
from .census import Census
from .exits import InputError, NoRows
from .feed import OFFSET, SCORE, SECONDS
from .header import key
from .layout import Layout
from .log import Log, read_frames, read_log
from .options import AuditOptions, quoted
from .source import Source, text_sql

_ID, _TENANT = "\0id", "\0tenant"
_OUTCOME = [("place", pa.int64()), ("id", pa.string()), ("label", pa.bool_())]
_DECISION = [("part", pa.int32()), ("reference", pa.bool_()), ("tenant", pa.string())]
_DECISION += [("prediction", pa.bool_())]
_DECISION += [(name, pa.float64()) for name in ("score", "seconds", "zone")]


class Staging:
    """Writes `decisions` and `outcomes`, in which `place` numbers the rows of all the files.

    A decision's inputs are named c0, c1 and so on: the features, and then the sensitive columns.

    Attributes
    ----------
    files
        The name of the file behind each `part` of the decisions.
    first
        The first log that was read.
    notes
        How the first file of each kind was read.
    """

    def __init__(self, options: AuditOptions, layout: Layout, folder: Path) -> None:
        self.options, self.layout = options, layout
        self.decisions, self.outcomes = folder / "decisions.parquet", folder / "outcomes.parquet"
        self.files: list[str] = []
        self.first: Log | None = None
        self.notes: list[str] = []
        self._writers: dict[Path, Any] = {}
        self._place = 0

    def read(self, reference: Path | None, decisions: list[Path], labels: list[Path]) -> None:
        try:
            sources = (self._open(path) for path in decisions)
            first = next(sources, None)
            past = reference and self._open(reference, reference=True)
            if self.layout.features is None:
                self._agree([source for source in (past, first) if source], bool(labels))
            if past:
                self._add_decisions(past, reference=True)
            if first:
                self._add_decisions(first)
            for source in sources:
                self._add_decisions(source)
            for path in labels:
                with contextlib.suppress(NoRows):  # no outcome is known yet
                    self._add_outcomes(path)
        finally:
            for writer in self._writers.values():
                writer.close()

    def _open(self, path: Path, reference: bool = False) -> Source:
        """A file, with options that ask only for the columns which it must have."""
        source = Source.open(dataclasses.replace(self.options, file=path))
        optional = ["label", "time", "id"] if reference else ["label"]
        lacking: dict[str, Any] = {
            role: None for role in optional if not source.has(getattr(self.options, role))
        }
        ignore = [
            pattern
            for pattern in self.options.ignore or ()
            if source.has(pattern) or any(fnmatch.fnmatchcase(n, pattern) for n in source.types)
        ]
        source.options = dataclasses.replace(source.options, ignore=ignore, **lacking)
        return source

    def _agree(self, sources: list[Source], has_outcomes: bool) -> None:
        """Refuse a name that no file has, and keep to the columns that both kinds of file have."""
        options, first, last = self.options, sources[0], sources[-1]
        for pattern in options.ignore or ():
            if not any(pattern in (source.options.ignore or ()) for source in sources):
                last.column(pattern, "--ignore")
        awaited = has_outcomes or (options.id and options.state)
        if options.label and not awaited and not any(s.options.label for s in sources):
            last.column(options.label, "--label")
        roles = {key(name) for _, name in options.columns()}
        own, others = (
            [name for name in one.types if not other.has(name) and key(name) not in roles]
            for one, other in ((first, last), (last, first))
        )
        if not options.feature and (own or others):
            ignore = [*(first.options.ignore or ()), *own]
            first.options = dataclasses.replace(first.options, ignore=ignore)
            names = quoted([*own, *others], 40)
            self.notes.append(f"Ignored as not in both the reference and the decisions: {names}.")

    def _add_decisions(self, source: Source, reference: bool = False) -> None:
        options = source.options
        assert isinstance(options, AuditOptions)
        with _naming(options.file):
            log = read_log(source, self.layout, ordered=not reference)
        self.first = self.first or log
        self.notes += log.notes if log is self.first else source.table.notes
        columns = log.columns | log.extras
        if source.order:
            columns[SECONDS] = Column(source.order, raw=True)
        if options.by:
            tenant = present_sql(source, source.column(options.by, "--by"), category=True)
            columns[_TENANT] = Column(tenant, raw=True)
        # A labelled reference needs no ids, and a validation set's may well be the decisions' too.
        if options.id and not (reference and _is_labelled(log)):
            columns[_ID] = _read_ids(source, options.id)
        # A long reference is sampled from one end, which must not be one end of a sorted file.
        shuffled = reference and not source.order and log.rows > MAX_REFERENCE
        unsorted = dataclasses.replace(
            source, order="hash(row_number() over ())" * shuffled or None
        )
        inputs = {f"c{k}": name for k, name in enumerate([*log.features, *log.sensitive])}
        kinds = [(c, pa.float64() if n in log.numbers else pa.string()) for c, n in inputs.items()]
        names = {"id": _ID, "label": log.label, "prediction": log.prediction, "tenant": _TENANT}
        names |= {"score": SCORE, "seconds": SECONDS, "zone": OFFSET, **inputs}
        schema = pa.schema([*_OUTCOME, *_DECISION, *kinds])
        for frame in read_frames(unsorted, columns):
            cells = {column: frame.get(name) for column, name in names.items()}
            self._write(self.decisions, schema, cells, part=len(self.files), reference=reference)
        self.files.append(options.file.name)

    def _add_outcomes(self, path: Path) -> None:
        unused: dict[str, Any] = dict.fromkeys(
            ("sensitive", "prediction", "score", "time", "by", "category")
        )
        options = dataclasses.replace(self.options, file=path, **unused)
        assert options.id and options.label
        source = Source.open(options)
        name = source.column(options.label, "--label")
        census = Census(source, [name], [], [])
        read = functools.partial(outcomes.read_outcome, name, census, options)
        with _naming(path):
            label, note = outcomes.read_known("label", name, census.levels[name], self.layout, read)
        self.notes += [*source.table.notes, *note]
        source.conditions = (label.known_sql(),)
        for frame in read_frames(source, {"id": _read_ids(source, options.id), "label": label}):
            self._write(self.outcomes, pa.schema(_OUTCOME), dict(frame.items()))

    def _write(self, path: Path, schema: pa.Schema, cells: dict[str, Any], **fixed: Any) -> None:
        frame = pd.DataFrame({name: c for name, c in cells.items() if c is not None}).assign(
            **fixed
        )
        frame["place"] = range(self._place, self._place + len(frame))
        self._place += len(frame)
        columns = [
            pa.array(frame[f.name]).cast(f.type)
            if f.name in frame and frame[f.name].notna().any()
            else pa.nulls(len(frame), f.type)
            for f in schema
        ]
        if path not in self._writers:
            self._writers[path] = pq.ParquetWriter(path, schema)
        self._writers[path].write_table(pa.table(columns, schema=schema))


def _read_ids(source: Source, name: str) -> Column:
    """Ids as text, so that 7 in one file is 7.0 and "7" in another. None may be missing."""
    text = f"trim({text_sql(source.column(name, '--id'))})"
    sql = rf"nullif(regexp_replace({text}, '^(-?\d+)\.0+$', '\1'), '')"
    if lacking := source.rows(source.select([f"count(*) - count({sql})"]))[0][0]:
        raise InputError(f"--id: {lacking:,} rows of {source.options.file.name} have no {name!r}")
    return Column(sql, raw=True)


def _is_labelled(log: Log) -> bool:
    if log.label is None:
        return False
    query = log.source.select([f"count_if({log.columns[log.label].known_sql()})"])
    return bool(2 * log.source.rows(query)[0][0] > log.rows)


@contextlib.contextmanager
def _naming(path: Path) -> Any:
    """Say which of several files a fault is in."""
    try:
        yield
    except InputError as error:
        named = path.name in str(error)
        raise InputError(str(error) if named else f"{path.name}: {error}") from None
