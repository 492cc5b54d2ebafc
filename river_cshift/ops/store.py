"""Saving a model atomically, and loading one of any format."""

from __future__ import annotations

import glob
import gzip
import json
import os
import tempfile
import warnings
import zlib
from pathlib import Path
from typing import Any

import river

from . import container
from .flatten import flatten
from .rebuild import rebuild

StrPath = str | os.PathLike[str]

FORMAT = 2
_KIND = "river-cshift model"


def save(model: Any, path: StrPath) -> None:
    """Save a model, so that `path` holds the old file or the new one whenever the process dies.

    A model keeps recent rows, so only the file's owner may read it. Subscribers are not saved.

    Parameters
    ----------
    model
        A detector, a classifier, or anything else that pickles.
    path
        The file. Its folder is made if need be.
    """
    path = Path(path)
    header = {"kind": _KIND, "format": FORMAT, "river": river.__version__}
    flat = flatten(model)
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(".part", f".{path.name}.", path.parent)
    try:
        with open(handle, "wb") as file:
            container.write(file, header, flat)
            file.flush()
            os.fsync(handle)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    if os.name == "posix":  # the new name must outlive a power cut too
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def load(path: StrPath, *, allow_pickle: bool = True) -> Any:
    """Load what `save` wrote, in this version or an earlier one.

    **Only load files you trust**, unless `allow_pickle` is False: a pickle can run any code.

    Parameters
    ----------
    path
        The file.
    allow_pickle
        Whether to load a file that holds a pickle: one with objects of your own, such as a wrapped
        model, or one of format 1.

    Raises
    ------
    ValueError
        If the file is not a saved model, is damaged, has a format that this version cannot read, or
        holds a pickle that is not allowed.
    """
    with open(path, "rb") as file:
        first = file.readline(1_000)
        if not first.startswith(container.SIGNATURE):
            header = _header(path, first, 1)
            return _load_format_1(path, header, file.read(), allow_pickle)
        members = container.read_members(first + file.read())
    if members is None:
        raise _damaged(path)
    manifest = _header(path, container.manifest_text(members), FORMAT)
    if (flat := container.read_flat(manifest, members)) is None:
        raise _damaged(path)
    _check_pickle(path, bool(flat.pickled), allow_pickle)
    _check_river(path, manifest, stacklevel=3)
    return rebuild(flat, path)


def check_format(path: StrPath, record: dict[str, Any], readable: int) -> None:
    if record.get("format") != readable:
        raise ValueError(
            f"{path} has format {record.get('format')!r}, but this version of river-cshift reads "
            f"format {readable}"
        )


def remove_drafts(path: Path) -> None:
    """Remove what a process left behind if it was killed while saving to `path`."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.*.part"):
        draft.unlink()


def _load_format_1(path: StrPath, header: dict[str, Any], rest: bytes, allow_pickle: bool) -> Any:
    """Format 1 is a line of JSON, and then one compressed pickle."""
    from .format1 import convert

    try:  # all of it, so that the checksum is verified before anything is unpickled
        body = gzip.decompress(rest)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        body = b""
    if not body:
        raise _damaged(path)
    _check_pickle(path, True, allow_pickle)
    _check_river(path, header, stacklevel=4)
    return convert(body)


def _header(path: StrPath, text: bytes, readable: int) -> dict[str, Any]:
    try:
        header = json.loads(text)
    except ValueError:
        header = None
    if not isinstance(header, dict) or header.get("kind") != _KIND:
        raise ValueError(f"{path} was not written by river_cshift.ops.save")
    if header.get("format") != readable:
        raise ValueError(
            f"{path} has format {header.get('format')!r}, but this version of river-cshift reads "
            f"formats 1 to {FORMAT}"
        )
    return header


def _damaged(path: StrPath) -> ValueError:
    return ValueError(f"{path} is damaged or cut short")


def _check_pickle(path: StrPath, has_pickle: bool, allowed: bool) -> None:
    if has_pickle and not allowed:
        raise ValueError(
            f"{path} holds a pickle, which can run any code; if you trust the file, load it with "
            "allow_pickle=True"
        )


def _check_river(path: StrPath, header: dict[str, Any], stacklevel: int) -> None:
    if header.get("river") != river.__version__:
        warnings.warn(
            f"{path} was saved with river {header.get('river')}, and this is {river.__version__}; "
            "a wrapped model may behave differently",
            stacklevel=stacklevel,
        )
