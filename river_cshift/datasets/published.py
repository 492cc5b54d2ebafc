"""What the real data sets share: finding the file, and turning its table into a stream."""

from __future__ import annotations

import abc
import functools
import io
import os
import pathlib
import urllib.parse
import zipfile
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from river.datasets import base

from ..data.values import Row
from .files import downloading

if TYPE_CHECKING:
    import pandas as pd

Directory = str | os.PathLike[str] | None


class Published(base.Dataset[tuple[Row, bool]]):
    """A real data set, read on first use from `directory` or else from the download cache."""

    sensitive: str
    target: str
    url: str
    _folder: str  # the sub-folder that is also searched

    def __init__(self, n_features: int, directory: Directory) -> None:
        super().__init__(base.BINARY_CLF, n_features, n_classes=2)
        del self.n_samples  # uncovers the property: the count is known only from the file
        self.directory = directory

    @property
    @abc.abstractmethod
    def _filenames(self) -> list[str]:
        """The names that the file may have, with or without ".gz"; the publisher's first."""

    @abc.abstractmethod
    def _read(self, path: pathlib.Path) -> pd.DataFrame:
        """The features and the target, in the stream's order."""

    @functools.cached_property
    def n_samples(self) -> int:  # type: ignore[override]
        """The number of rows. Asking for it reads the data."""
        return len(self._frame)

    def __iter__(self) -> Iterator[tuple[Row, bool]]:
        names = list(self._frame)
        for values in zip(*(self._frame[name].tolist() for name in names), strict=True):
            x = {name: v for name, v in zip(names, values, strict=True) if v == v}  # drops NaN
            yield x, x.pop(self.target)

    def to_frame(self) -> tuple[pd.DataFrame, pd.Series]:
        """The features and the labels, in the stream's order. Missing values are NaN."""
        frame = self._frame.copy()
        return frame, frame.pop(self.target)

    @property
    def _cache(self) -> pathlib.Path:
        return pathlib.Path(base.get_data_home(), type(self).__name__)

    @functools.cached_property
    def _frame(self) -> pd.DataFrame:
        folder = self._cache if self.directory is None else pathlib.Path(self.directory)
        if path := self._find(folder.expanduser()):
            frame = self._parse(path)
        elif self.directory is None:
            frame = self._download()
        else:
            raise FileNotFoundError(
                f"found none of {', '.join(self._filenames)} in {folder}. Put {self.url} there, "
                "or leave out directory= to download it."
            )
        return frame.reset_index(drop=True)

    def _find(self, folder: pathlib.Path) -> pathlib.Path | None:
        paths = [
            place / (name + suffix)
            for place in (folder, folder / self._folder)
            for name in self._filenames
            for suffix in ("", ".gz")
        ]
        return next((path for path in (folder, *paths) if path.is_file()), None)

    def _parse(self, path: pathlib.Path) -> pd.DataFrame:
        try:
            return self._read(path)
        except (KeyError, ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error) as error:
            cause = f"missing column {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"cannot read {path} as {type(self).__name__}: {cause}") from error

    def _download(self) -> pd.DataFrame:
        with downloading(self.url, self._cache / self._filenames[0]) as path:
            return self._parse(path)

    @property
    def _repr_content(self) -> dict[str, str]:
        # Without the number of rows, so that printing never starts a download.
        return {
            "Name": type(self).__name__,
            "Task": self.task,
            "Features": str(self.n_features),
            "Sensitive": self.sensitive,
            "Source": str(self.directory or urllib.parse.urlsplit(self.url).netloc),
        }


def read_csv(content: bytes, **options: Any) -> pd.DataFrame:
    """A table from the content of a CSV file."""
    import pandas as pd

    return pd.read_csv(io.BytesIO(content), low_memory=False, **options)


def as_bool(labels: pd.Series, true: Any, false: Any) -> pd.Series:
    """Labels as bools. Any third value is an error, so that a cut-off line is not a negative."""
    odd = labels[~labels.isin([true, false])]
    if len(odd):
        raise ValueError(f"{labels.name} must be {true!r} or {false!r}, found {odd.tolist()[0]!r}")
    return labels == true
