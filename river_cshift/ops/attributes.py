"""Reading and restoring an object's attributes by name, wherever it keeps them."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any


def get_state(instance: Any) -> dict[str, Any]:
    """What `__getstate__` gives, as one dict, without the values of cached properties."""
    kind: Any = type(instance)
    state = object.__getstate__(instance) if _is_slotted(kind) else instance.__getstate__()
    parts: Any = state if isinstance(state, tuple) else (state,)  # the attributes, then any slots
    if not all(part is None or isinstance(part, dict) for part in parts):
        raise TypeError(f"{kind.__name__}.__getstate__ must give its attributes by name")
    cached = _cached_properties(kind)
    return {k: v for part in parts for k, v in (part or {}).items() if k not in cached}


def set_state(instance: Any, state: dict[str, Any]) -> None:
    """Give a blank object what `get_state` gave, even if its class is frozen."""
    if hasattr(instance, "__setstate__") and not _is_slotted(type(instance)):
        instance.__setstate__(state)
        return
    for name, value in state.items():
        object.__setattr__(instance, name, value)


def _is_slotted(kind: type) -> bool:
    """Such a dataclass may have a generated state, which lists its fields without their names."""
    return dataclasses.is_dataclass(kind) and "__slots__" in vars(kind)


@functools.cache
def _cached_properties(kind: type) -> set[str]:
    members = (item for parent in kind.__mro__ for item in vars(parent).items())
    return {name for name, member in members if isinstance(member, functools.cached_property)}
