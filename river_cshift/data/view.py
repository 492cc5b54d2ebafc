"""The features that regions are made of."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Sequence
from typing import Any

from .groups import group_of
from .values import Row, clean


class View:
    """All features but the sensitive ones, or the user's list of names, or their transformer."""

    def __init__(self, features: Any, sensitive: tuple[Hashable, ...]) -> None:
        self.sensitive = sensitive
        self.names = tuple(features) if isinstance(features, list | tuple) else None
        # A transformer learns during warm-up, which must not change the user's own.
        self.transformer = None if self.names else copy.deepcopy(features)
        self.plain = features is None

    def __call__(self, row: Row, group: Any) -> Row:
        """The view of a cleaned row, from which its `group` has been taken out."""
        if self.transformer is not None:
            return clean(dict(self.transformer.transform_one(row)))[0]
        if self.names is None:
            return row
        parts = group if len(self.sensitive) != 1 else (group,)
        full = clean(dict(zip(self.sensitive, parts or (), strict=False)))[0] | row
        return {name: full[name] for name in self.names if name in full}

    def among(self, columns: Sequence[Hashable]) -> list[Hashable]:
        """Those of a frame's columns that the view reads."""
        if self.names:
            return [name for name in self.names if name in columns]
        return [name for name in columns if name not in self.sensitive]

    def learn(self, row: Row) -> None:
        if (learn_one := getattr(self.transformer, "learn_one", None)) is not None:
            learn_one(dict(row))

    def of(self, x: Row) -> Row:
        """The view of a row as the user has it."""
        row = {name: value for name, value in x.items() if name not in self.sensitive}
        return self(clean(row)[0], group_of(x, self.sensitive))
