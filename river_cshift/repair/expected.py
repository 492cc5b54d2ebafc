"""What a fitted estimator's public attributes say about the columns that it expects."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data.values import is_missing, plain

_TIE_BREAK = 1e-6


@dataclass(frozen=True)
class Kind:
    """What a column held in training. By default nothing is known, and it is passed as it comes.

    Attributes
    ----------
    numeric
        Whether it held numbers, or else text.
    levels
        The categories of a column that must have pandas' category type.
    missing
        How a missing text was written.
    """

    numeric: bool | None = None
    levels: tuple[Any, ...] | None = None
    missing: Any = field(default=np.nan, compare=False)  # NaN would equal nothing


def column_names(estimator: Any) -> list[Any] | None:
    """The names of the columns that it was fitted on, if it knows them."""
    for step in _entries(estimator):
        voters = getattr(step, "named_estimators_", {}).values()
        if known := list(filter(None, map(column_names, voters))):
            return min(known, key=lambda names: names == list(map(spelt, names)))  # as the user's
        if (names := getattr(step, "feature_names_in_", None)) is not None:
            return list(map(plain, names))
    return None


def column_count(estimator: Any) -> int | None:
    counts = (getattr(step, "n_features_in_", None) for step in _entries(estimator))
    return next((int(n) for n in counts if n), None)


def column_kinds(estimator: Any, names: list[Any], hints: Collection[Any] = ()) -> dict[Any, Kind]:
    """The kind of each column that is read. Those that the estimator drops are left out.

    Where a booster leaves it open which columns are its categories, it is those among `hints`.
    """
    *_, step = _entries(estimator)
    kinds = dict.fromkeys(names, Kind())
    voters = getattr(step, "named_estimators_", {}).items()
    if parts := getattr(step, "transformers_", [(*voter, slice(None)) for voter in voters]):
        kinds = kinds if getattr(step, "passthrough", False) else {}
        for _, part, chosen in parts:
            if part != "drop" and (chosen := _selected(chosen, names)):
                for name, kind in column_kinds(part, chosen, hints).items():
                    kinds[name] = max(kinds.get(name, kind), kind, key=_strictness)
    elif hasattr(step, "categories_") and len(step.categories_) == len(names):
        kinds = dict(zip(names, map(_encoded, step.categories_), strict=True))
    elif getattr(step, "is_categorical_", None) is not None:
        flags = zip(names, step.is_categorical_, strict=True)
        kinds = {name: Kind(numeric=not flag) for name, flag in flags}

    # A booster wants category columns, which the steps before it may only pass on.
    *_, last = _entries(estimator, -1)
    own = names if last is step else [str(n).rpartition("__")[2] for n in column_names(last) or ()]
    hinted = {j for j, name in enumerate(own) if spelt(name) in map(spelt, hints)}
    if (levels := _booster_levels(last, hinted)) is None:
        return kinds
    if last is step:
        return {name: _categorical(levels.get(j)) for j, name in enumerate(names)}
    passed = {own[j]: found for j, found in levels.items() if own}
    for name, kind in kinds.items():
        if kind == Kind() and (found := passed.get(name) or passed.get(spelt(name))):
            kinds[name] = _categorical(found)
    return kinds


def spelt(name: Any) -> str:
    """A column's name as boosters store it: as text, and in LightGBM without spaces."""
    return str(name).replace(" ", "_")


def _entries(estimator: Any, end: int = 0) -> Iterator[Any]:
    """An estimator, and then each inner one that gets the same input, or gives the same output."""
    from sklearn.frozen import FrozenEstimator

    yield estimator
    inner: Any
    if isinstance(estimator, FrozenEstimator):
        inner = estimator.estimator
    elif hasattr(estimator, "steps"):
        steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
        inner = steps[end] if steps else None
    elif hasattr(estimator, "calibrated_classifiers_"):
        inner = estimator.calibrated_classifiers_[0].estimator
    elif hasattr(estimator, "response_method"):  # it only moves the threshold
        inner = getattr(estimator, "estimator_", estimator.estimator)
    else:
        inner = getattr(estimator, "best_estimator_", None)
    if inner is not None:
        yield from _entries(inner, end)


def _selected(chosen: Any, names: list[Any]) -> list[Any]:
    """The columns that one entry of a `ColumnTransformer` names."""
    import pandas as pd

    columns = pd.Series(names, index=names, dtype=object)
    if isinstance(chosen, slice):
        by_name = isinstance(chosen.start, str) or isinstance(chosen.stop, str)
    else:
        chosen = [chosen] if np.isscalar(chosen) else list(chosen)
        by_name = any(isinstance(name, str) for name in chosen)
    return list((columns.loc if by_name else columns.iloc)[chosen])


def _strictness(kind: Kind) -> tuple[bool, bool]:
    return kind.levels is not None, kind.numeric is not None


def _are_numbers(levels: Any) -> bool:
    return all(isinstance(level, numbers.Real | np.bool_) or level is None for level in levels)


def _encoded(categories: Any) -> Kind:
    # An encoder holds None and NaN to be two categories.
    missing = next(filter(is_missing, categories), np.nan)
    return Kind(numeric=categories.dtype.kind in "biuf", missing=missing)


def _categorical(levels: list[Any] | None) -> Kind:
    return Kind(numeric=True) if levels is None else Kind(_are_numbers(levels), tuple(levels))


def _booster_levels(step: Any, hinted: set[int]) -> dict[int, list[Any]] | None:
    """A LightGBM or XGBoost model's categories, by their column's position; else None."""
    if hasattr(step, "booster_"):
        return _lightgbm_levels(step.booster_, hinted)
    if not hasattr(step, "get_booster"):
        return None
    booster = step.get_booster()
    if "c" not in (booster.feature_types or ()):
        return {}
    if not hasattr(booster, "get_categories"):
        raise ValueError("XGBoost remembers its categories only from version 3.1; upgrade it")
    stored = booster.get_categories(export_to_arrow=True).to_arrow() or ()
    return {j: levels.to_pylist() for j, (_, levels) in enumerate(stored) if levels is not None}


def _lightgbm_levels(booster: Any, hinted: set[int]) -> dict[int, list[Any]]:
    """LightGBM keeps the categories in order, but not their columns, so these are matched up."""
    stored = booster.pandas_categorical or []
    if not stored:
        return {}
    infos = booster.dump_model(num_iteration=1)["feature_infos"]
    # For each number of lists placed so far: how well they fit at best, and their columns.
    best: dict[int, tuple[float, tuple[int, ...]]] = {0: (0, ())}
    for j, name in enumerate(booster.feature_name()):
        for k, (fit, columns) in sorted(best.items(), reverse=True):
            if k < len(stored):
                gain = _fit(infos.get(name), len(stored[k])) + _TIE_BREAK * (j in hinted)
                placed = fit + gain, (*columns, j)
                best[k + 1] = max(best.get(k + 1, placed), placed, key=lambda way: way[0])
    return dict(zip(best[len(stored)][1], stored, strict=True))


def _fit(info: dict[str, Any] | None, n_levels: int) -> float:
    """How far a feature looks like the codes of so many categories."""
    if info is None:  # it is never split on
        return 0
    low, high = info["min_value"], info["max_value"]
    if low < -1 or high >= n_levels or low % 1 or high % 1:
        return -100
    # An ordered category is stored as a plain number, without `values`.
    return 2 * bool(info["values"]) + (high + 1) / n_levels
