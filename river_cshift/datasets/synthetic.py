"""What the generated data sets share: rows before a change, then rows after it."""

from __future__ import annotations

import abc
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from river.datasets import base

from .._checks import check_count
from ..data.counts import Array
from ..data.values import Row

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 10**8  # they are drawn at once


class Synthetic(base.SyntheticDataset[tuple[Row, bool]]):
    """A generated stream that changes at row `drift_at`."""

    sensitive: str
    target: str

    def __init__(self, n_features: int, n_before: int, n_after: int, seed: int | None) -> None:
        check_count("n_before", n_before, 0, MAX_ROWS)
        self.n_before = n_before
        check_count("n_after", n_after, 0, MAX_ROWS)
        self.n_after = n_after
        self.seed = seed
        # Fixed now, so that every pass gives the same rows even without a seed.
        self._seeds = np.random.SeedSequence(seed).spawn(2)
        super().__init__(base.BINARY_CLF, n_features, n_before + n_after, n_classes=2)

    @property
    def drift_at(self) -> int:
        """The position, from 0, of the first row after the change."""
        return self.n_before

    @abc.abstractmethod
    def _draw(self, rng: np.random.Generator, n: int, shifted: bool) -> dict[str, Array]:
        """The columns of `n` rows, the target's included."""

    def _columns(self) -> dict[str, Array]:
        first, second = map(np.random.default_rng, self._seeds)
        before = self._draw(first, self.n_before, shifted=False)
        after = self._draw(second, self.n_after, shifted=True)
        return {name: np.concatenate([before[name], after[name]]) for name in before}

    def __iter__(self) -> Iterator[tuple[Row, bool]]:
        columns = self._columns()
        for values in zip(*(column.tolist() for column in columns.values()), strict=True):
            x = dict(zip(columns, values, strict=True))
            yield x, x.pop(self.target)

    def to_frame(self) -> tuple[pd.DataFrame, pd.Series]:
        """The features and the labels, in the stream's order."""
        import pandas as pd

        frame = pd.DataFrame(self._columns())
        return frame, frame.pop(self.target)
