"""Who lets a repair go live, and the record of what was served."""

from __future__ import annotations

from collections import deque
from typing import Any, NamedTuple

from ..data.batch import Batch
from ..data.counts import LABELS, REFUSED, SELECTED, Array, known_gap, known_rate, shown, support
from ..data.encoder import Encoded
from ..events import Events
from .policy import Policy

_KEPT = 20  # versions that can be rolled back to, beside the uncorrected model


class Comparison(NamedTuple):
    """Two policies' counts by group on the same rows, and how many decisions each way differ."""

    live: Array
    proposed: Array
    to_favourable: Array
    to_unfavourable: Array

    @classmethod
    def of(cls, live: Policy, proposed: Policy, rows: Batch[Encoded], n_groups: int) -> Comparison:
        old, new = live.decisions(rows), proposed.decisions(rows)
        counts = [rows.replace(decision=d).count(n_groups)[0] for d in (old, new)]
        differ = rows.replace(decision=new).count(n_groups, (old != new) - 1)[0]
        return cls(counts[0], counts[1], differ[:, SELECTED], differ[:, REFUSED])

    @property
    def n_labels(self) -> int:
        return int(self.live[:, LABELS].sum())

    def details(self, criterion: str) -> tuple[dict[str, Any], ...]:
        """An event's evidence, before and after."""
        sizes = support(self.live, "selection")
        told = support(shown(self.live), "selection")
        changed = (self.to_favourable + self.to_unfavourable)[told > 0].sum() / (told.sum() or 1)
        evidence = {"rows": int(sizes.sum()), "labels": self.n_labels}
        figures = (
            {
                "accuracy": known_rate(shown(counts).sum(axis=0), "accuracy"),
                "gap": known_gap(counts, criterion),
            }
            for counts in (self.live, self.proposed)
        )
        return evidence | {"decisions_changed": round(float(changed), 4)}, *figures


class Versions:
    """Numbers each change to what is served, and gives it an event.

    Attributes
    ----------
    live
        The policy that is served.
    proposed
        The one that waits for approval, if any.
    held
        Whether the user has turned repairs down. None is offered until there is a new change.
    """

    def __init__(self, events: Events, manual: bool) -> None:
        self.events, self.manual = events, manual
        self.number, self.live, self.held = 0, Policy(), False
        self.proposed: Policy | None = None
        self._earlier: deque[tuple[int, Policy, Any]] = deque(maxlen=_KEPT)

    def propose(self, policy: Policy | None, row: int, details: tuple[dict[str, Any], ...]) -> None:
        """Let a policy wait. The event is for a new kind of repair, not for each better fit."""
        keys = [{c.key for c in p.corrections} if p else None for p in (self.proposed, policy)]
        self.proposed = policy
        if policy is not None and keys[0] != keys[1]:
            message = f"waiting for approval: {describe(self.live, policy)[1]}"
            self.events.add(row, "proposal", message, *details)

    def release(self, policy: Policy, row: int, details: tuple[dict[str, Any], ...]) -> None:
        """Serve a policy."""
        self.record(*describe(self.live, policy), row, details)
        self.live, self.proposed = policy, None

    def record(
        self,
        kind: str,
        message: str,
        row: int,
        details: tuple[dict[str, Any], ...],
        model: Any = None,
    ) -> None:
        """Start a version. `model` is the wrapped model, if this version replaces it."""
        self._earlier.append((self.number, self.live, model))
        self._announce(kind, message, row, details)

    def reject(self, row: int, details: tuple[dict[str, Any], ...]) -> None:
        assert self.proposed is not None
        self.events.add(
            row, "rejection", f"rejected: {describe(self.live, self.proposed)[1]}", *details
        )
        self.proposed, self.held = None, True

    @property
    def previous(self) -> Policy | None:
        """What a rollback would serve."""
        if self._earlier:
            return self._earlier[-1][1]
        return Policy((), self.live.boundary) if self.live.corrections else None

    def roll_back(self, row: int, details: tuple[dict[str, Any], ...]) -> Any:
        """Serve the previous version again. Returns its wrapped model, if that was another."""
        bare = 0, Policy((), self.live.boundary), None
        number, self.live, model = self._earlier.pop() if self._earlier else bare
        self.proposed, self.held = None, True
        self._announce("rollback", f"what version {number} served is served again", row, details)
        return model

    def forget(self) -> None:
        """Drop the earlier versions, which read rows of another encoding."""
        self._earlier.clear()

    def _announce(
        self, kind: str, message: str, row: int, details: tuple[dict[str, Any], ...]
    ) -> None:
        self.number += 1
        evidence = {"version": self.number, **details[0]}
        self.events.add(row, kind, f"version {self.number}: {message}", evidence, *details[1:])


def describe(old: Policy, new: Policy) -> tuple[str, str]:
    """The kind of event for a change of policy, and its message."""
    added = [f"{c.name} is in use" for c in new.corrections if old.get(c.key) is None]
    refitted = [f"{c.name} is refitted" for c in new.corrections if old.get(c.key) not in (None, c)]
    retired = [f"{c.name} is retired" for c in old.corrections if new.get(c.key) is None]
    return "retire" if retired and not added else "repair", "; ".join(added + retired + refitted)
