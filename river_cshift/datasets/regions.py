"""Parts of the feature space, as ground truth for a local drift."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Set
from typing import Any, Protocol, runtime_checkable

from .._checks import check_number
from ..data.values import MAX_MAGNITUDE, Row, is_missing


@runtime_checkable
class Region(Protocol):
    """Anything that can say whether a row lies in it."""

    def contains(self, x: Row) -> bool:
        """Whether the row lies in the region."""


@dataclasses.dataclass(frozen=True)
class Box:
    """The rows that meet a condition on each of some features.

    A row that lacks one of the features is outside.

    Parameters
    ----------
    conditions
        For each feature, a set of values, or inclusive bounds `(low, high)` with `None` for an
        open side.

    Examples
    --------
    >>> box = Box({"income": (None, 30_000), "job": {"clerk", "cook"}})
    >>> print(box)
    income <= 30,000 and job in {clerk, cook}
    >>> box.contains({"income": 21_000, "job": "cook"}), box.contains({"job": "cook"})
    (True, False)
    """

    conditions: Mapping[Any, tuple[float | None, float | None] | Set[Any]]

    def __post_init__(self) -> None:
        if not self.conditions:
            raise ValueError("a box needs at least one condition")
        for name, condition in self.conditions.items():
            if not _is_valid(condition):
                raise ValueError(
                    f"the condition on {name!r} must be a non-empty set of values, or a tuple "
                    f"(low, high) with low <= high and at most one None; got {condition!r}"
                )

    def contains(self, x: Row) -> bool:
        """Whether the row lies in the box."""
        for name, condition in self.conditions.items():
            value = x.get(name)
            if value is None or is_missing(value):
                return False
            if isinstance(condition, tuple):
                low, high = condition
                if (low is not None and value < low) or (high is not None and value > high):
                    return False
            elif value not in condition:
                return False
        return True

    def __str__(self) -> str:
        return " and ".join(_phrase(*item) for item in self.conditions.items())


@dataclasses.dataclass(frozen=True)
class Ball:
    """The rows within a Euclidean distance of a point.

    A row that lacks one of the point's features is outside.

    Parameters
    ----------
    center
        The point. Other features do not count.
    radius
        The largest distance, in scaled units.
    scale
        What to divide each feature by. The default is 1.

    Examples
    --------
    >>> ball = Ball({"age": 40, "income": 50_000}, 1, scale={"age": 10, "income": 20_000})
    >>> ball.contains({"age": 45, "income": 60_000}), ball.contains({"age": 55, "income": 50_000})
    (True, False)
    """

    center: Mapping[Any, float]
    radius: float
    scale: Mapping[Any, float] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.center:
            raise ValueError("a ball's center needs at least one feature")
        check_number("radius", self.radius, 0, MAX_MAGNITUDE, open_low=True)
        for name, value in self.center.items():
            check_number(f"the center's {name!r}", value, -MAX_MAGNITUDE, MAX_MAGNITUDE)
        for name, value in self.scale.items():
            check_number(f"the scale of {name!r}", value, 0, MAX_MAGNITUDE, open_low=True)

    def contains(self, x: Row) -> bool:
        """Whether the row lies in the ball."""
        if any(is_missing(x.get(name)) for name in self.center):
            return False
        offsets = ((x[name] - c) / self.scale.get(name, 1) for name, c in self.center.items())
        return math.hypot(*offsets) <= self.radius

    def __str__(self) -> str:
        point = ", ".join(f"{name} = {value:,g}" for name, value in self.center.items())
        return f"within {self.radius:.3g} of ({point})"


def _is_valid(condition: Any) -> bool:
    if isinstance(condition, Set):
        return bool(condition)
    if not isinstance(condition, tuple) or len(condition) != 2:
        return False
    bounds = [bound for bound in condition if bound is not None]
    return bool(bounds) and not any(isinstance(b, str) for b in bounds) and bounds[0] <= bounds[-1]


def _phrase(name: Any, condition: Any) -> str:
    if not isinstance(condition, tuple):
        return f"{name} in {{{', '.join(sorted(map(str, condition)))}}}"
    low, high = condition
    if high is None:
        return f"{name} >= {low:,g}"
    return f"{name} <= {high:,g}" if low is None else f"{low:,g} <= {name} <= {high:,g}"
