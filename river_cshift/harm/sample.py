"""Encoded rows, and a window of fixed size over the latest of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..rows.counts import Array


@dataclass(slots=True)
class Sample:
    """Arrays with one entry a row."""

    marks: Array
    values: Array
    bins: Array
    rings: Array

    def __iter__(self) -> Iterator[Array]:
        return iter((self.marks, self.values, self.bins, self.rings))

    def __len__(self) -> int:
        return len(self.marks)

    def __getitem__(self, rows: slice | Array) -> Sample:
        if isinstance(rows, slice):
            return Sample(self.marks[rows], self.values[rows], self.bins[rows], self.rings[rows])
        index = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Sample(*(array.take(index, axis=0) for array in self))

    def __add__(self, other: Sample) -> Sample:
        return Sample(*map(np.concatenate, zip(self, other, strict=True)))


class Window:
    """The last `size` rows of some arrays, contiguous, in memory allocated once."""

    def __init__(self, size: int, *like: Array) -> None:
        self.size = size
        self._arrays = [np.zeros((size + size // 8, *a.shape[1:]), a.dtype) for a in like]
        self._start = self._stop = 0

    def __len__(self) -> int:
        return self._stop - self._start

    def append(self, *arrays: Array) -> None:
        n = min(len(arrays[0]), self.size)
        self._start = max(self._start, self._stop + n - self.size)
        if self._stop + n > len(self._arrays[0]):
            for kept in self._arrays:
                kept[: len(self)] = kept[self._start : self._stop]
            self._start, self._stop = 0, len(self)
        for kept, new in zip(self._arrays, arrays, strict=True):
            kept[self._stop : self._stop + n] = new[len(new) - n :]
        self._stop += n

    def last(self, n: int | None = None) -> list[Array]:
        """Views of the last `n` rows, valid until the next `append`."""
        start = self._start if n is None else max(self._start, self._stop - n)
        return [kept[start : self._stop] for kept in self._arrays]

    def drop_oldest(self, n: int) -> None:
        self._start += n
