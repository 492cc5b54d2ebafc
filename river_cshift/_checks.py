"""Checks on constructor arguments."""

from __future__ import annotations

import numbers
from collections.abc import Collection
from typing import Any


def check_number(name: str, value: Any, low: float, high: float, *, open_low: bool = False) -> None:
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and (low < value if open_low else low <= value) and value <= high):
        span = f"above {low:g} and at most {high:g}" if open_low else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a number {span}, got {value!r}")


def check_count(name: str, value: Any, low: int, high: int) -> None:
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (whole and low <= value <= high):
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, got {value!r}")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def check_type(name: str, value: Any, kind: type) -> None:
    if value is not None and not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__} or None, got {value!r}")
