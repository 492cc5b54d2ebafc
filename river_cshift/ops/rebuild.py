"""From what `flatten` gave back to the objects."""

from __future__ import annotations

import io
import math
import pickle
import random
from collections import deque
from typing import Any

import numpy as np

from .attributes import set_state
from .flatten import CONTAINERS, Flat
from .names import class_of


def rebuild(flat: Flat, path: object) -> Any:
    """Errors of the user's own pickle are raised as they are."""
    builder = _Builder(flat)
    if flat.pickled:
        builder.foreign = _Unpickler(io.BytesIO(flat.pickled), builder).load()
    try:
        # Later nodes are mostly parts of earlier ones, so this order keeps the recursion shallow.
        for number in reversed(range(len(flat.nodes))):
            builder.node(number)
        return builder.value(flat.root)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} cannot be loaded: {error}") from error


class _Builder:
    """Makes each node blank before it is filled, so that a cycle can refer to it."""

    def __init__(self, flat: Flat) -> None:
        self.flat = flat
        self.foreign: list[Any] = []
        self._objects: dict[int, Any] = {}
        self._begun: set[int] = set()

    def value(self, value: Any) -> Any:
        if type(value) is list:
            return tuple(map(self.value, value))
        if type(value) is not dict:
            return value
        ((tag, body),) = value.items()
        match tag:
            case "node":
                return self.node(body)
            case "float":
                return float(body)
            case "bytes":
                return bytes.fromhex(body)
            case "frozenset":
                return frozenset(self.value(body))
            case "scalar":
                return np.array(self.value(body[1]), body[0])[()]
            case "named_tuple" if issubclass(kind := class_of(body[0]), tuple):
                return kind(**self._fields(body[1]))
            case "pickled":
                return self.foreign[body]
        raise ValueError(f"the manifest has an unknown kind of value, {tag!r}")

    def node(self, number: int) -> Any:
        made = self.blank(number)
        if number not in self._begun:
            self._begun.add(number)
            self._fill(made, self.flat.nodes[number])
        return made

    def blank(self, number: int) -> Any:
        if number not in self._objects:
            self._objects[number] = self._make(self.flat.nodes[number])
        return self._objects[number]

    def _make(self, node: dict[str, Any]) -> Any:
        if "class" in node:
            kind = class_of(node["class"])
            return kind.__new__(kind)
        match node["type"]:
            case "array":
                part = self.flat.arrays[node["file"]][node["start"] :][: math.prod(node["shape"])]
                return part.reshape(node["shape"], order=node["order"]).copy("K")
            case "objects":
                return np.empty(node["shape"], object)
            case "deque":
                return deque(maxlen=node["maxlen"])
            case "random":
                rng = random.Random(0)
                rng.setstate(self.value(node["state"]))
                return rng
            case "generator":
                seed, state = self.value(node["state"])
                bits = np.random.PCG64(np.random.SeedSequence(**seed))
                bits.state = state
                return np.random.Generator(bits)
            case tag if tag in CONTAINERS:
                return CONTAINERS[tag]()
        raise ValueError(f"the manifest has an unknown kind of node, {node['type']!r}")

    def _fill(self, made: Any, node: dict[str, Any]) -> None:
        items = self.value(node.get("items", []))
        if isinstance(made, dict):
            for key, item in zip(self.value(node["keys"]), items, strict=True):
                made[key] = item
        elif isinstance(made, set):
            made.update(items)
        elif isinstance(made, list | deque):
            made.extend(items)
        elif items:
            made.flat = np.fromiter(items, object)
        if "class" in node:
            set_state(made, self._fields(node["attributes"]))

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self.value(value) for name, value in fields.items()}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, builder: _Builder) -> None:
        super().__init__(file)
        self.builder = builder

    def persistent_load(self, number: Any) -> Any:
        return self.builder.blank(number)
