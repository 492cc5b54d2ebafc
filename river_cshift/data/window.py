"""The latest encoded rows, in bounded memory."""

from __future__ import annotations

import numpy as np

from .batch import Batch
from .counts import Array
from .encoder import Encoded


class Window:
    """The last `size` rows, contiguous, in memory that is allocated once.

    Each row can carry `extra` arrays beside it. `n_seen` counts all rows ever appended, so it
    serves as a clock.
    """

    def __init__(self, size: int, like: Batch[Encoded], *extra: Array) -> None:
        self.size, self.n_seen = size, 0
        shapes = [((size + size // 2, *a.shape[1:]), a.dtype) for a in _flatten(like, extra)]
        self._arrays = [np.zeros(*shape) for shape in shapes]
        self._n_extra = len(extra)
        self._start = self._stop = 0

    def __len__(self) -> int:
        return self._stop - self._start

    def append(self, batch: Batch[Encoded], *extra: Array) -> None:
        n = min(len(batch), self.size)
        self._start = max(self._start, self._stop + n - self.size)
        if self._stop + n > len(self._arrays[0]):
            for kept in self._arrays:
                kept[: len(self)] = kept[self._start : self._stop]
            self._start, self._stop = 0, len(self)
        for kept, new in zip(self._arrays, _flatten(batch, extra), strict=True):
            kept[self._stop : self._stop + n] = new[len(new) - n :]
        self._stop += n
        self.n_seen += len(batch)

    def last(self, n: int | None = None) -> Batch[Encoded]:
        """A view of the last `n` rows, valid until the next `append`."""
        rows = self._rows(n)
        numbers, bins, *columns = [kept[rows] for kept in self._arrays[self._n_extra :]]
        return Batch(Encoded(numbers, bins), *columns)

    def features(self, n: int | None = None) -> Encoded:
        """As `last`, for the features alone."""
        rows, k = self._rows(n), self._n_extra
        return Encoded(self._arrays[k][rows], self._arrays[k + 1][rows])

    def extra(self, n: int | None = None) -> list[Array]:
        """Views of what the last `n` rows carry."""
        return [kept[self._rows(n)] for kept in self._arrays[: self._n_extra]]

    def _rows(self, n: int | None) -> slice:
        return slice(self._start if n is None else max(self._start, self._stop - n), self._stop)


def _flatten(batch: Batch[Encoded], extra: tuple[Array, ...]) -> list[Array]:
    return [*extra, batch.features.numbers, batch.features.bins, *batch.columns]
