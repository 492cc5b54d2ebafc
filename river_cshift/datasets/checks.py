"""Checks on the data sets' parameters."""

from __future__ import annotations

import numbers
from collections.abc import Collection
from typing import Any


def check_count(name: str, value: Any, minimum: int = 0) -> int:
    """`value`, if it is a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, got {value!r}")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> Any:
    """`value`, if it is one of `choices`."""
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def check_between(name: str, value: Any, low: float, high: float) -> float:
    """`value`, if it is a number strictly between `low` and `high`."""
    if not isinstance(value, numbers.Real) or not low < float(value) < high:
        raise ValueError(f"{name} must be a number above {low} and below {high}, got {value!r}")
    return float(value)


def check_probability(name: str, value: Any) -> float:
    """`value`, if it is a number from 0 to 1."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a number from 0 to 1, got {value!r}")
    return float(value)
