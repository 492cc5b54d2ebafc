"""Runs a task over a log, or over each of its tenants, and writes the results."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import shutil
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .. import ops
from ..report import html
from ..report.model import Report
from ..report.text import printable
from .exits import BAD_INPUT, InputError, blame_input, exit_code
from .log import Log, open_log
from .options import Options, quoted
from .task import Task

PAGE, DATA, EVENTS = "report.html", "report.json", "events.jsonl"
_ALARMS_SHOWN = 5
_WHOLE_WORDS: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}


@dataclass(frozen=True)
class Outcome:
    report: Report
    table: list[str]
    notes: list[str]


def execute(kind: type[Task], options: Options) -> int:
    """Run a command, print its result and return its exit code."""
    if options.by is None and (options.jobs or options.scheduler):
        raise InputError("--jobs and --scheduler share out tenants, so they need --by")
    if options.file.resolve() in [(options.out / n).resolve() for n in (PAGE, DATA, EVENTS)]:
        raise InputError(f"the results would overwrite {options.file}; choose another --out")
    if options.state and options.state.resolve() == options.out.resolve():
        raise InputError("--state holds recent rows, so keep it apart from the report in --out")
    # Other machines must find the same files, whatever their working directory.
    placed = dataclasses.replace(
        options, out=options.out.absolute(), state=options.state and options.state.absolute()
    )
    log = open_log(placed)
    with blame_input():
        kind(log)  # refuses bad settings before any old result is removed
    key = _fingerprint(options) if options.state else ""
    if options.by is None:
        outcome = perform(kind, log, key)
        reports = [outcome.report]
        show(outcome)
    else:
        reports = _perform_by(kind, log, key, options.by)
        _say(*log.notes)
    _say(f"Report: {options.out / PAGE}")
    code = exit_code(reports)
    if code == BAD_INPUT:
        print("Not enough data to judge. Try more rows, or a shorter --warm-up.", file=sys.stderr)
    return code


def perform(kind: type[Task], log: Log, key: str = "", folder: str = "", name: str = "") -> Outcome:
    """Feed a log to a new or resumed task, and write its report."""
    options, task, run = log.source.options, kind(log), None
    out = options.out / folder
    if options.state:
        with blame_input():
            run = ops.Run(options.state / folder, task, every=1, key=key)  # after each batch
        task = run.model
    # A resumed task may have begun with a column that is now known to hold identifiers.
    dropped = [name for name in task.inputs if name not in log.columns]
    _clear(out)
    if not run:
        task.subscribe(ops.EventLog(out / EVENTS))
    start, hidden = run.position if run else 0, True if folder else None
    with tqdm(total=log.rows, initial=start, unit=" rows", leave=False, disable=hidden) as bar:
        for batch in log.batches(start, task.batch_cells):
            task.feed(batch.assign(**dict.fromkeys(dropped)))
            if run:
                run.advance(len(batch))
            bar.update(len(batch))
    task.flush()
    if run:
        run.save()
        shutil.copyfile(run.log.path, out / EVENTS)

    report = task.model.report
    notes = [*task.findings(), *_date_notes(log, report), *log.notes]
    if dropped:
        notes.append(
            f"The run in --state began with {quoted(dropped)}, now left out. Use a new folder to "
            "leave them out of its earlier rows too."
        )
    source = options.file.name + (f", where {name}" if name else "")
    (out / DATA).write_text(report.to_json(indent=1), encoding="utf-8")
    report.to_html(
        out / PAGE, title=task.title, source=source, notes=notes, baseline=task.baseline()
    )
    return Outcome(report, task.table(), notes)


def show(outcome: Outcome, notes: bool = True) -> None:
    """Print the verdict, the alarms behind it and how the file was read."""
    report = outcome.report
    _say(report.summary)
    earlier = [alarm.summary for alarm in report.alarms if alarm.summary not in report.summary]
    _say(*(f"- {summary}" for summary in earlier[:_ALARMS_SHOWN]))
    if report.n_alarms > _ALARMS_SHOWN + 1:
        _say(f"There were {report.n_alarms:,} alarms in all.")
    for block in (outcome.table, [*report.notes, *outcome.notes] if notes else []):
        if block:
            _say("", *block)


def _perform_by(kind: type[Task], log: Log, key: str, by: str) -> list[Report]:
    options, tenants = log.source.options, log.tenants(by)
    _clear(options.out)
    with _cluster(options.scheduler):
        work = functools.partial(_perform_tenant, kind, key)
        reports = ops.by_tenant(work, tenants, n_jobs=options.jobs or -1)
    entries = {
        _tenant_name(by, tenant): (report, f"{ops.folder_name(tenant)}/{PAGE}")
        for tenant, report in reports.items()
    }
    html.index(entries, options.out / PAGE)
    _say(*(f"{name}: {report.summary}" for name, (report, _) in entries.items()), "")
    return list(reports.values())


def _perform_tenant(kind: type[Task], key: str, tenant: str | None, log: Log) -> Report:
    name = _tenant_name(log.source.options.by, tenant)
    return perform(kind, log, key, ops.folder_name(tenant), name).report


def _tenant_name(by: str | None, tenant: str | None) -> str:
    return f"{by} is missing" if tenant is None else f"{by} = {tenant}"


@contextlib.contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs: pip install 'river-cshift[dask]'") from None
    with blame_input():
        client = Client(address)
    with client, joblib.parallel_config("dask"):
        yield


def _fingerprint(options: Options) -> str:
    """Identifies the data and every option that can change the result."""
    free: tuple[str, ...] = ("file", "out", "state", "jobs", "scheduler")
    with open(options.file, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    # An option added after 0.1.0 counts only when it is set, so that older folders still match.
    free += tuple(name for name in ("category", "separator") if not getattr(options, name))
    return f"{digest} {[item for item in vars(options).items() if item[0] not in free]}"


def _clear(folder: Path) -> None:
    """Remove earlier results, which a run that fails would leave to pass for its own."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (PAGE, DATA, EVENTS):
        (folder / name).unlink(missing_ok=True)


def _date_notes(log: Log, report: Report) -> list[str]:
    dates = log.dates([1, report.warm_up, *(alarm.row for alarm in report.alarms), log.rows])
    listed = "; ".join(f"row {row:,} is on {date}" for row, date in dates.items())
    return [f"Rows are in order of {log.source.options.time}: {listed}."] if dates else []


def _say(*lines: str) -> None:
    for line in lines:
        print(textwrap.fill(printable(line), 100, subsequent_indent="  ", **_WHOLE_WORDS))
