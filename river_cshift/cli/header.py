"""A table's header: the row that holds the columns which the flags name."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence

from ..data.identifiers import is_personal
from .exits import InputError
from .options import Options

HEAD_ROWS = 100  # how far down a header is looked for


def key(name: str) -> str:
    """As in SQL, a name's letter case does not matter; nor do the spaces around it."""
    return name.strip().lower()


def matches(row: Iterable[str], options: Options) -> int:
    """How many of the columns that the flags name are in a row."""
    return len({key(name) for _, name in options.columns()} & {*map(key, row)})


def locate(head: Sequence[list[str]], options: Options) -> int | None:
    """The header's place among the first rows, or None if the flags name columns by number."""
    counts = [matches(row, options) for row in head]
    if any(counts):
        return counts.index(max(counts))
    if all(re.fullmatch(r"column\d+", key(name)) for _, name in options.columns()):
        return None
    # These rows may be people's, so none of their cells is shown unless the user all but typed it.
    flag, name = options.columns()[0]
    last = numbered(max([1, *map(len, head)]))[-1]
    hint = suggest(name, [cell for row in head[:1] for cell in row], 0.8) or (
        "No header was found: no row near the top names the columns. Check --separator, "
        f"--encoding and --skip-rows, or use names such as {last!r}, counting from 0."
    )
    raise InputError(f"{flag}: {options.file.name} has no column {name!r}. {hint}")


def suggest(name: str, names: Iterable[str], likeness: float) -> str | None:
    keys = {key(other): other.strip() for other in names if not is_personal(other)}
    close = difflib.get_close_matches(key(name), keys, n=1, cutoff=likeness)
    return f"Did you mean {keys[close[0]]!r}?" if close else None


def numbered(width: int) -> list[str]:
    """Names for columns that have none."""
    return [f"column{k:0{len(str(width - 1))}}" for k in range(width)]


def distinct(header: Sequence[str]) -> list[str]:
    """A name for each column: a blank one is numbered, and a repeated one gets a suffix."""
    names: dict[str, str] = {}
    for cell, number in zip(header, numbered(len(header)), strict=True):
        name = stem = cell.replace("\0", "").strip() or number
        repeats = 0
        while key(name) in names:
            repeats += 1
            name = f"{stem}_{repeats}"
        names[key(name)] = name
    return list(names.values())
