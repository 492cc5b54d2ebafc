"""Runs a task over a log, or over each of its tenants, and writes the results."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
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
from ..report.tables import TABLES
from ..report.text import printable
from ..report.trail import rows_to_date
from .exits import BAD_INPUT, InputError, blame_input, exit_code
from .feed import Feed
from .intake import LEDGER, open_stream
from .log import open_log
from .options import PER_CALL, AuditOptions, Options, quoted
from .table import digest
from .task import Task

PAGE, DATA, EVENTS = "report.html", "report.json", "events.jsonl"
_RESULTS = (PAGE, DATA, EVENTS, *TABLES)
_ALARMS_SHOWN = 5
_WHOLE_WORDS: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}


@dataclass(frozen=True)
class Outcome:
    report: Report
    table: list[str]
    notes: list[str]
    reading: list[str]  # those notes that all tenants share


def execute(kind: type[Task], options: Options) -> int:
    """Run a command, print its result and return its exit code."""
    outcomes = carry_out(kind, options)
    if options.by is None:
        show(outcomes[None])
    else:
        _say(*(f"{_tenant_name(options.by, t)}: {o.report.summary}" for t, o in outcomes.items()))
        _say("", *next(iter(outcomes.values())).reading)
    _say(f"Report: {options.out / PAGE}")
    code = exit_code(outcome.report for outcome in outcomes.values())
    if code == BAD_INPUT:
        fix = "more labels" if getattr(options, "reference", None) else "a shorter --warm-up"
        print(f"Not enough data to judge. Try more rows, or {fix}.", file=sys.stderr)
    return code


def carry_out(
    kind: type[Task], options: Options, publish: bool = True
) -> dict[str | None, Outcome]:
    """Each tenant's outcome, or the only one under None. To `publish` is to write the files."""
    _check(options, publish)
    # Other machines must find the same files, whatever their working directory.
    options = dataclasses.replace(
        options, out=options.out.absolute(), state=options.state and options.state.absolute()
    )
    with _open(kind, options) as (log, key):
        if options.by is None:
            return {None: perform(kind, log, key, publish=publish)}
        return _perform_by(kind, log, key, options.by, publish)


def perform(
    kind: type[Task],
    log: Feed,
    key: str = "",
    folder: str = "",
    name: str = "",
    publish: bool = True,
) -> Outcome:
    """Feed a log to a new or resumed task, and write its report."""
    options, task, run = log.options, kind(log), None
    out = options.out / folder
    with contextlib.ExitStack() as stack:
        if options.state:
            with blame_input():
                run = ops.Run(options.state / folder, task, every=1, key=key)  # after each batch
            task = stack.enter_context(run).model
        # A resumed task may have begun with a column that is now known to hold identifiers.
        dropped = [name for name in task.inputs if name not in (*log.features, *log.sensitive)]
        if publish:
            _clear(out)
            if not run:
                task.subscribe(ops.EventLog(out / EVENTS))
        _feed(task, log, run, dropped, quiet=bool(folder))
        if run and publish:
            shutil.copyfile(run.log.path, out / EVENTS)

    report = log.complete(task.model.report)
    if not report.dates:  # a classifier is given no times
        dates = log.dates(rows_to_date(report) or [1])
        report = dataclasses.replace(report, dates={row: str(day) for row, day in dates.items()})
    notes = [*task.findings(), *_date_notes(log, report), *log.notes]
    if dropped:
        notes.append(
            f"The run in --state began with {quoted(dropped)}, now left out. Use a new folder to "
            "leave them out of its earlier rows too."
        )
    if publish:
        source = _source_name(options) + (f", where {name}" if name else "")
        (out / DATA).write_text(report.to_json(indent=1), encoding="utf-8")
        report.to_csv(out)
        report.to_html(
            out / PAGE, title=task.title, source=source, notes=notes, baseline=task.baseline()
        )
    return Outcome(report, task.table(), notes, log.notes)


