"""Decisions that wait for their labels."""

from __future__ import annotations

import hashlib
import math
from collections import OrderedDict, deque
from typing import Any

import numpy as np

from .table import number
from .values import Row

_REMEMBERED = 20_000  # labels, to recognise one that comes twice

REPEAT, UNMATCHED = "repeat", "unmatched"


def digest(row: Row, group: int, id: Any) -> int:
    """A key for a decision: of its id or, without one, its row. The same in every process."""
    if id is None:
        text = repr((group, sorted([(repr(name), _canonical(v)) for name, v in row.items()])))
    else:
        id = id.item() if isinstance(id, np.generic) else id
        text = repr(int(id) if isinstance(id, float) and id.is_integer() else id)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def _canonical(value: Any) -> Any:
    if not math.isnan(as_float := number(value)):
        return as_float + 0.0
    return value.tolist() if hasattr(value, "tolist") else value


class Waiting:
    """A bounded store in which equal keys queue up, and the oldest decision expires first."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.in_use = False
        self.n_expired = self.n_repeated = self.n_unmatched = 0
        # Keys are worked out only once a label comes, since in many streams none does.
        self._unkeyed: deque[tuple[Row, int, Any, Any]] = deque()
        self._entries: OrderedDict[int, tuple[int, Any]] = OrderedDict()
        self._queues: dict[int, list[int]] = {}
        self._paired = np.zeros(_REMEMBERED, np.uint64)
        self._serial = self._n_paired = 0

    def __len__(self) -> int:
        return len(self._entries) + len(self._unkeyed)

    def put(self, row: Row, group: int, id: Any, entry: Any, at_once: bool = False) -> None:
        """Store a decision. A large row is keyed `at_once`, so that it need not be kept."""
        self._unkeyed.append((row if id is None else {}, group, id, entry))
        if at_once:
            self._index()
        if len(self._entries) + len(self._unkeyed) > self.capacity:
            self.n_expired += 1
            if self._entries:
                self._remove(next(iter(self._entries.values()))[0])
            else:
                self._unkeyed.popleft()

    def pair(self, row: Row, group: int, id: Any, may_be_new: bool) -> Any:
        """The oldest entry that a label belongs to, or else `REPEAT` or `UNMATCHED`.

        If the label `may_be_new`, bringing its own decision, the last of these is None instead.
        """
        self._index()
        key = digest(row, group, id)
        if key not in self._queues:
            if may_be_new and id is None:  # equal rows are common; equal ids are not
                return None
            if (self._paired == np.uint64(key)).any():
                self.n_repeated += 1
                return REPEAT
            self.n_unmatched += not may_be_new
        self._paired[self._n_paired % _REMEMBERED] = key
        self._n_paired += 1
        if key in self._queues:
            return self._remove(key)
        return None if may_be_new else UNMATCHED

    def _index(self) -> None:
        while self._unkeyed:
            row, group, id, entry = self._unkeyed.popleft()
            key = digest(row, group, id)
            self._queues.setdefault(key, []).append(self._serial)
            self._entries[self._serial] = key, entry
            self._serial += 1

    def _remove(self, key: int) -> Any:
        queue = self._queues[key]
        serial = queue.pop(0)
        if not queue:
            del self._queues[key]
        return self._entries.pop(serial)[1]
