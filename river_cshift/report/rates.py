"""From counts to the rates that a report shows."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..data.counts import (
    CRITERIA,
    LABELS,
    MIN_COMPARED,
    MIN_ROWS,
    TN,
    Array,
    interval,
    rate,
    support,
)
from ..data.groups import group_name
from .model import Change, Estimate, GroupRates


def known(value: Any) -> float | None:
    return None if math.isnan(value) else float(value)


def shown(counts: Array, totals: Array | None = None) -> Array:
    """Counts by group, less those of groups whose own rates are withheld, here or in `totals`.

    Sums are taken over these, so that a withheld rate does not follow by subtraction.
    """
    totals = counts if totals is None else totals
    sizes = np.stack([support(totals, "selection"), totals[..., LABELS]], axis=-1)
    kept = (sizes >= MIN_ROWS) | (sizes < MIN_ROWS).all(axis=-2, keepdims=True)
    return np.asarray(counts * kept[..., (np.arange(counts.shape[-1]) >= TN) * 1])


def changes(before: Array, after: Array, name: str) -> list[Change]:
    """The named rate for each row of cells."""
    counts = np.concatenate([before, after])
    values, n = rate(counts, name), support(counts, name)
    low, high = interval(values, n, 0.025)
    estimates = [
        Estimate(v, lo, hi, round(k)) if k >= MIN_ROWS else Estimate(None, None, None, round(k))
        for v, lo, hi, k in np.column_stack([values, low, high, n]).tolist()
    ]
    return list(map(Change, estimates[: len(before)], estimates[len(before) :]))


def overall_accuracy(before: Array, after: Array) -> list[Change]:
    """For counts of shape (regions, groups, cells), each region's accuracy."""
    return changes(shown(before).sum(axis=1), shown(after).sum(axis=1), "accuracy")


def group_rates(
    before: Array, after: Array, groups: list[Any], attributes: Sequence[Hashable], criterion: str
) -> list[tuple[GroupRates, ...]]:
    """For counts of shape (regions, groups, cells), each region's groups that have rows."""
    rows_before, rows = support(before, "selection"), support(after, "selection")
    selection = np.where(rows >= MIN_ROWS, rate(after, "selection"), np.nan)
    highest = np.fmax.reduce(np.where(rows >= MIN_COMPARED, selection, 0)[:, 1:], 1, initial=0)
    present = rows_before + rows > 0
    names = dict.fromkeys(("selection", "accuracy", *CRITERIA[criterion]))
    columns = [changes(before[present], after[present], name) for name in names]
    titles = [group_name(group, attributes) for group in groups]
    found: list[list[GroupRates]] = [[] for _ in after]
    for (r, g), *rates in zip(np.argwhere(present).tolist(), *columns, strict=True):
        ratio = known(selection[r, g] / highest[r]) if highest[r] else None
        sizes = int(rows_before[r, g]), int(rows[r, g])
        by_name = dict(zip(names, rates, strict=True))
        found[r].append(GroupRates(groups[g], titles[g], *sizes, by_name, ratio))
    return [tuple(sorted(part, key=lambda g: (g.group is None, g.name))) for part in found]


def by_attribute(
    before: Array, after: Array, groups: list[Any], attributes: Sequence[Hashable], criterion: str
) -> dict[str, tuple[GroupRates, ...]]:
    """Intersections' counts, summed into each attribute's own groups."""
    tables = {}
    for k, attribute in enumerate(attributes if len(attributes) > 1 else ()):
        parts = [None, *(group[k] for group in groups[1:])]
        values = list(dict.fromkeys(parts))
        sums = np.array([[part == value for part in parts] for value in values], float)
        counts = (sums @ shown(before))[None], (sums @ shown(after))[None]
        tables[str(attribute)] = group_rates(*counts, values, [attribute], criterion)[0]
    return tables
