"""Which decisions wait for their labels, and which ids have been seen."""

from __future__ import annotations

import hashlib
import numbers
from collections import OrderedDict, deque
from decimal import Decimal
from typing import Any

import numpy as np

from .counts import Array
from .table import Table, usable
from .values import Row, plain

_REMEMBERED = 20_000  # labels at least, to recognise one that comes twice

REPEATED, UNMATCHED = "repeated", "unmatched"


def id_key(id: Any) -> int:
    """A key for an id that is the same in every process, and for 7, 7.0 and `np.int64(7)`."""
    if type(id) is not int and type(id) is not str:
        id = plain(id)
        id = int(id) if isinstance(id, float) and id.is_integer() else id
    return _digest(repr(id))


def row_key(row: Row, group: int) -> int:
    """A key for a row, whatever the order of its features and the types of its numbers."""
    return _digest(repr((group, sorted([(repr(k), _canonical(v)) for k, v in row.items()]))))


def agrees(stored: Table, row: Row) -> bool:
    """Whether a row is the one in a table, as far as the table kept it."""
    kept = stored.rows()[0]
    names = kept if stored.partial else kept | row
    return all(_canonical(kept.get(name)) == _canonical(usable(row.get(name))) for name in names)


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def _canonical(value: Any) -> Any:
    if isinstance(value, float | int | numbers.Real | Decimal | np.bool_):
        return float(value) + 0.0
    return value.tolist() if hasattr(value, "tolist") else value


class Waiting:
    """A bounded index of decisions by key. Equal keys queue up, and the oldest expires first.

    Attributes
    ----------
    ids
        The positions of the latest decisions that came with an id, by its key.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.in_use = False
        self.counts = dict.fromkeys(("expired", REPEATED, UNMATCHED), 0)
        self.ids: OrderedDict[int, list[int]] = OrderedDict()
        self.entries: OrderedDict[int, tuple[int | None, float]] = OrderedDict()
        self.queues: dict[int, list[int]] = {}
        self.labelled: OrderedDict[int, None] = OrderedDict()
        # Rows are keyed only once a label comes, since in many streams none does.
        self.unkeyed: deque[tuple[int, Row, int]] = deque()

    def __len__(self) -> int:
        return len(self.entries)

    def note_id(self, key: int, position: int) -> None:
        self.ids[key] = [*self.ids.pop(key, [])[-9:], position]
        if len(self.ids) > self.capacity:
            self.ids.popitem(last=False)

    def note_label(self, key: int) -> None:
        self.labelled[key] = None
        if len(self.labelled) > max(self.capacity, _REMEMBERED):
            self.labelled.popitem(last=False)

    def put(self, position: int, weight: float, key: int | tuple[Row, int]) -> None:
        """Let a decision wait, under a key or under the row and group to make one from."""
        if isinstance(key, tuple):
            self.entries[position] = None, weight
            self.unkeyed.append((position, *key))
        else:
            self.entries[position] = key, weight
            self.queues.setdefault(key, []).append(position)
        if len(self.entries) > self.capacity:
            self.counts["expired"] += 1
            oldest, (its_key, _) = self.entries.popitem(last=False)
            if its_key is None:
                self.unkeyed.popleft()
            else:
                self._dequeue(its_key, oldest)

    def has(self, key: int) -> bool:
        while self.unkeyed:
            position, row, group = self.unkeyed.popleft()
            its_key = row_key(row, group)
            self.entries[position] = its_key, self.entries[position][1]
            self.queues.setdefault(its_key, []).append(position)
        return key in self.queues

    def pair(self, key: int, position: int | None = None) -> tuple[int, float] | str:
        """The position and weight of a label's decision, or else `REPEATED` or `UNMATCHED`.

        Among several under one key it is the oldest, unless its `position` is known.
        """
        if self.has(key) and (position is None or position in self.entries):
            position = self.queues[key][0] if position is None else position
            self._dequeue(key, position)
            self.note_label(key)
            return position, self.entries.pop(position)[1]
        fate = REPEATED if key in self.labelled else UNMATCHED
        self.counts[fate] += 1
        return fate

    def needed(self) -> Array:
        """The positions of the decisions that may still be asked for."""
        with_ids = (position for positions in self.ids.values() for position in positions)
        return np.union1d(np.fromiter(self.entries, np.int64), np.fromiter(with_ids, np.int64))

    def _dequeue(self, key: int, position: int) -> None:
        self.queues[key].remove(position)
        if not self.queues[key]:
            del self.queues[key]
