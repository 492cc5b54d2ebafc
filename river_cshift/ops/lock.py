"""Keeps a folder to one process. The system frees the lock when the process dies."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from pathlib import Path

import filelock

_NAME = ".lock"
_PATIENCE = 1.0  # seconds, for a process that is just ending

_held: weakref.WeakValueDictionary[tuple[int, ...], filelock.BaseFileLock]
_held = weakref.WeakValueDictionary()
_guard = threading.Lock()


def lock_folder(folder: Path) -> Callable[[], None]:
    """Lock `folder` and return the call that lets go of it. Holders in one process share a lock."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder.absolute() / _NAME
    with _guard:
        lock = _held.get(_identity(path)) if path.exists() else None
        if lock is None:
            lock = filelock.FileLock(path, thread_local=False)
        try:
            lock.acquire(timeout=_PATIENCE)
        except filelock.Timeout:
            raise ValueError(
                f"{folder} is in use by another process; wait until it ends or closes its run, or "
                "use another folder"
            ) from None
        _held[_identity(path)] = lock
    owner = os.getpid()

    def release() -> None:
        if os.getpid() == owner:  # a forked child must not free its parent's lock
            lock.release()

    return release


def _identity(path: Path) -> tuple[int, ...]:
    """The same under any name for the file, but not for a new file or in a forked child."""
    status = path.stat()
    return os.getpid(), status.st_dev, status.st_ino
