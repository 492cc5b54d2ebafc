"""CPU time and peak memory. It imports little, so as to add little to a peak."""

from __future__ import annotations

import gc
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor


@contextmanager
def cpu_time() -> Iterator[Callable[[], float]]:
    """Time a block in CPU seconds, which other programs disturb less than the clock.

    The function that it yields gives the time once the block has ended.
    """
    start = end = time.process_time()
    yield lambda: end - start
    end = time.process_time()


def timed(work: Callable[[], Any], repeats: int = 1) -> float:
    """The mean CPU seconds of a call."""
    gc.freeze()  # or the collector would be timed on the rows that the benchmark holds
    try:
        with cpu_time() as seconds:
            for _ in range(repeats):
                work()
    finally:
        gc.unfreeze()
    return seconds() / repeats


def peak_megabytes() -> float:
    """The process's peak resident memory on Linux, and NaN elsewhere."""
    status = Path("/proc/self/status")  # getrusage's peak would include the parent's
    found = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) / 1024 if found else float("nan")


def alone(function: Callable[..., Any], **arguments: Any) -> Any:
    """Call a function in a new process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, **arguments).result()
