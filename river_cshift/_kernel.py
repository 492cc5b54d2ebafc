"""The one way this package compiles a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, **options: Any) -> F:
    """Compile `function` on its first call, and cache the result where a folder is writable."""
    # Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
    options |= {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the install nor the home folder can be written
        return cast(F, numba.njit(**options)(function))


def inlined(function: F) -> F:
    """A kernel for an inner loop, where a call would cost more than the work."""
    return kernel(function, forceinline=True)
