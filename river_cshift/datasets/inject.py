"""Planting a shift in a stream, at a known time."""

from __future__ import annotations

import random
import sys
import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from river.datasets import base

from .._checks import check_choice, check_count
from .shifts import Shift

if TYPE_CHECKING:
    import pandas as pd

ARRIVALS = ("sudden", "gradual", "incremental", "recurrent")
SPELLS = 20  # into which a gradual arrival is cut
PATIENCE = 2_000  # rows without a targeted one, before a warning


class Truth(NamedTuple):
    """What a planted shift did at one row.

    Attributes
    ----------
    strength
        How far the shift was in force, from 0 to 1.
    targeted
        Whether the row is one of those that the shift is about, in force or not.
    y_original
        The label that the source gave.
    """

    strength: float
    targeted: bool
    y_original: Any


class Drifted(base.Dataset[tuple[Any, ...]]):
    """A stream with a planted shift. Wrap it again to plant another.

    Positions count the rows that come out, from 0. Shifts that change a share do so by dropping
    rows, so the stream gets shorter.

    Parameters
    ----------
    dataset
        Any stream of `(x, y)` or `(x, y, kwargs)`. It is not modified.
    shift
        What changes.
    drift_at
        The position at which the shift starts to arrive.
    arrival
        "sudden": in full at once. "gradual": over `width` rows, spells of the old and the new
        distribution alternate, the new ever more often. "incremental": over `width` rows, the
        strength rises evenly. "recurrent": on for `width` rows, off for `width` rows, and so on.
    width
        A number of rows; see `arrival`.
    seed
        Random seed.

    Examples
    --------
    >>> from river_cshift.datasets import Box, Lending, LocalShift
    >>> shift = LocalShift(Box({"debt": (30_000, None)}))
    >>> stream = Drifted(Lending(4_000, 0), shift, drift_at=3_000)
    >>> flips = [i for i, (_, y, t) in enumerate(stream.with_truth()) if y != t.y_original]
    >>> flips[0], len(flips)
    (3087, 52)
    """

    def __init__(
        self,
        dataset: Iterable[tuple[Any, ...]],
        shift: Shift,
        drift_at: int,
        arrival: str = "sudden",
        width: int = 2_000,
        seed: int | None = 0,
    ) -> None:
        if not isinstance(shift, Shift):
            raise TypeError(f"shift must be a Shift, such as LocalShift(region); got {shift!r}")
        drops_rows = type(shift).keeps is not Shift.keeps
        super().__init__(
            task=getattr(dataset, "task", base.BINARY_CLF),
            n_features=getattr(dataset, "n_features", 0),
            # From the instance only: asking a real data set for its size would read it.
            n_samples=None if drops_rows else getattr(dataset, "__dict__", {}).get("n_samples"),
            n_classes=getattr(dataset, "n_classes", None),
        )
        self.dataset = dataset
        self.shift = shift
        check_count("drift_at", drift_at, 0, sys.maxsize)
        self.drift_at = drift_at
        check_choice("arrival", arrival, ARRIVALS)
        self.arrival = arrival
        check_count("width", width, 1, sys.maxsize)
        self.width = width
        self.seed = seed
        self.sensitive = getattr(dataset, "sensitive", None)
        self.region = shift.region
        rng = random.Random(seed)
        self._spells = [rng.random() < (i + 0.5) / SPELLS for i in range(SPELLS)]
        self._row_seed = rng.getrandbits(64)

    def strength(self, position: int) -> float:
        """How far the shift is in force at a position, from 0 to 1."""
        since = position - self.drift_at
        if since < 0:
            return 0.0
        if self.arrival == "recurrent":
            return float(since // self.width % 2 == 0)
        if self.arrival == "sudden" or since >= self.width:
            return 1.0
        if self.arrival == "gradual":
            return float(self._spells[since * SPELLS // self.width])
        return (since + 1) / self.width

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return (row for row, _ in self._run())

    def with_truth(self) -> Iterator[tuple[Any, Any, Truth]]:
        """The same rows, as `(x, y, truth)`."""
        return ((row[0], row[1], truth) for row, truth in self._run())

    def to_frame(self) -> tuple[pd.DataFrame, pd.Series]:
        """The features and the labels of a finite stream."""
        import pandas as pd

        rows = list(self)
        return pd.DataFrame([row[0] for row in rows]), pd.Series([row[1] for row in rows])

    def _run(self) -> Iterator[tuple[tuple[Any, ...], Truth]]:
        rng, shift = random.Random(self._row_seed), self.shift
        position, any_targeted = 0, False
        for n_read, (x, y, *rest) in enumerate(self.dataset, 1):
            strength, targeted = self.strength(position), shift.targets(x, y)
            any_targeted |= targeted
            if n_read == PATIENCE and not any_targeted:
                warnings.warn(
                    f"none of the first {PATIENCE:,} rows is targeted by {shift!r}; check its "
                    "feature names and values",
                    stacklevel=3,
                )
            if strength and not shift.keeps(targeted, strength, rng):
                continue
            label = shift.label_of(x, y, strength, rng) if strength and targeted else y
            yield (x, label, *rest), Truth(strength, targeted, y)
            position += 1
