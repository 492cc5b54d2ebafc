"""Saved models: a line of JSON that names the format, then a compressed pickle."""

from __future__ import annotations

import glob
import gzip
import json
import os
import pickle
import tempfile
import warnings
import zlib
from pathlib import Path
from typing import Any

import river

StrPath = str | os.PathLike[str]

FORMAT = 1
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
    header = json.dumps({"kind": _KIND, "format": FORMAT, "river": river.__version__})
    body = gzip.compress(pickle.dumps(model, protocol=5), compresslevel=1, mtime=0)
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(".part", f".{path.name}.", path.parent)
    try:
        with open(handle, "wb") as file:
            file.write(header.encode() + b"\n" + body)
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


def load(path: StrPath) -> Any:
    """Load what `save` wrote. **Only load files you trust:** a pickle can run any code.

    Raises
    ------
    ValueError
        If the file is not a saved model, is damaged, or has a format that this version cannot read.
    """
    with open(path, "rb") as file:
        try:
            header = json.loads(file.readline(1_000))
        except ValueError:
            header = None
        if not isinstance(header, dict) or header.get("kind") != _KIND:
            raise ValueError(f"{path} was not written by river_cshift.ops.save")
        check_format(path, header, FORMAT)
        try:  # all of it, so that the checksum is verified before anything is unpickled
            body = gzip.decompress(file.read())
        except (EOFError, gzip.BadGzipFile, zlib.error):
            body = b""
    if not body:
        raise ValueError(f"{path} is damaged or cut short")
    if header.get("river") != river.__version__:
        warnings.warn(
            f"{path} was saved with river {header.get('river')}, and this is {river.__version__}; "
            "a wrapped model may behave differently",
            stacklevel=2,
        )
    return pickle.loads(body)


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
