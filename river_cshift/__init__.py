"""Keep a river classifier accurate and fair as data drifts."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .active import ActiveCShiftClassifier
    from .classifier import CShiftClassifier
    from .cli.function import audit
    from .detector import CShiftDetector
    from .events import Event
    from .settings import Harm, Regions, Repair

__all__ = [
    "ActiveCShiftClassifier",
    "CShiftClassifier",
    "CShiftDetector",
    "Event",
    "Harm",
    "Regions",
    "Repair",
    "audit",
]
# Loaded on first use, so that the metrics and data sets need not wait for Numba.
_HOMES = {
    "ActiveCShiftClassifier": "active",
    "CShiftClassifier": "classifier",
    "CShiftDetector": "detector",
    "Event": "events",
    "audit": "cli.function",
    **dict.fromkeys(("Harm", "Regions", "Repair"), "settings"),
}
_MODULES = ("batch", "cluster", "datasets", "evaluate", "metrics", "ops", "plot", "report")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    if name in _MODULES:
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
