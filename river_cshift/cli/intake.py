"""Brings a call's files into the ledger: all of them, or none if any is refused."""

from __future__ import annotations

import contextlib
import dataclasses
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..ops.lock import lock_folder
from .exits import InputError, blame_input
from .layout import Layout
from .ledger import Ledger
from .log import Log
from .options import AuditOptions
from .source import connect
from .staging import Staging
from .stream import Stream
from .table import digest

LEDGER = "ledger.duckdb"
_CALLS = 12  # with --id and --state, the false-alarm rate is for this many calls like the first
# These say how a file is written, which can change from one to the next.
_FORMATS = ("missing", "skip_rows", "separator", "encoding", "decimal_mark", "time_format")


@contextlib.contextmanager
def open_stream(options: AuditOptions, check: Callable[[Log], object]) -> Iterator[Stream]:
    """Add what is new, unless `check` refuses the first log, and give all the rows so far."""
    with contextlib.ExitStack() as stack:
        folder = options.state or Path(stack.enter_context(_scratch()))
        with blame_input():
            stack.callback(lock_folder(folder))
        path = folder / LEDGER
        if not path.exists() and any(folder.glob("model.cshift")):
            raise InputError(f"{folder} holds a run with other settings or data; use a new folder")
        # Without --state, or before its first call has succeeded, there is nothing to keep.
        fresh = not path.exists()
        try:
            with connect(path) as connection, _scratch() as scratch:
                path.chmod(0o600)  # it holds rows
                connection.begin()
                facts, notes = _add(Ledger(connection), options, Path(scratch), check)
                connection.commit()
        except BaseException:
            for name in (LEDGER, f"{LEDGER}.wal") if fresh else ():
                (folder / name).unlink(missing_ok=True)
            raise
        kept = facts["sensitive"], facts["horizon"], facts["totals"]
        yield Stream(options, path, facts["key"], Layout(**facts["layout"]), *kept, notes)


def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="cshift-")


def _add(
    ledger: Ledger, options: AuditOptions, scratch: Path, check: Callable[[Log], object]
) -> tuple[dict[str, Any], list[str]]:
    """Returns the ledger's facts, and the notes on how the files were read."""
    reference = digest(options.reference) if options.reference else None
    decisions = {digest(path): path for path in options.decisions()}
    # One file can hold both decisions and their outcomes.
    outcomes = {f"outcomes {digest(path)}": path for path in options.outcomes or ()}
    settings = {name: repr(v) for name, v in options.settings().items() if name not in _FORMATS}
    facts = ledger.read_facts() or {
        "key": uuid.uuid4().hex,
        "settings": settings,
        "reference": reference,
        "layout": {},
        "files": [],
        "calls": 0,
        "notes": [],
        "totals": {"repeated": 0},
    }
    _check_settings(facts, settings, reference, options)
    first, seen = not facts["calls"], {*facts["files"], facts["reference"]}
    new, labels = (
        [p for d, p in files.items() if d not in seen] for files in (decisions, outcomes)
    )
    if new and not first and not options.id:
        raise InputError(f"{options.state} holds other data, and takes new files only with --id")

    staged = Staging(options, Layout(**facts["layout"]), scratch)
    staged.read(options.reference if first else None, new, labels)
    if first:
        assert staged.first is not None
        check(staged.first)
        facts |= {"sensitive": staged.first.sensitive, "notes": list(staged.notes)}
    again, repeated = ledger.add(staged, facts["calls"])
    if new and (names := facts["sensitive"]):
        start = len(staged.layout.features or ())
        ledger.check_groups([f"c{start + k}" for k in range(len(names))], names)
    if first:
        facts["horizon"] = ledger.size() * (_CALLS if options.id and options.state else 1)
    facts["totals"] = ledger.totals() | {"repeated": facts["totals"]["repeated"] + repeated}
    facts["files"] = sorted({*facts["files"], *decisions, *outcomes})
    facts |= {"layout": dataclasses.asdict(staged.layout), "calls": facts["calls"] + 1}
    ledger.write_facts(facts)

    notes = list(dict.fromkeys([*facts["notes"], *staged.notes]))
    if facts["reference"] in decisions:
        notes.append(f"{decisions[facts['reference']].name} is the reference, and counts as that.")
    if again:
        notes.append(f"Decisions that had been given before, and count once: {again:,}.")
    return facts, notes


def _check_settings(
    facts: dict[str, Any], settings: dict[str, str], reference: str | None, options: AuditOptions
) -> None:
    fixed = facts["settings"]
    changed = [name for name in fixed | settings if fixed.get(name) != settings.get(name)]
    if reference not in (None, facts["reference"]):
        changed.append("reference")
    if changed:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in changed)
        raise InputError(
            f"{options.state} was begun with other settings: {flags} must stay as at the first "
            "call. To change a setting, use a new folder and give all the files again."
        )