def _feed(task: Task, log: Feed, run: ops.Run | None, dropped: list[str], quiet: bool) -> None:
    start = run.position if run else 0
    if start > log.rows:
        raise InputError("the files in --state do not belong together; restore one whole backup")
    # What is accepted is what the user has seen, so it comes before any new rows.
    accept = isinstance(log.options, AuditOptions) and log.options.accept_reference
    if accept and start:
        _accept(task)
    with tqdm(
        total=log.rows, initial=start, unit=" rows", leave=False, disable=quiet or None
    ) as bar:
        for batch in log.batches(start, task.batch_cells, True):
            task.feed(batch.assign(**dict.fromkeys(dropped)))
            if run:
                run.advance(len(batch))
            bar.update(len(batch))
    task.flush()
    if accept and not start and not quiet:  # a tenant that is new has shown the user nothing
        _accept(task)
    if run:
        run.save()


def _accept(task: Task) -> None:
    if task.model.n_rows >= task.model.warm_up:  # before that, every row is the reference anyway
        task.model.accept_reference()


def _check(options: Options, publish: bool) -> None:
    if isinstance(options, AuditOptions):
        options.check()
    if options.by is None and (options.jobs or options.scheduler):
        raise InputError("--jobs and --scheduler share out tenants, so they need --by")
    if not publish:
        return
    results = [(options.out / name).resolve() for name in _RESULTS]
    for file in options.inputs():
        if file.resolve() in results:
            raise InputError(f"the results would overwrite {file}; choose another --out")
    if options.state and options.state.resolve() == options.out.resolve():
        raise InputError("--state holds recent rows, so keep it apart from the report in --out")


@contextlib.contextmanager
def _open(kind: type[Task], options: Options) -> Iterator[tuple[Feed, str]]:
    """The rows, and the key of a run over them."""

    def check(log: Feed) -> None:
        with blame_input():
            kind(log)  # refuses bad settings before any old result is removed

    if isinstance(options, AuditOptions) and (options.id or len(options.inputs()) > 1):
        if options.scheduler and not options.state:
            raise InputError("--scheduler needs --state here, in a folder that its workers see")
        with open_stream(options, check) as stream:
            yield stream, stream.key
    else:
        if options.state and (options.state / LEDGER).exists():
            raise InputError(f"{options.state} was begun with other settings: --id, or more files")
        check(log := open_log(options))
        yield log, _fingerprint(options) if options.state else ""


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


def _perform_by(
    kind: type[Task], log: Feed, key: str, by: str, publish: bool
) -> dict[str | None, Outcome]:
    options, tenants = log.options, log.tenants(by)
    if publish:
        _clear(options.out)
    with _cluster(options.scheduler):
        work = functools.partial(_perform_tenant, kind, key, publish)
        outcomes = ops.by_tenant(work, tenants, n_jobs=options.jobs or -1)
    if publish:
        entries = {
            _tenant_name(by, tenant): (outcome.report, f"{ops.folder_name(tenant)}/{PAGE}")
            for tenant, outcome in outcomes.items()
        }
        html.index(entries, options.out / PAGE)
    return dict(outcomes)


def _perform_tenant(
    kind: type[Task], key: str, publish: bool, tenant: str | None, log: Feed
) -> Outcome:
    name = _tenant_name(log.options.by, tenant)
    return perform(kind, log, key, ops.folder_name(tenant), name, publish)


def _source_name(options: Options) -> str:
    others = isinstance(options, AuditOptions) and (options.more or (options.id and options.state))
    return options.file.name + (" and the job's other files" if others else "")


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
    # An option added after 0.1.0 counts only when it is set, so that older folders still match.
    free = {
        *PER_CALL,
        *({"category", "separator", "score", "id", "period"} - {*options.settings()}),
    }
    return (
        f"{digest(options.file)} {[item for item in vars(options).items() if item[0] not in free]}"
    )


def _clear(folder: Path) -> None:
    """Remove earlier results, which a run that fails would leave to pass for its own."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in _RESULTS:
        (folder / name).unlink(missing_ok=True)


def _date_notes(log: Feed, report: Report) -> list[str]:
    dates = log.dates([1, report.warm_up, *(alarm.row for alarm in report.alarms), report.rows])
    listed = "; ".join(f"row {row:,} is on {date}" for row, date in dates.items())
    return [f"Rows are in order of {log.options.time}: {listed}."] if dates else []


def _say(*lines: str) -> None:
    for line in lines:
        print(textwrap.fill(printable(line), 100, subsequent_indent="  ", **_WHOLE_WORDS))
