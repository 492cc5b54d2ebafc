"""Downloading files, and opening them inside archives."""

from __future__ import annotations

import contextlib
import fnmatch
import gzip
import http.client
import io
import pathlib
import shutil
import tempfile
import urllib.error
import urllib.request
import zipfile
from collections.abc import Iterator

from tqdm import tqdm

TIMEOUT = 30  # seconds of silence


@contextlib.contextmanager
def downloading(url: str, target: pathlib.Path) -> Iterator[pathlib.Path]:
    """Fetch `url` to a temporary file, which becomes `target` if the block succeeds.

    Reading the file inside the block keeps an error page out of the cache.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
        path = pathlib.Path(folder, target.name)
        try:
            _fetch(url, path)
            yield path
        except (OSError, ValueError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError):
                error.close()
            raise ConnectionError(
                f"could not download {url} ({error}). Fetch it another way and save it as "
                f"{target}, or pass directory= the folder that holds it."
            ) from error
        path.replace(target)


def _fetch(url: str, path: pathlib.Path) -> None:
    request = urllib.request.Request(url, headers={"User-Agent": "river-cshift"})
    with urllib.request.urlopen(request, timeout=TIMEOUT) as response, path.open("wb") as file:
        size = int(response.headers.get("Content-Length", 0))
        with tqdm.wrapattr(file, "write", total=size or None, desc=path.name) as counted:
            shutil.copyfileobj(response, counted)
        if file.tell() < size:
            raise ConnectionError(f"it ended after {file.tell():,} of {size:,} bytes")


def read_bytes(path: pathlib.Path, member: str = "*.csv") -> bytes:
    """A file's content, decompressed. From a zip archive, the member that matches a pattern."""
    content = path.read_bytes()
    if path.suffix == ".gz":
        return gzip.decompress(content)
    if path.suffix != ".zip":
        return content
    for found in _members(content, member):
        return found
    raise ValueError(f"the archive holds no {member}")


def _members(content: bytes, pattern: str) -> Iterator[bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if fnmatch.fnmatch(name.rpartition("/")[2], pattern):
                yield archive.read(name)
            elif name.endswith(".zip"):
                yield from _members(archive.read(name), pattern)
