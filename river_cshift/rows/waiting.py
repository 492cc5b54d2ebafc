"""Decisions that wait for their labels."""

from __future__ import annotations

import hashlib
import numbers
from collections import OrderedDict, deque
from typing import Any

import numpy as np

from .values import Row

_REMEMBERED = 20_000  # labels, to recognise one that comes twice


def digest(row: Row, group: int, id: Any) -> int:
    """A key for a decision: of its id or, without one, its row. The same in every process."""
    if id is None:
        text = repr((group, sorted([(repr(name), _canonical(v)) for name, v in row.items()])))
    else:
        text = repr(id.item() if isinstance(id, np.generic) else id)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def _canonical(value: Any) -> Any:
    if isinstance(value, float | int | numbers.Real | np.bool_):
        return float(value) + 0.0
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
        self._serial = self.n_paired = 0

    def __len__(self) -> int:
        return len(self._entries) + len(self._unkeyed)

    def put(self, row: Row, group: int, id: Any, entry: Any) -> None:
        self._unkeyed.append((row, group, id, entry))
        if len(self._entries) + len(self._unkeyed) > self.capacity:
            self.n_expired += 1
            if self._entries:
                self._remove(next(iter(self._entries.values()))[0])
            else:
                self._unkeyed.popleft()

    def take(self, key: int) -> Any:
        """Remove and return the oldest entry under `key`, or None."""
        while self._unkeyed:
            row, group, id, entry = self._unkeyed.popleft()
            own = digest(row, group, id)
            self._queues.setdefault(own, []).append(self._serial)
            self._entries[self._serial] = own, entry
            self._serial += 1
        if key not in self._queues:
            return None
        self._paired[self.n_paired % _REMEMBERED] = key
        self.n_paired += 1
        return self._remove(key)

    def is_repeat(self, key: int) -> bool:
        """Whether a label that found no decision was paired before. If so, it is counted."""
        repeat = bool((self._paired == np.uint64(key)).any())
        self.n_repeated += repeat
        return repeat

    def _remove(self, key: int) -> Any:
        queue = self._queues[key]
        serial = queue.pop(0)
        if not queue:
            del self._queues[key]
        return self._entries.pop(serial)[1]
