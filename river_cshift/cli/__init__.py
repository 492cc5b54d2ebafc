"""The `river-cshift` command."""

from __future__ import annotations

import contextlib
import io
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn, TextIO

from ..report.text import printable
from .exits import BAD_INPUT, CRASH, HARM_FOUND, InputError


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run a command, and exit with its code."""
    try:
        code = _run(args)
    except Exception:
        code = CRASH
        # Python exits 1 on an uncaught error, so even a failure to tell of this one is caught.
        with contextlib.suppress(Exception):
            _report_crash()
    delivered = [_flush(stream) for stream in (sys.stdout, sys.stderr) if stream]
    sys.exit(code if all(delivered) else CRASH)


def _run(args: Sequence[str] | None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # not every console has ≥ and →
    codes: list[int] = []
    try:
        from .app import app

        app(args, prog_name="river-cshift", obj=codes)
    except SystemExit as stop:
        # Typer exits 1 on a closed pipe or an abort, but here 1 means harm and nothing else.
        codes.append(CRASH if stop.code == HARM_FOUND else int(stop.code or 0))
    except (InputError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        codes.append(BAD_INPUT)
    return codes[0]


def _report_crash() -> None:
    """Say what was raised and where. The error's own message is left out: it can quote a row."""
    error = sys.exception()
    assert error is not None
    print("Traceback (most recent call last):", file=sys.stderr)
    traceback.print_tb(error.__traceback__)
    print(
        f"river-cshift crashed ({type(error).__name__}), so there is no verdict.", file=sys.stderr
    )


def _flush(stream: TextIO) -> bool:
    """Flush now, because a failure as Python shuts down would replace the exit code."""
    try:
        stream.flush()
    except (OSError, MemoryError):
        with contextlib.suppress(Exception):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return False
    return True
