"""Checks on a row's values, made before any state changes."""

from __future__ import annotations

import math
import numbers
from decimal import Decimal
from typing import Any

import numpy as np

Row = dict[Any, Any]

MAX_FEATURES = 100_000
MAX_MAGNITUDE = 1e100  # squares of larger numbers overflow in scalers


def is_missing(value: Any) -> bool:
    """Whether `value` is None, NaN, or pandas' NA or NaT."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA has no truth value
        return True
    except ValueError:  # an array, such as an image
        return False


def clean(x: Row) -> tuple[Row, bool]:
    """A row without its missing values and with decimals as floats, and whether it is all numbers.

    >>> clean({"age": 41, "income": float("nan"), "job": "clerk"})
    ({'age': 41, 'job': 'clerk'}, False)
    """
    if len(x) > MAX_FEATURES:
        raise ValueError(f"x has {len(x):,} features; the limit is {MAX_FEATURES:,}")
    try:
        # Adding a decimal to a float raises, as anything else but a number does.
        if math.hypot(sum(x.values(), 0.0), *x.values()) < MAX_MAGNITUDE:
            return x, True
    except (TypeError, ValueError, ArithmeticError):
        pass
    row, numeric = {}, True
    for name, value in x.items():
        value = float(value) if type(value) is Decimal else value
        if type(value) is str:
            numeric = False
        elif is_missing(value):
            continue
        elif not isinstance(value, float | int | numbers.Real) or type(value) is np.timedelta64:
            numeric = False
        elif abs(value if isinstance(value, int) else float(value)) >= MAX_MAGNITUDE:
            raise out_of_range(name)
        row[name] = value
    return row, numeric


def out_of_range(name: Any) -> ValueError:
    """The error for a feature whose value no model could use."""
    return ValueError(
        f"feature {name!r} is infinite or beyond ±{MAX_MAGNITUDE:g}; use None for a missing value"
    )


def plain(value: Any) -> Any:
    """A NumPy scalar or a decimal as Python's own type, also inside a tuple."""
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    return value.item() if isinstance(value, np.generic) else value


def show(value: Any) -> str:
    """A user's value, as they would write it."""
    return f"{value:,.12g}" if isinstance(value, float) else str(value)
