"""How large a shift is, on one scale: about the share of rows that must change to undo it.

Each list is a pair: the reference, and the rows since.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..data.batch import Batch
from ..data.counts import Array


def moved_share(a: Array, b: Array) -> float:
    """The total variation distance between two samples of codes.

    >>> moved_share(np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1]))
    0.25
    """
    size = int(max(a.max(initial=0), b.max(initial=0))) + 1
    was, now = (np.bincount(codes, minlength=size) / max(len(codes), 1) for codes in (a, b))
    return float(np.abs(now - was).sum() / 2)


def link_share(pair: list[Batch[Any]], values: list[Array]) -> float:
    """The change in how a yes-or-no value is shared out among the groups."""
    size = max(int(rows.group.max(initial=0)) for rows in pair) + 1
    was, now = (
        np.bincount(rows.group, v - v.sum() / max(len(v), 1), size) / max(len(v), 1)
        for rows, v in zip(pair, values, strict=True)
    )
    return float(np.abs(now - was).sum())


def strayed_share(
    excess: list[Array], chance: list[Array], weight: list[Array], inside: list[Array]
) -> float:
    """The change in outcomes beyond their `chance`: one way or against it, anywhere or `inside`."""
    was, now = (
        np.array([e, e * i, e * np.sign(c - 0.5), e * i * np.sign(c - 0.5)]) @ w / (w.sum() or 1)
        for e, c, w, i in zip(excess, chance, weight, inside, strict=True)
    )
    return float(np.abs(now - was).max())
