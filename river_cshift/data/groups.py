"""Which sensitive group a row belongs to."""

from __future__ import annotations

import difflib
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from .counts import UNKNOWN
from .identifiers import names_a_person
from .values import Row, is_missing, plain, show

MAX_VALUES = 100  # of one sensitive attribute
MAX_GROUPS = 1_000  # intersections in all


def attribute_names(sensitive: Any) -> tuple[Hashable, ...]:
    """The feature names in a `sensitive` argument."""
    if sensitive is None:
        return ()
    names = tuple(sensitive) if isinstance(sensitive, tuple | list) else (sensitive,)
    if not names or any(name is None or not isinstance(name, Hashable) for name in names):
        raise ValueError(f"sensitive must be a feature name or a tuple of names, got {sensitive!r}")
    return names


def group_of(x: Row, names: tuple[Hashable, ...]) -> Any:
    """A row's group: its value for one attribute, a tuple of its values for several."""
    return x.get(names[0]) if len(names) == 1 else tuple(map(x.get, names))


def is_unknown(group: Any) -> bool:
    """Whether a group, or any part of an intersection, is missing or blank."""
    if isinstance(group, tuple):
        return not group or any(map(is_unknown, group))
    return is_missing(group) or (isinstance(group, str) and not group.strip())


class Groups:
    """Numbers groups in order of appearance. Number 0, `None`, is the unknown group.

    >>> groups = Groups()
    >>> [groups.add(g) for g in ("a", None, "b", float("nan"), "a")]
    [1, 0, 2, 0, 1]
    """

    def __init__(self, attribute: Any = "group") -> None:
        self.attribute = attribute
        self.values: list[Any] = [None]
        self.numbers: dict[Any, int] = {None: UNKNOWN}

    def __len__(self) -> int:
        return len(self.values)

    def check(self, *groups: Any) -> None:
        """Raise if `groups` could not all be added. Changes nothing."""
        try:
            new = {g for g in groups if g not in self.numbers and not is_unknown(g)}
        except TypeError:
            raise TypeError(f"the values of {self.attribute!r} must be hashable") from None
        if not new:
            return
        known = [g if isinstance(g, tuple) else (g,) for g in (*self.values[1:], *new)]
        if any(names_a_person(part) for group in known for part in group):
            raise ValueError(
                f"sensitive attribute {self.attribute!r} holds values that identify individuals, "
                "such as e-mail addresses, and reports name every group"
            )
        widest = max(len(set(part)) for part in zip(*known, strict=False))
        if widest > MAX_VALUES or len(known) > MAX_GROUPS:
            raise ValueError(
                f"sensitive attribute {self.attribute!r} has too many distinct values (the limit "
                f"is {MAX_VALUES} an attribute and {MAX_GROUPS:,} intersections). Put a continuous "
                "attribute into bands, and scale features inside the wrapper, not before it."
            )

    def add(self, group: Any) -> int:
        """The number of `group`, which is registered if it is new."""
        try:
            return self.numbers[group]
        except (KeyError, TypeError):
            self.check(group)
        if is_unknown(group):
            return UNKNOWN
        self.numbers[group] = len(self.values)
        self.values.append(plain(group))
        return self.numbers[group]


def group_name(group: Any, attributes: Sequence[Hashable]) -> str:
    """A group in words, such as `sex = F`."""
    if group is None:
        return "unknown"
    parts = group if len(attributes) > 1 else (group,)
    return ", ".join(f"{name} = {show(part)}" for name, part in zip(attributes, parts, strict=True))


def check_spelling(name: Hashable, features: Iterable[Hashable]) -> None:
    """Raise if `name`, which no row has had, looks like a slip for one of `features`."""
    lowered = {str(feature).strip().lower(): feature for feature in features}
    close = difflib.get_close_matches(str(name).strip().lower(), lowered, n=1, cutoff=0.8)
    if close:
        raise ValueError(
            f"sensitive attribute {name!r} is not in x; did you mean {lowered[close[0]]!r}? "
            f"If it is only missing from this row, pass {name!r}: None."
        )
