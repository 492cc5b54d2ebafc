"""The zip of a saved model: `manifest.json`, `arrays/N.npy` and perhaps `objects.pickle`."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from typing import IO, Any

import numpy as np

from .flatten import Flat

SIGNATURE = b"PK"
_MANIFEST, _PICKLE = "manifest.json", "objects.pickle"
# Which of these a damaged zip raises depends on the byte that was hit.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def write(file: IO[bytes], header: dict[str, Any], flat: Flat) -> None:
    arrays = [f"arrays/{k}.npy" for k in range(len(flat.arrays))]
    manifest = header | {"arrays": arrays, "pickle": _PICKLE if flat.pickled else None}
    manifest |= {"root": flat.root, "nodes": flat.nodes}
    text = json.dumps(manifest, allow_nan=False, check_circular=False, separators=(",", ":"))
    # A run saves at every event, so speed counts for more than size.
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(_MANIFEST, "w", force_zip64=True) as member:
            member.write(text.encode())
        for name, array in zip(arrays, flat.arrays, strict=True):
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        if flat.pickled:
            with archive.open(_PICKLE, "w", force_zip64=True) as member:
                member.write(flat.pickled)


def read_members(data: bytes) -> dict[str, bytes] | None:
    """Every member, with its checksum verified; None if the zip is damaged."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    except _DAMAGE:
        return None


def manifest_text(members: dict[str, bytes]) -> bytes:
    return members.get(_MANIFEST, b"")


def read_flat(manifest: dict[str, Any], members: dict[str, bytes]) -> Flat | None:
    """The graph; None if a part of it is lacking, or an array is not plain data."""
    try:
        files = (io.BytesIO(members[name]) for name in manifest["arrays"])
        arrays = [np.load(file, allow_pickle=False) for file in files]
        pickled = members[manifest["pickle"]] if manifest["pickle"] else b""
        return Flat(manifest["root"], manifest["nodes"], arrays, pickled)
    except (KeyError, ValueError, EOFError):
        return None
