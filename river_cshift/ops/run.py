"""A model and its event log, kept in step across restarts."""

from __future__ import annotations

import hashlib
import itertools
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self, TypeVar

from .._checks import check_count
from ..events import Event
from . import store
from .attributes import get_state
from .encoding import encode
from .key import describe, same_as_in_0_1, same_settings
from .lock import lock_folder
from .log import EventLog
from .names import is_named

T = TypeVar("T")


class Run:
    """Saves a model as it goes, and resumes it after a crash with no event lost or doubled.

    An event is saved with the model before it is logged, so the log never tells of something that
    the restored model has not seen. The folder is locked against other processes until the run is
    closed or dropped, or its process ends. In a `with` block, it is closed at the end.

    Resuming may load a pickle: **only use a folder that you trust.**

    Parameters
    ----------
    folder
        Where `model.cshift` and `events.jsonl` are kept.
    model
        The detector or classifier to start from. If the folder holds one, that is used instead.
    every
        The most rows between two saves. An event also causes a save.
    key
        Names the job; a folder saved under another key is refused. By default, the model's
        settings.

    Attributes
    ----------
    model
        The model to use.
    position
        How many rows are done: where to take up the stream.
    log
        The event log.
    """

    _begun: list[Any]  # how many first rows `over` has seen, and their digest

    def __init__(
        self, folder: store.StrPath, model: Any, every: int = 10_000, key: str | None = None
    ) -> None:
        check_count("every", every, 1, 10**15)
        self.every = every
        self.key = {"settings": describe(model)} if key is None else key
        self.path = Path(folder) / "model.cshift"
        self._unlock: Any = weakref.finalize(self, lock_folder(Path(folder)))
        try:
            self._open(Path(folder), model)
        except BaseException:
            self.close()
            raise

    def over(self, stream: Iterable[T]) -> Iterator[T]:
        """Yield the rows of `stream` that are not yet done, and save along the way and at its end.

        Pass the whole stream each time; it may have grown. A row counts as done when the next is
        asked for.

        Raises
        ------
        ValueError
            Before any row is yielded, if the stream does not start with the rows that are done.
        """
        rows = iter(stream)
        digest = self._skip_done(rows)
        for row in rows:
            digest.update(encode(row))  # first, since the caller may change the row
            yield row
            self._begun = [self.position + 1, digest.hexdigest()]
            self.advance()
        self.save()

    def advance(self, rows: int = 1) -> None:
        """Count rows as done, and save if it is time. For a stream that `over` cannot wrap.

        The run does not see these rows, so it cannot tell whether they are the right ones.
        """
        self.position += rows
        if self._unlogged or self.position - self._saved_at >= self.every:
            self.save()

    def save(self) -> None:
        """Save now. Call it between rows, and after the model's `flush`."""
        if self._unlock is None:
            raise ValueError(f"this run is closed; open {self.path.parent} with a new Run")
        state = {"key": self.key, "model": self.model, "position": self.position}
        state |= {"begun": self._begun, "logged": self.log.last, "unlogged": self._unlogged}
        store.save(state, self.path)
        self._saved_at = self.position
        self._write_log()

    def close(self) -> None:
        """Free the folder for other processes. It does not save, since a row may be half done."""
        if self._unlock is not None:
            self._unlock()
            self._unlock = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_unlock": None}  # a copy holds no lock, so it is closed

    def _open(self, folder: Path, model: Any) -> None:
        self.log = EventLog(folder / "events.jsonl")
        state = {"model": model, "position": 0, "logged": 0, "unlogged": []}
        if self.path.exists():
            state = store.load(self.path)
            if not (isinstance(state, dict) and self._owns(state, model)):
                raise ValueError(
                    f"{folder} holds a run with other settings or data; use a new folder, or "
                    "delete it"
                )
            _add_new_attributes(state["model"], model)
        self.model: Any = state["model"]
        self.position: int = state["position"]
        self._begun = state.get("begun") or [0, hashlib.sha256().hexdigest()]  # 0.1.0 kept none
        self._unlogged: list[Event] = state["unlogged"]
        self._saved_at = self.position
        if self.log.last not in (state["logged"], *(event.number for event in self._unlogged)):
            raise ValueError(
                f"the model and the event log in {folder} do not belong together; restore both "
                "from one backup, or use a new folder"
            )
        store.remove_drafts(self.path)
        self._write_log()
        self.model.subscribe(self._unlogged.append)

    def _owns(self, state: dict[str, Any], model: Any) -> bool:
        """Whether a saved state belongs to this job."""
        saved = state.get("key")
        if not isinstance(self.key, dict):
            return saved == self.key
        if isinstance(saved, dict):
            return same_settings(saved.get("settings"), self.key["settings"])
        return isinstance(saved, str) and same_as_in_0_1(saved, state["model"], model)

    def _skip_done(self, rows: Iterator[Any]) -> Any:
        """Take the rows that are done from `rows`, check them, and return their running digest."""
        digest, n = hashlib.sha256(), 0
        n_known, expected = self._begun
        for n, row in enumerate(itertools.islice(rows, self.position), 1):
            digest.update(encode(row))
            if n == n_known and digest.hexdigest() != expected:
                raise self._other_stream(f"its first {n:,} rows differ from those that are done")
        if n < self.position:
            raise self._other_stream(f"it has {n:,} rows, but {self.position:,} are done")
        return digest

    def _other_stream(self, reason: str) -> ValueError:
        return ValueError(
            f"this is not the stream that was begun in {self.path.parent}: {reason}. Pass the old "
            "rows followed by the new ones, or give the new stream a new folder: "
            "Run(new_folder, run.model) carries the model over."
        )

    def _write_log(self) -> None:
        for event in self._unlogged:
            self.log(event)
        self._unlogged.clear()


def _add_new_attributes(saved: Any, fresh: Any) -> None:
    """A command's task cannot be constructed on loading, so the fresh one gives what is new."""
    if type(saved) is type(fresh) and is_named(fresh):
        for name, value in get_state(fresh).items():
            vars(saved).setdefault(name, value)
