"""Rows as bytes, for the digest by which a run knows its stream.

Equal rows give equal bytes in any process and any version of Python, whatever the order of their
keys and the type of their numbers. Run folders store the digests, so the bytes must never change.
"""

from __future__ import annotations

import datetime as dt
import functools
import numbers
import operator
import re
import struct
from collections.abc import Callable, Mapping, Sequence, Set
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

_NUMBER = numbers.Real | Decimal | np.bool_
_pack_number = struct.Struct("<cd").pack


def encode(row: Any) -> bytes:
    """The bytes of a row of any type.

    >>> encode(({"age": 41, "job": "clerk"}, True)) == encode([{"job": "clerk", "age": 41.0}, 1])
    True
    """
    try:
        return _encode(row)
    except Exception:  # a row that cannot be read, such as one that holds itself, is still a row
        return _text(type(row).__name__)


def without_addresses(text: str) -> str:
    """A `repr` without the memory addresses, which differ between processes."""
    return re.sub(r" at 0x\w+", "", text)


def _encode(value: Any) -> bytes:
    return _encoder(type(value))(value)  # type: ignore[arg-type]


@functools.lru_cache(256)
def _encoder(kind: type) -> Callable[[Any], bytes]:
    if _is_number(kind):
        return functools.partial(_pack_number, b"n")
    if issubclass(kind, str):
        return _text
    if issubclass(kind, bytes | bytearray):
        return lambda value: b"b%d:%b" % (len(value), value)
    if issubclass(kind, Mapping):
        return _mapping
    if issubclass(kind, Sequence):
        return _sequence
    if issubclass(kind, Set):
        return lambda values: b"{%b}" % b"".join(sorted(map(_encode, values)))
    if issubclass(kind, dt.date | dt.time):
        return lambda value: _text(value.isoformat())
    if kind is type(None):
        return lambda _: b"-"
    return _other


def _is_number(kind: type) -> bool:
    return issubclass(kind, _NUMBER) and kind is not np.timedelta64


def _text(value: str) -> bytes:
    return b"s%d:%b" % (len(value), value.encode("utf-8", "surrogatepass"))


def _sequence(values: Any) -> bytes:
    return b"(%b)" % b"".join(map(_encode, values))


def _mapping(row: Mapping[Any, Any]) -> bytes:
    values = (*row.values(),)
    head, pack, get_numbers, others = _layout((*row,), (*map(type, values),))
    return head + pack(*get_numbers(values)) + b"".join([f(values[i]) for i, f in others])


@functools.lru_cache(64)
def _layout(names: tuple[Any, ...], kinds: tuple[type, ...]) -> tuple[Any, ...]:
    """How to encode rows of one shape, so that each needs no sorting and packs its numbers once."""
    codes = list(map(_encode, names))
    order = sorted(range(len(names)), key=codes.__getitem__)
    packed = [i for i in order if _is_number(kinds[i])]
    others = [i for i in order if not _is_number(kinds[i])]
    head = b"m%d,%d:%b" % (len(packed), len(others), b"".join(codes[i] for i in packed + others))
    # With fewer than two positions, `itemgetter` gives no tuple.
    get = operator.itemgetter(*packed) if len(packed) > 1 else lambda v: [v[i] for i in packed]
    pack = struct.Struct(f"<{len(packed)}d").pack
    return head, pack, get, [(i, _encoder(kinds[i])) for i in others]


def _other(value: Any) -> bytes:
    if nw.dependencies.is_pandas_like_dataframe(value) or (
        nw.dependencies.is_pandas_like_series(value) and value.index.dtype.kind == "O"
    ):  # named columns, or one row's named values
        return b"{%b}" % b"".join(sorted(map(_sequence, value.items())))
    if hasattr(value, "schema") and hasattr(value, "columns"):  # polars and Arrow
        names = getattr(value, "column_names", None) or value.columns
        return b"{%b}" % b"".join(sorted(_sequence((name, value[name])) for name in names))
    if hasattr(value, "tocoo"):
        matrix = value.tocoo()
        return _sequence((matrix.shape, matrix.coords, matrix.data))
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return _sequence(array.shape) + array.astype("<f8").tobytes()
        return _encode(array.tolist())
    state = object.__getstate__(value)  # the attributes, then any slots
    parts = state if isinstance(state, tuple) else (state,)
    public = {k: v for part in parts for k, v in (part or {}).items() if not k.startswith("_")}
    return _mapping(public) if public else _text(without_addresses(str(value)))
