"""Reading an old pickle, with an inert record in place of each of our objects."""

from __future__ import annotations

import io
import pickle
from typing import Any

from ..names import PACKAGE, class_of

# Classes of these modules still read what they saved.
_UNCHANGED = ("datasets", "evaluate", "metrics", "ops", "batch.adversarial")
# These need no conversion of their own, and are found by name in case they have moved.
_SAME = {
    "observer._Untransformed": "untransformed_row",
    "batch.adapter._Examples": "sklearn_examples",
    "batch.reductions.Mixture": "mixture",
    "cli.audit.Audit": "audit_task",
    "cli.comparison.Comparison": "run_task",
    "cli.comparison.Score": "run_score",
    "cli.comparison.Unwrapped": "run_unwrapped",
}


class Record:
    """An old object's attributes, or a named tuple's `old_values`, under its class's `old_path`."""

    old_path: str
    old_values: tuple[Any, ...]

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the saved {self.old_path} has no {name!r}")


def read(body: bytes) -> tuple[Any, list[Record]]:
    """What was pickled, and its records, each after those that it holds."""
    reader = _Reader(io.BytesIO(body))
    return reader.load(), reader.records


def become(instance: Any, other: Any) -> None:
    """Turn one object into another in place, since the user's own objects may refer to it."""
    attributes = dict(vars(other))
    object.__setattr__(instance, "__class__", type(other))
    vars(instance).clear()
    vars(instance).update(attributes)


def assign(instance: Any, **attributes: Any) -> None:
    """Replace attributes. One that has been renamed raises, where it would be lost in silence."""
    for name, value in attributes.items():
        getattr(instance, name)
        setattr(instance, name, value)


class _Reader(pickle.Unpickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.records: list[Record] = []

    def find_class(self, module: str, name: str) -> Any:
        package, _, path = f"{module}.{name}".partition(".")
        if package != PACKAGE or path.startswith(_UNCHANGED):
            return super().find_class(module, name)
        if path in _SAME:
            return class_of(_SAME[path])

        def new(kind: Any, *values: Any) -> Any:
            record = object.__new__(kind)
            if values:
                record.old_values = values
            return record

        def set_state(record: Record, state: Any) -> None:
            for part in state if isinstance(state, tuple) else (state,):  # attributes, then slots
                vars(record).update(part or {})
            self.records.append(record)

        return type(name, (Record,), {"old_path": path, "__new__": new, "__setstate__": set_state})
