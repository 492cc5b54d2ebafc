"""From a graph of objects to JSON values, arrays and a pickle of what is not ours.

A value is written as itself if JSON has it, a tuple as a list, and anything else as a dict with one
tag. Whatever can change is a numbered node, so shared references and cycles are kept.
"""

from __future__ import annotations

import io
import itertools
import math
import pickle
import random
from collections import Counter, OrderedDict, deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.counts import Array
from .attributes import get_state
from .names import is_named, name_of

CONTAINERS: dict[str, type] = {
    "list": list,
    "set": set,
    "deque": deque,
    "dict": dict,
    "ordered_dict": OrderedDict,
    "counter": Counter,
}
_TAGS = {kind: tag for tag, kind in CONTAINERS.items()}
_ATOMS = {type(None), bool, int, str}
_PLAIN = _ATOMS | {float, tuple}
_NODES = {*_TAGS, random.Random}
_SCALARS = np.bool_ | np.integer | np.float16 | np.float32 | np.float64 | np.str_


@dataclass(frozen=True)
class Flat:
    """A graph as data.

    Attributes
    ----------
    arrays
        One flat array for each dtype, of which every saved array is a slice.
    pickled
        A pickled list of the user's own objects, or nothing if there are none.
    """

    root: Any
    nodes: list[dict[str, Any]]
    arrays: list[Array]
    pickled: bytes


def flatten(value: Any) -> Flat:
    walker = _Walker()
    root, pickled = walker.value(value), b""
    walker.finish()
    # The user's objects may hold ours, which may hold more of theirs.
    n_pickled = 0
    while n_pickled < len(walker.foreign):
        n_pickled, file = len(walker.foreign), io.BytesIO()
        _Pickler(file, walker).dump(walker.foreign)
        pickled = file.getvalue()
        walker.finish()
    arrays = [np.concatenate(parts, dtype=dtype) for dtype, parts in walker.parts.items()]
    return Flat(root, walker.nodes, arrays, pickled)


class _Walker:
    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []
        self.foreign: list[Any] = []
        self.parts: dict[str, list[Array]] = {}
        self._sizes: Counter[str] = Counter()
        self._objects: list[Any] = []  # kept alive, so that no id is used twice
        self._numbers: dict[int, int] = {}
        self._foreign_numbers: dict[int, int] = {}

    def value(self, value: Any) -> Any:
        kind: Any = type(value)
        if kind in _ATOMS:
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind is tuple:
            return self._values(value)
        if kind in _NODES or _is_array(value) or _is_generator(value):
            return {"node": self.number(value)}
        if name := name_of(kind):
            if isinstance(value, tuple):
                return {"named_tuple": [name, self._fields(kind._asdict(value))]}
            return {"node": self.number(value)}
        if kind is frozenset:
            return {"frozenset": self._values(value)}
        if kind is bytes:
            return {"bytes": value.hex()}
        if isinstance(value, _SCALARS) and value.dtype.kind != "m":
            return {"scalar": [value.dtype.str, self.value(value.item())]}
        if id(value) not in self._foreign_numbers:
            self._foreign_numbers[id(value)] = len(self.foreign)
            self.foreign.append(value)
        return {"pickled": self._foreign_numbers[id(value)]}

    def number(self, value: Any) -> int:
        """The number of an object's node, which `finish` writes."""
        number = self._numbers.setdefault(id(value), len(self._objects))
        if number == len(self._objects):
            self._objects.append(value)
        return number

    def finish(self) -> None:
        while len(self.nodes) < len(self._objects):
            self.nodes.append(self._node(self._objects[len(self.nodes)]))

    def _node(self, value: Any) -> dict[str, Any]:
        kind: Any = type(value)
        if kind in _TAGS:
            return {"type": _TAGS[kind], **self._contents(value)}
        if kind is np.ndarray:
            return self._array(value)
        if kind is random.Random:
            return {"type": "random", "state": self.value(value.getstate())}
        if kind is np.random.Generator:
            bits = value.bit_generator
            return {"type": "generator", "state": self.value((bits.seed_seq.state, bits.state))}
        attributes = self._fields(get_state(value))
        return {"class": name_of(kind), "attributes": attributes, **self._contents(value)}

    def _contents(self, value: Any) -> dict[str, Any]:
        if isinstance(value, dict):
            return {"keys": self._values(value), "items": self._values(value.values())}
        if isinstance(value, deque):
            return {"maxlen": value.maxlen, "items": self._values(value)}
        return {"items": self._values(value)} if isinstance(value, list | set) else {}

    def _array(self, array: Array) -> dict[str, Any]:
        if array.dtype == object:
            items = self._values(array.ravel().tolist())
            return {"type": "objects", "shape": array.shape, "items": items}
        # The order in memory is kept, since it can change the rounding of a product.
        order: Any = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
        dtype = array.dtype.str
        self.parts.setdefault(dtype, []).append(array.ravel(order))
        place = {"file": list(self.parts).index(dtype), "start": self._sizes[dtype]}
        self._sizes[dtype] += array.size
        return {"type": "array", "shape": array.shape, "order": order, **place}

    def _values(self, values: Collection[Any]) -> list[Any]:
        return list(values) if _is_plain(values) else list(map(self.value, values))

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self.value(value) for name, value in fields.items()}


class _Pickler(pickle.Pickler):
    """Leaves our objects to the manifest, even where the user's objects hold them."""

    def __init__(self, file: io.BytesIO, walker: _Walker) -> None:
        super().__init__(file, protocol=5)
        self.walker = walker

    def persistent_id(self, value: Any) -> int | None:
        if type(value) in _PLAIN or isinstance(value, tuple) or not is_named(value):
            return None
        return self.walker.number(value)


def _is_plain(values: Collection[Any]) -> bool:
    """Whether JSON can take these values as they are, which saves a call for each."""
    kinds = set(map(type, values))
    if not kinds <= _PLAIN:
        return False
    if float in kinds and not math.isfinite(sum(v for v in values if type(v) is float)):
        return False
    return tuple not in kinds or _is_plain(
        list(itertools.chain.from_iterable(v for v in values if type(v) is tuple))
    )


def _is_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind in "biufcmMOSU"


def _is_generator(value: Any) -> bool:
    return (
        type(value) is np.random.Generator
        and type(value.bit_generator) is np.random.PCG64
        and type(value.bit_generator.seed_seq) is np.random.SeedSequence
    )
