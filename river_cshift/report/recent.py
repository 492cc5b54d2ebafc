"""What a report says of the latest rows, of the bare model, and of the clusters along the way."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .model import Change, GroupRates, Step


@dataclass(frozen=True)
class Latest:
    """About the last 2,000 rows past the reference, from the row numbered `start`.

    In each rate, `before` is the first reference and `after` is these rows.
    """

    start: int
    rows: int
    accuracy: Change
    gap: float | None
    groups: tuple[GroupRates, ...] = field(repr=False)
    attributes: dict[str, tuple[GroupRates, ...]] = field(repr=False)


@dataclass(frozen=True)
class Bare:
    """A report's figures of the same names, for the model's own decisions before any correction."""

    accuracy: Change
    gap: tuple[float | None, float | None]
    latest: Latest | None
    timeline: tuple[Step, ...] = field(repr=False)


@dataclass(frozen=True)
class ClusterStep:
    """The cluster model when `row` rows had been seen.

    Attributes
    ----------
    ids, shares
        Each cluster's lasting id, and its share of the rows.
    harmed
        The share of each cluster that lay in the region of an open alarm.
    everywhere
        Whether an open alarm concerned all rows, and no region in particular.
    """

    row: int
    ids: tuple[int, ...]
    shares: tuple[float, ...]
    harmed: tuple[float, ...]
    everywhere: bool
