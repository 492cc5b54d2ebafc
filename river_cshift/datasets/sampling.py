"""Drawing random regions that hold a chosen share of a stream's rows."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._checks import check_count, check_number
from ..data.counts import Array
from ..data.groups import attribute_names
from ..data.values import MAX_FEATURES, clean
from .regions import Ball, Box

ATTEMPTS = 2_000
MIN_CUT = 0.1  # a condition that removes less of the rows would only pad the rule


def random_box(
    rows: Iterable[Any],
    share: tuple[float, float] = (0.04, 0.06),
    *,
    max_features: int = 3,
    exclude: Any = None,
    seed: int | None = None,
) -> Box:
    """Draw a box, with one- or two-sided conditions on numbers and sets of categories.

    Parameters
    ----------
    rows
        A finite sample, of feature dicts or of `(x, y)` pairs.
    share
        The least and the greatest share of `rows` that the box may hold.
    max_features
        The most features that it may use.
    exclude
        A feature name, or several, that it must not use, such as the sensitive ones.
    seed
        Random seed.

    Examples
    --------
    >>> from river_cshift.datasets import Lending
    >>> rows = [x for x, _ in Lending().take(2_000)]
    >>> box = random_box(rows, exclude="sex", seed=1)
    >>> print(box)
    debt <= 8,500 and income <= 38,400
    >>> sum(map(box.contains, rows)) / len(rows)
    0.0595
    """
    low, high = _check_share(share)
    check_count("max_features", max_features, 1, MAX_FEATURES)
    columns = _columns(rows, exclude)
    names, rng = list(columns), np.random.default_rng(seed)
    for _ in range(ATTEMPTS):
        size = rng.integers(1, min(max_features, len(names)) + 1)
        target, conditions = rng.uniform(low, high), {}
        inside = np.ones(len(columns[names[0]]), dtype=bool)
        for done, i in enumerate(rng.choice(len(names), size, replace=False)):
            keep = min(1, target / inside.mean()) ** (1 / (size - done))
            values = columns[names[i]][inside]
            draw = _draw_bounds if values.dtype == float else _draw_categories
            conditions[names[i]], met = draw(values, keep, rng)
            if not 0 < met.mean() <= 1 - MIN_CUT:
                break
            inside[inside] = met
        else:
            if low <= inside.mean() <= high:
                return Box(conditions)
    raise _not_found("box", share)


def random_ball(
    rows: Iterable[Any],
    share: tuple[float, float] = (0.04, 0.06),
    *,
    max_features: int | None = None,
    exclude: Any = None,
    seed: int | None = None,
) -> Ball:
    """Draw a ball around one of the rows, on standardised numeric features.

    Parameters
    ----------
    rows
        A finite sample, of feature dicts or of `(x, y)` pairs.
    share
        The least and the greatest share of `rows` that the ball may hold.
    max_features
        How many numeric features to choose at random. By default, all of them.
    exclude
        A feature name, or several, that it must not use, such as the sensitive ones.
    seed
        Random seed.

    Examples
    --------
    >>> from river_cshift.datasets import Lending
    >>> print(random_ball(Lending().take(2_000), max_features=2, seed=1))
    within 0.641 of (debt = 19,200, income = 85,300)
    """
    low, high = _check_share(share)
    columns = {name: c for name, c in _columns(rows, exclude).items() if c.dtype == float}
    if not columns:
        raise ValueError("a ball needs a numeric feature that varies, and the rows have none")
    names, rng = list(columns), np.random.default_rng(seed)
    size = len(names) if max_features is None else max_features
    check_count("max_features", size, 1, MAX_FEATURES)
    for _ in range(ATTEMPTS):
        chosen = [names[i] for i in sorted(rng.permutation(len(names))[:size])]
        points = np.column_stack([columns[name] for name in chosen])
        center, scale = rng.choice(points), np.nanstd(points, axis=0)
        distances = np.linalg.norm((points - center) / scale, axis=1)
        # Just past a row, so that rounding cannot put it on either side. NaN sorts last.
        radius = np.sort(distances)[int(rng.uniform(low, high) * len(points))] + 1e-9
        if low <= np.mean(distances <= radius) <= high:
            return Ball(
                dict(zip(chosen, center.tolist(), strict=True)),
                float(radius),
                dict(zip(chosen, scale.tolist(), strict=True)),
            )
    raise _not_found("ball", share)


def _draw_bounds(values: Array, keep: float, rng: np.random.Generator) -> tuple[Any, Array]:
    known = values[~np.isnan(values)]
    if not len(known):
        return None, np.zeros(len(values), dtype=bool)
    start = rng.choice([0, 1 - keep, rng.uniform(0, 1 - keep)])
    low, high = np.quantile(known, [start, min(1, start + keep)], method="nearest").tolist()
    bounds = (low if low > known.min() else None, high if high < known.max() else None)
    return bounds, (values >= low) & (values <= high) & (bounds != (None, None))


def _draw_categories(values: Array, keep: float, rng: np.random.Generator) -> tuple[Any, Array]:
    seen = [value for value in dict.fromkeys(values) if value is not None]
    chosen: set[Any] = set()
    met = np.zeros(len(values), dtype=bool)
    for i in rng.permutation(len(seen)):
        wider = met | (values == seen[i])
        if chosen and abs(wider.mean() - keep) > abs(met.mean() - keep):
            break
        chosen.add(seen[i])
        met = wider
    return chosen, met


def _columns(rows: Iterable[Any], exclude: Any) -> dict[Any, Array]:
    """The features that vary: numbers as floats with NaN for gaps, the rest as objects."""
    sample = [clean(row if isinstance(row, Mapping) else row[0])[0] for row in rows]  # type: ignore[arg-type]
    names = {name for x in sample for name in x}
    excluded = set(attribute_names(exclude)) if exclude not in (None, (), []) else set()
    if sample and excluded - names:
        raise ValueError(f"cannot exclude {sorted(excluded - names, key=repr)}: no row has them")
    columns = {}
    for name in sorted(names - excluded, key=repr):
        values = [x.get(name) for x in sample]
        distinct = set(values) - {None}
        if len(distinct) > 1:
            numeric = all(isinstance(v, numbers.Real) and not isinstance(v, bool) for v in distinct)
            columns[name] = np.array(values, dtype=float if numeric else object)
    if not columns:
        raise ValueError("a region needs a feature that varies, and the rows have none")
    return columns


def _check_share(share: Any) -> tuple[float, float]:
    if not isinstance(share, tuple | list) or len(share) != 2 or not share[0] < share[1]:
        raise ValueError(f"share must be a range (low, high), such as (0.04, 0.06); got {share!r}")
    for bound in share:
        check_number("share", bound, 0, 1, open_low=True)
    return share[0], share[1]


def _not_found(shape: str, share: tuple[float, float]) -> ValueError:
    return ValueError(
        f"found no {shape} that holds {share[0]:.1%} to {share[1]:.1%} of the rows; "
        "widen share, or give more rows or features"
    )
