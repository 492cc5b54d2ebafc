"""Where single rows, frames and late labels become batches."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from .archive import Archive
from .batch import FAVOURABLE, NO_LABEL, Batch
from .counts import Array
from .table import Table, floats
from .values import Row
from .view import View
from .waiting import Waiting, agrees, row_key

MAX_WARM_UP_CHUNK = 20_000
_KEPT_FEATURES = 64  # a wider row is keyed at once, so that it need not be kept

# The columns that `add` takes, in order. A plain tuple costs a row far less than a named one.
RECORDED = (
    "group",
    "decision",
    "model_decision",
    "score",
    "label",
    "weight",
    "training_weight",
    "time",
    "version",
    "utc_offset",
)
Record = tuple[int, int, int, float, int, float, float, float, int, int]


class Buffer:
    """Collects checked decisions and labels until a chunk is `due`.

    Attributes
    ----------
    n_rows
        How many decisions have come.
    n_reused
        How many of them came under the id of a different, earlier one.
    keep
        The features that a batch must hold, however rare they are in it.
    declared
        The features that a frame's types declared as categories, which its rows cannot show.
    """

    def __init__(
        self, view: View, chunk_size: int, warm_up: int, max_waiting: int, early_chunks: bool
    ) -> None:
        self.view, self.chunk_size, self.warm_up = view, chunk_size, warm_up
        # A transformer is fixed only after warm-up, so its rows cannot be used sooner.
        self.early_chunks = early_chunks and view.transformer is None
        self.waiting, self.archive = Waiting(max_waiting), Archive()
        self.keep: tuple[Hashable, ...] = ()
        self.declared: tuple[Hashable, ...] = ()
        self.n_rows = self.n_reused = self.n_taken = 0
        self.due = False
        self.rows: list[Row] = []
        self.records: list[float] = []
        self.parts: list[Batch[Table]] = []
        self.late: list[tuple[int, int, float, int]] = []
        self.retained: list[int] = []
        self.closes_at = self.next_close()

    @property
    def room(self) -> int:
        return self.closes_at - self.n_rows

    @property
    def has_news(self) -> bool:
        return self.n_rows > self.n_taken or bool(self.late)

    def ledger(self) -> dict[str, int]:
        """What has become of labels and ids."""
        counts = {"waiting": len(self.waiting), **self.waiting.counts}
        return counts | {"reused": self.n_reused}

    def score_range(self) -> tuple[float, float]:
        """The highest score that the model refused in this chunk, and the lowest it approved."""
        rows = self._decisions()
        refused = (rows.model_decision != FAVOURABLE) & (rows.model_decision != NO_LABEL)
        approved = rows.score[rows.model_decision == FAVOURABLE]
        return rows.score[refused].max(initial=-np.inf), approved.min(initial=np.inf)

    def see(self, row: Row, group: Any) -> Row:
        """What to record of a row. Raises if the user's transformer cannot take it."""
        if self.view.plain:
            return row
        seen = self.view(row, group)
        is_final = self.view.transformer is None or self.n_rows >= self.warm_up
        return seen if is_final else Untransformed(row)

    def declare(self, names: list[Hashable]) -> None:
        """Take these features of single rows for categories. A transformer makes its own."""
        if self.view.transformer is None:
            self.declared = tuple(dict.fromkeys([*self.declared, *names]))

    def add(self, seen: Row, record: Record) -> int:
        """Record a decision, and return its position."""
        if type(seen) is Untransformed:
            self.view.learn(seen)
        position = self.n_rows
        self.n_rows = position + 1
        self.rows.append(seen)
        self.records.append(position)
        self.records += record
        if position + 1 >= self.closes_at:
            self.due = True
        return position

    def add_many(self, batch: Batch[Table]) -> Array:
        """Record as many decisions as there is `room` for, and return their positions."""
        self._pack()
        batch = batch.replace(position=np.arange(self.n_rows, self.n_rows + len(batch)))
        self.parts.append(batch)
        self.n_rows += len(batch)
        self.due = self.n_rows >= self.closes_at
        return batch.position

    def track(
        self,
        position: int,
        key: int | None,
        row: Row,
        group: int,
        weight: float,
        labelled: bool = True,
    ) -> None:
        """Remember a decision under its id's `key`, and let it wait if its label has a `weight`."""
        if key is not None:
            self.n_reused += key in self.waiting.ids
            self.waiting.note_id(key, position)
            if not weight and labelled:
                self.waiting.note_label(key)
        elif len(row) > _KEPT_FEATURES and weight:
            key = row_key(row, group)
        if weight:
            self.waiting.put(position, weight, (row, group) if key is None else key)
        if weight or key is not None:
            self.retained.append(position)

    def add_label(self, position: int, label: int, training_weight: float = 1.0) -> None:
        """Record the label of the decision that `waiting` paired it with."""
        self.late.append((position, label, training_weight, self.n_rows - 1 - position))
        # Labels alone close a chunk too, so that they are examined while no decisions come.
        if self.n_taken >= self.warm_up and len(self.late) >= 2 * self.chunk_size:
            self.due = True

    def count_fresh(self, keys: list[int | None]) -> int:
        """How many of these decisions come before the first whose id has been seen."""
        seen: set[int] = set()
        for n, key in enumerate(keys):
            if key is not None:
                if key in seen or key in self.waiting.ids:
                    return n
                seen.add(key)
        return len(keys)

    def earlier(self, key: int, seen: Row, group: int, decision: int | None = None) -> int | None:
        """The position of the same decision, if it has come before under this id."""
        for position in self.waiting.ids.get(key, ()):
            stored = self.find(np.array([position]))
            if stored.group[0] != group or decision not in (None, stored.decision[0]):
                continue
            if agrees(stored.features, self._transformed(seen)):
                return position
        return None

    def among_reused(self, key: int, row: Row, value: Any, group: int) -> int | None:
        """The position of a row's own decision, if its id has been used for several."""
        reused = len(self.waiting.ids.get(key, ())) > 1
        return self.earlier(key, self.see(row, value), group) if reused else None

    def find(self, positions: Array) -> Batch[Table]:
        """The recorded decisions at some positions."""
        return self.archive.find(positions, self._decisions())

    def take(self) -> Batch[Table]:
        """Close the chunk: its decisions, and then its late labels."""
        batch = decisions = self._decisions()
        if self.late:
            position, label, training_weight, delay = map(np.array, zip(*self.late, strict=True))
            late = self.archive.find(position, decisions).replace(
                label=label.astype(np.int32),
                training_weight=training_weight.astype(float),
                delay=delay,
                is_new=np.zeros(len(label), bool),
            )
            batch = Batch.concat([decisions, late])
        if self.retained:
            retained = decisions[np.isin(decisions.position, self.retained)]
            self.archive.add(retained, self.waiting.needed)
        self.parts, self.late, self.retained = [], [], []
        self.n_taken, self.due = self.n_rows, False
        self.closes_at = self.next_close()
        return batch[batch.decision != NO_LABEL]  # an untrained model decides nothing

    def next_close(self) -> int:
        left = self.warm_up - self.n_rows
        longest = self.chunk_size if self.early_chunks else MAX_WARM_UP_CHUNK
        return self.n_rows + (
            min(left, longest) if left > 0 else left % self.chunk_size or self.chunk_size
        )

    def close_soon(self) -> None:
        """Close the next chunk after a part of its rows, unless it is short anyway."""
        if self.chunk_size >= 250:
            self.closes_at = min(self.closes_at, self.n_rows + self.chunk_size // 5)

    def _decisions(self) -> Batch[Table]:
        """Those of the open chunk."""
        self._pack()
        self.parts = [Batch.concat(self.parts)] if self.parts else []
        return self.parts[0] if self.parts else Batch.of(Table({}, 0))

    def _pack(self) -> None:
        if self.rows:
            rows = self.rows if self.view.plain else list(map(self._transformed, self.rows))
            columns = floats(self.records).reshape(len(rows), -1).T
            named = dict(zip(("position", *RECORDED), columns, strict=True))
            table = Table.from_rows(rows, self.keep).declare(self.declared)
            self.parts.append(Batch.of(table, **named))
            self.rows, self.records = [], []

    def _transformed(self, seen: Row) -> Row:
        return self.view(seen, None) if isinstance(seen, Untransformed) else seen


class Untransformed(dict[Any, Any]):
    """A warm-up row, to be transformed once the transformer has finished learning."""
