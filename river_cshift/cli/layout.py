"""What the first file settles, so that every later one is read in the same way."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .cells import Column, coded, fold
from .header import key


@dataclass
class Layout:
    """It holds only JSON values, and is filled in as files are read.

    Attributes
    ----------
    features, numbers
        The features, or None until they are chosen; and those of them that are numbers.
    meanings
        For each column that has few values, what each one that has come so far is read as.
    sign
        -1 if low scores are the favourable ones, or 0 until that is known.
    dated
        Whether `--time` holds dates, or None until that is known.
    favourable
        The favourable `"label"` and `"prediction"`, as the files write them.
    """

    features: list[str] | None = None
    numbers: list[str] = field(default_factory=list)
    meanings: dict[str, dict[str, Any]] = field(default_factory=dict)
    sign: int = 0
    dated: bool | None = None
    favourable: dict[str, str] = field(default_factory=dict)

    def read(self, name: str, levels: list[str] | None, read: Callable[[], Column]) -> Column:
        """A column of `levels`. Known ones need no `read`, whose checks a small file can fail."""
        known = self.meanings.setdefault(key(name), {})
        if levels is None or not known or not all(fold(level) in known for level in levels):
            column = read()
            if levels is None or column.values is None:
                return column
            values = map(known.setdefault, map(fold, levels), column.values)
            return dataclasses.replace(column, values=list(values))
        return coded(name, levels, lambda level: known[fold(level)])
