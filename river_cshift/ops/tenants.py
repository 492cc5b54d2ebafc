"""Many models side by side, each with its own rows and state."""

from __future__ import annotations

import functools
import hashlib
import re
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

from ..data.values import is_missing

T = TypeVar("T")


def by_tenant(
    work: Callable[[Any, Any], T],
    data: Any,
    by: Hashable | None = None,
    *,
    n_jobs: int | None = -1,
    progress: bool | None = None,
) -> dict[Any, T]:
    """Call `work(tenant, rows)` for each tenant, in parallel, and return the results by tenant.

    It runs on local processes, or on a Dask cluster inside `joblib.parallel_config("dask")`. Dask
    repeats the work of a worker that dies, so let `work` make its own model, or resume a `Run`.

    Parameters
    ----------
    work
        Any function that pickles.
    data
        A pandas data frame to split, or a dict from each tenant to its rows, file or query.
    by
        The frame's column that names the tenant. Rows without one go to the tenant None.
    n_jobs
        How many tenants to work on at once; -1 is one for each core.
    progress
        Whether to show a progress bar. By default it is shown on a terminal or in a notebook.
    """
    import joblib
    from tqdm.auto import tqdm

    if isinstance(data, Mapping) != (by is None):
        raise ValueError("pass either a data frame and its column `by`, or a dict of tenants")
    if by is not None:
        if by not in data.columns:
            raise ValueError(f"the data frame has no column {by!r}")
        parts = data.groupby(by, sort=False, dropna=False, observed=True)
        data = {None if is_missing(name) else name: rows.drop(columns=by) for name, rows in parts}
    # Dask keeps a task's plain arguments on one worker only, and they would die with it.
    tasks = (joblib.delayed(functools.partial(work, *item))() for item in data.items())
    results = joblib.Parallel(n_jobs, batch_size=1, return_as="generator")(tasks)
    hidden = None if progress is None else not progress
    bar = tqdm(results, total=len(data), unit=" tenants", leave=False, disable=hidden)
    return dict(zip(data, bar, strict=True))


def folder_name(tenant: Any) -> str:
    """A name for a tenant's folder that is safe on any system, and that no other tenant gets.

    >>> folder_name("North East"), folder_name("../north east")
    ('north-east-...', 'north-east-...')
    >>> folder_name("North East") == folder_name("../north east")
    False
    """
    words = re.sub(r"[^a-z0-9]+", "-", str(tenant).lower())[:40].strip("-")
    plain = tenant.item() if hasattr(tenant, "item") else tenant  # NumPy's repr names the type
    return f"{words or 'tenant'}-{hashlib.sha256(ascii(plain).encode()).hexdigest()[:12]}"
