"""`audit` as a function."""

from __future__ import annotations

import dataclasses
import enum
import os
import tempfile
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa
import pyarrow.parquet as pq
import typer

from .._checks import check_choice, check_count, check_type
from . import job
from .audit import Audit
from .exits import InputError
from .options import AuditOptions, read_separator


def audit(decisions: Any, *, reference: Any = None, outcomes: Any = None, **flags: Any) -> Any:
    """Look for harm in logged decisions, as `river-cshift audit` does.

    Parameters
    ----------
    decisions
        A path, a pandas, polars or Arrow frame, or a list of these.
    reference
        A path or a frame: rows on which the model is trusted, such as its validation set.
    outcomes
        As `decisions`: labels, which are joined to the decisions by `id`.
    flags
        The command's other flags, such as `prediction="approved"` or `min_ratio=0.8`. One that can
        be repeated takes a value or a list, and `bands` also takes `{"age": [25, 60]}`. Files are
        written only if `out` is given.

    Returns
    -------
    Report
        With `by`, a dict of each tenant's report.

    Raises
    ------
    ValueError
        If the input is bad. A `state` folder is then left as it was.

    Examples
    --------
    >>> import pandas as pd
    >>> import river_cshift

    >>> log = pd.DataFrame({"day": pd.date_range("2026-01-01", periods=59), "approved": 1})
    >>> report = river_cshift.audit(log, prediction="approved", time="day", period="month")
    >>> [(period.name, period.rows, period.verdict) for period in report.periods]
    [('2026-01', 31, 'not enough data'), ('2026-02', 28, 'not enough data')]
    """
    hints = typing.get_type_hints(AuditOptions)
    if unknown := sorted(flags.keys() - (hints.keys() - {"file", "more"})):
        raise TypeError(f"audit() got an unexpected keyword argument {unknown[0]!r}")
    if flags.get("prediction") is None:
        raise TypeError("audit() needs prediction, the name of the column of decisions")
    given = {name: _read_flag(name, v, hints[name]) for name, v in flags.items() if v is not None}
    with tempfile.TemporaryDirectory(prefix="cshift-") as folder:
        files, references, labels = (
            [_as_file(part, Path(folder), f"{name}-{k}") for k, part in enumerate(_listed(data), 1)]
            for name, data in (
                ("decisions", decisions),
                ("reference", reference),
                ("outcomes", outcomes),
            )
        )
        if not files or len(references) > 1:
            raise ValueError("audit() needs decisions, and takes at most one reference")
        given |= {"file": files[0], "more": files[1:], "outcomes": labels}
        options = AuditOptions(reference=next(iter(references), None), **given)
        try:
            results = job.carry_out(Audit, options, publish="out" in given)
        except InputError as error:
            raise ValueError(str(error)) from None
    reports = {
        tenant: dataclasses.replace(each.report, notes=(*each.report.notes, *each.notes))
        for tenant, each in results.items()
    }
    return reports if options.by else reports[None]


def _read_flag(name: str, value: Any, hint: Any) -> Any:
    """A keyword's value as the command line would give it."""
    kind = next((k for k in typing.get_args(hint) if k is not type(None)), hint)
    if name == "bands" and isinstance(value, Mapping):
        return [f"{column}={','.join(map(str, _values(cuts)))}" for column, cuts in value.items()]
    if name == "separator":
        try:
            return read_separator(value)
        except typer.BadParameter as error:
            raise ValueError(f"separator: {error}") from None
    if typing.get_origin(kind) is list:
        return list(map(str, _values(value)))
    if issubclass(kind, enum.Enum):
        check_choice(name, value, [choice.value for choice in kind])
    elif kind is int:
        check_count(name, value, int(name not in ("seed", "skip_rows")), 2**63)
    elif kind is bool:
        check_type(name, value, bool)
    return kind(value)


def _values(value: Any) -> Iterable[Any]:
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _listed(data: Any) -> list[Any]:
    several = isinstance(data, list | tuple | typing.Iterator)
    return [] if data is None else list(data) if several else [data]


def _as_file(data: Any, folder: Path, name: str) -> Path:
    """A path as it is, or a frame as a Parquet file."""
    if isinstance(data, str | os.PathLike):
        return Path(data)
    frame = nw.from_native(data, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"expected a path or a data frame, got {type(data).__name__}")
    if nw.dependencies.is_pandas_dataframe(data):
        named = any(level and level not in data.columns for level in data.index.names)
        data = data.reset_index(drop=not named).rename(columns=str)
        table = pa.table({column: _as_array(cells) for column, cells in data.items()})
    else:
        table = frame.to_arrow()
    pq.write_table(table, path := folder / f"{name}.parquet")
    return path


def _as_array(cells: Any) -> Any:
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):  # mixed types are read as text, as in a CSV file
        return pa.array(cells.astype("string"))
