"""A proposed repair with its evidence, and the reasons for one decision."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import Any

from .model import Change, plain
from .text import printable


@dataclass(frozen=True)
class Proposal:
    """A repair that waits for approval, run beside the live version on the latest rows.

    Attributes
    ----------
    summary
        What would change.
    corrections
        The corrections that would be in force, in words, each with its region.
    rows, labels
        How many recent decisions and labels the figures come from.
    changed
        For each group, the shares of its decisions that would become favourable and unfavourable.
    accuracy, gap
        `before` is the live version and `after` the proposed one.
    """

    summary: str
    corrections: tuple[str, ...]
    rows: int
    labels: int
    changed: dict[str, dict[str, float]]
    accuracy: Change
    gap: Change

    def __str__(self) -> str:
        lines = [f"Proposed: {self.summary}.", *self.corrections]
        lines.append(
            f"On the last {self.rows:,} rows, with {self.labels:,} labels, live → proposed:"
        )
        lines += [f"   accuracy: {self.accuracy}", f"   gap: {self.gap}"]
        lines += [
            f"   {name}: {s['to_favourable']:.1%} become favourable, "
            f"{s['to_unfavourable']:.1%} unfavourable"
            for name, s in self.changed.items()
        ]
        return "\n".join(
            textwrap.fill(printable(line), 92, subsequent_indent="   ") for line in lines
        )

    def to_dict(self) -> dict[str, Any]:
        """The proposal as JSON values."""
        return dict(plain(self))


@dataclass(frozen=True)
class Explanation:
    """Why a row got its decision. Scores are probabilities of the `favourable` label.

    Attributes
    ----------
    version
        The version that decided.
    model_score, model_decision
        The wrapped model's own.
    score, decision
        What is served.
    threshold
        The score from which the decision was favourable, or None if the model's own rule decided.
    corrections
        Each correction that moved the score: its name and rule, and the score before and after.
    """

    version: int
    model_score: float
    score: float
    model_decision: Any
    decision: Any
    favourable: Any
    threshold: float | None
    corrections: tuple[tuple[str, float, float], ...]

    def __str__(self) -> str:
        lines = [
            f"The model gives {self.favourable!r} a probability of {self.model_score:.3f}, and "
            f"decides {self.model_decision!r}."
        ]
        lines += [
            f"{name[0].upper()}{name[1:]} moves it from {a:.3f} to {b:.3f}."
            for name, a, b in self.corrections
        ] or ["No correction applies."]
        how = "as the model does"
        if self.threshold is not None:
            how = f"at a threshold of {self.threshold:.3g}"
        lines.append(f"Version {self.version} decides {self.decision!r}, {how}.")
        return "\n".join(map(printable, lines))
