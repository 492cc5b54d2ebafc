"""The `river-cshift` command."""

from __future__ import annotations

import io
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from .exits import BAD_INPUT, CRASH, HARM_FOUND, InputError, printable


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run a command, and exit with its code."""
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
    except Exception:
        traceback.print_exc()
        print("river-cshift crashed, so there is no verdict.", file=sys.stderr)
        codes.append(CRASH)
    sys.exit(codes[0])
