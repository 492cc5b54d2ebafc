"""A model and its event log, kept in step across restarts."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from .._checks import check_count
from ..events import Event
from . import store
from .log import EventLog

T = TypeVar("T")


class Run:
    """Saves a model as it goes, and resumes it after a crash with no event lost or doubled.

    An event is saved with the model before it is logged, so the log never tells of something that
    the restored model has not seen. Only one process may use a folder at a time.

    Resuming loads a pickle: **only use a folder that you trust.**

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

    def __init__(
        self, folder: store.StrPath, model: Any, every: int = 10_000, key: str | None = None
    ) -> None:
        check_count("every", every, 1, 10**15)
        self.every = every
        self.key = re.sub(r" at 0x\w+", "", repr(model)) if key is None else key
        self.path = Path(folder) / "model.cshift"
        self.log = EventLog(Path(folder) / "events.jsonl")
        state = {"key": self.key, "model": model, "position": 0, "logged": 0, "unlogged": []}
        if self.path.exists():
            state = store.load(self.path)
        if not isinstance(state, dict) or state.get("key") != self.key:
            raise ValueError(
                f"{folder} holds a run with other settings or data; use a new folder, or delete it"
            )
        self.model: Any = state["model"]
        self.position: int = state["position"]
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

    def over(self, stream: Iterable[T]) -> Iterator[T]:
        """Yield the rows of `stream` that are not yet done, and save along the way and at its end.

        Pass the whole stream each time. A row counts as done when the next is asked for.
        """
        for row in itertools.islice(stream, self.position, None):
            yield row
            self.advance()
        self.save()

    def advance(self, rows: int = 1) -> None:
        """Count rows as done, and save if it is time. For a stream that `over` cannot wrap."""
        self.position += rows
        if self._unlogged or self.position - self._saved_at >= self.every:
            self.save()

    def save(self) -> None:
        """Save now. Call it between rows, and after the model's `flush`."""
        state = {"key": self.key, "model": self.model, "position": self.position}
        store.save(state | {"logged": self.log.last, "unlogged": self._unlogged}, self.path)
        self._saved_at = self.position
        self._write_log()

    def _write_log(self) -> None:
        for event in self._unlogged:
            self.log(event)
        self._unlogged.clear()
