"""A model's settings as JSON values, by which a run folder knows its job.

Each argument is recorded with whether it was left at its default. So a program still matches its
folder after a later version has added an argument or changed a default.
"""

from __future__ import annotations

import dataclasses
import inspect
import json
import numbers
import re
import types
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
from river import base

from .encoding import without_addresses

_SHARED = dict.fromkeys(["sensitive", "warm_up", "pos_val", "regions", "harm", "seed"]) | {
    "max_waiting": 50_000
}
_WRAPPER = _SHARED | dict.fromkeys(["classifier", "max_gap", "repair"])
_WRAPPER |= {"chunk_size": 500, "hide_sensitive": True}
_DEFAULTS_0_1: dict[str, dict[str, Any]] = {
    "CShiftDetector": _SHARED | {"chunk_size": 250, "published": False},
    "CShiftClassifier": _WRAPPER | {"published": False},
    "ActiveCShiftClassifier": _WRAPPER | {"budget": 0.05},
    "Regions": {"features": None, "distance_threshold": None},
    "Harm": {
        "criterion": "demographic_parity",
        "false_alarm_rate": 0.05,
        "horizon": 20_000,
        "max_gap": None,
        "min_ratio": None,
        "fairness_weight": 0.5,
        "harm_threshold": 0.2,
    },
    "Repair": {
        "strategy": "fine_tune",
        "share": 0.15,
        "reweigh": True,
        "corrections": True,
        "guard": True,
        "weights": "auto",
        "memory": 5_000,
    },
}
_GROUPS = ("Regions", "Harm", "Repair")  # None stands for one of these at its defaults


def describe(value: Any, defaults: Mapping[str, dict[str, Any]] | None = None) -> Any:
    """`value` as JSON values. `defaults` replaces the signatures of the classes that it names."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, str | bool | int):
        return value
    if isinstance(value, numbers.Real):
        return int(float(value)) if float(value).is_integer() else repr(float(value))
    if isinstance(value, type | types.FunctionType | types.BuiltinFunctionType):
        return value.__name__
    if isinstance(value, list | tuple):
        return [describe(item, defaults) for item in value]
    if isinstance(value, Set):
        return sorted((describe(item, defaults) for item in value), key=json.dumps)
    if isinstance(value, Mapping):
        items = [describe(item, defaults) for item in value.items()]
        # The order counts in a pipeline's steps, but not in a plain dict.
        return sorted(items, key=json.dumps) if type(value) is dict else items
    if not (
        isinstance(value, base.Base)
        or hasattr(value, "get_params")
        or dataclasses.is_dataclass(value)
    ):
        return without_addresses(repr(value))

    name = type(value).__name__
    own = inspect.signature(type(value).__init__).parameters.items()
    signature = (defaults or {}).get(name) or {key: parameter.default for key, parameter in own}
    found = {key: getattr(value, key) for key in signature if hasattr(value, key)}
    if hasattr(value, "get_params"):  # it also has what came through **kwargs, as in LightGBM
        found |= value.get_params(deep=False)
    arguments = {key: describe(argument, defaults) for key, argument in found.items()}
    given = [key for key, it in arguments.items() if not _is_default(it, signature.get(key))]
    return {"class": name, "arguments": arguments, "given": given}


def same_settings(old: Any, new: Any) -> bool:
    """Whether two descriptions agree on every argument that either did not leave at its default."""
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(same_settings, old, new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return bool(old == new)
    return old["class"] == new["class"] and not _differences(old, new)


def same_as_in_0_1(key: str, saved: Any, model: Any) -> bool:
    """Whether `model` has the settings of one that 0.1.0 saved under its `repr` as the `key`.

    That text leaves out the groups of settings and varies between processes, so the saved model's
    own settings are compared.
    """
    old, new = describe(saved, _DEFAULTS_0_1), describe(model)
    if not (isinstance(old, dict) and isinstance(new, dict) and old["class"] in _DEFAULTS_0_1):
        return key == without_addresses(repr(model))
    if old["class"] != new["class"] or not key.startswith(f"{old['class']} ("):
        return False
    differences = _differences(old, new)
    if differences != {"classifier"}:
        return not differences
    was, now = old["arguments"]["classifier"], new["arguments"]["classifier"]
    if was["class"] == "SklearnClassifier":  # 0.1.0 put every scikit-learn estimator in one
        return same_settings(was["arguments"]["estimator"], now)
    # Some river models overwrite an argument as they learn. The key has it as it was given.
    return _wrapped_words(key) == _wrapped_words(without_addresses(base.Base.__repr__(model)))


def _is_default(described: Any, default: Any) -> bool:
    if default is None and isinstance(described, dict) and described["class"] in _GROUPS:
        return not described["given"]
    return default is not inspect.Parameter.empty and described == describe(default)


def _differences(old: dict[str, Any], new: dict[str, Any]) -> set[str]:
    was, now = old["arguments"], new["arguments"]
    return {
        name
        for name in (*old["given"], *new["given"])
        if not (name in was and name in now and same_settings(was[name], now[name]))
    }


def _wrapped_words(text: str) -> list[str]:
    """The wrapped model's part of a `repr`, free of the order of sets and of Python's brackets."""
    return sorted(re.findall(r"[\w.+=-]+", text.rpartition("\n  sensitive=")[0]))
