"""From counts to the rates that a report shows."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..data.counts import (
    CRITERIA,
    MIN_COMPARED,
    MIN_ROWS,
    UNKNOWN,
    Array,
    interval,
    rate,
    shown,
    support,
)
from ..data.groups import group_name
from .model import Change, Estimate, GroupRates


def known(value: Any) -> float | None:
    return None if math.isnan(value) else float(value)


def proportions(values: Array, n: Array) -> list[Estimate]:
    """Shares of `n` rows each, with their intervals."""
    low, high = interval(values, n, 0.025)
    return [
        Estimate(v, lo, hi, round(k)) if k >= MIN_ROWS else Estimate(None, None, None, round(k))
        for v, lo, hi, k in np.column_stack([values, low, high, n]).tolist()
    ]


def estimates(counts: Array, name: str) -> list[Estimate]:
    """The named rate for each row of cells."""
    return proportions(rate(counts, name), support(counts, name))


def changes(before: Array, after: Array, name: str) -> list[Change]:
    both = estimates(np.concatenate([before, after]), name)
    return list(map(Change, both[: len(before)], both[len(before) :]))


def ratio_interval(own: Estimate, other: Estimate) -> tuple[float, float]:
    """The interval of one rate over another, from their own intervals (Zou and Donner's MOVER)."""
    (p, p_low, p_high), (q, q_low, q_high) = (
        [max(value or 0, 1e-12) for value in (e.value, e.low, e.high)] for e in (own, other)
    )
    down = math.hypot(math.log(p / p_low), math.log(q_high / q))
    up = math.hypot(math.log(p_high / p), math.log(q / q_low))
    return (p / q * math.exp(-down) if own.value else 0.0), p / q * math.exp(up)


def overall_accuracy(before: Array, after: Array) -> list[Change]:
    """For counts of shape (regions, groups, cells), each region's accuracy."""
    return changes(shown(before).sum(axis=1), shown(after).sum(axis=1), "accuracy")


def group_rates(
    before: Array,
    after: Array,
    groups: list[Any],
    attributes: Sequence[Hashable],
    criterion: str,
    more: Sequence[str] = (),
) -> list[tuple[GroupRates, ...]]:
    """For counts of shape (regions, groups, cells), each region's groups that have rows."""
    rows_before, rows = support(before, "selection"), support(after, "selection")
    selection = np.where(rows >= MIN_ROWS, rate(after, "selection"), np.nan)
    compared = np.where(rows >= MIN_COMPARED, selection, 0)
    compared[:, UNKNOWN] = 0
    highest = compared.max(axis=1)
    leaders = estimates(after[np.arange(len(after)), compared.argmax(axis=1)], "selection")
    present = rows_before + rows > 0
    names = dict.fromkeys(("selection", "accuracy", *CRITERIA[criterion], *more))
    columns = [changes(before[present], after[present], name) for name in names]
    titles = [group_name(group, attributes) for group in groups]
    found: list[list[GroupRates]] = [[] for _ in after]
    for (r, g), *rates in zip(np.argwhere(present).tolist(), *columns, strict=True):
        ratio = known(selection[r, g] / highest[r]) if highest[r] else None
        sizes = int(rows_before[r, g]), int(rows[r, g])
        by_name = dict(zip(names, rates, strict=True))
        limits = None if ratio is None else ratio_interval(rates[0].after, leaders[r])
        found[r].append(GroupRates(groups[g], titles[g], *sizes, by_name, ratio, limits))
    return [tuple(sorted(part, key=lambda g: (g.group is None, g.name))) for part in found]


def by_attribute(
    before: Array,
    after: Array,
    groups: list[Any],
    attributes: Sequence[Hashable],
    criterion: str,
    more: Sequence[str] = (),
) -> dict[str, tuple[GroupRates, ...]]:
    """Intersections' counts, summed into each attribute's own groups."""
    tables = {}
    for k, attribute in enumerate(attributes if len(attributes) > 1 else ()):
        parts = [None, *(group[k] for group in groups[1:])]
        values = list(dict.fromkeys(parts))
        sums = np.array([[part == value for part in parts] for value in values], float)
        counts = (sums @ shown(before))[None], (sums @ shown(after))[None]
        tables[str(attribute)] = group_rates(*counts, values, [attribute], criterion, more)[0]
    return tables
