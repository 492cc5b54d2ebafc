"""Everything that is added to the model's score, kept up to date from a log of rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..events import Events
from ..harm.shapes import Box
from ..report.rules import exact_rule
from ..rows.chunk import FAVOURABLE, LABEL
from ..rows.counts import Array
from ..rows.space import Space
from .overall import NEEDED, Overall
from .patches import Patch, Patches
from .scorer import INTERCEPT, MAX_FOCUS, OVERALL, SLOPE, Scorer

_LABELS_PER_SEARCH, _ROWS_PER_SEARCH = 20, 500


class Corrections:
    """The overall correction and the patches, written into a `scorer`."""

    def __init__(self, space: Space) -> None:
        self.space, self.scorer = space, Scorer(space)
        self.overall, self.patches = Overall(self.scorer), Patches(space)
        self.harmful: Box | None = None
        self._new_labels = self._new_rows = 0

    @property
    def gain(self) -> float:
        """A cautious figure for the accuracy that the overall correction adds."""
        return (self.overall.lead - NEEDED) * self.overall.in_use

    def age(self, n_rows: int) -> None:
        self.overall.age(n_rows)
        self._new_rows += n_rows

    def learn(
        self, values: Array, log_odds: Array, marks: Array, weight: Array, lever: Array, local: bool
    ) -> None:
        """Learn labelled rows. Those inside a patch do not bend the overall correction."""
        positive, bins = (marks[:, LABEL] == FAVOURABLE).astype(float), self.space.bins(values)
        terms = self.scorer.rescore(values, log_odds)[0]
        scores = self.overall.learn(terms, positive, weight * ~self.patches.cover(bins))
        if local:
            self.patches.add(
                bins, scores if self.overall.in_use else log_odds, positive, weight, lever
            )
            self._new_labels += len(values)

    def withdraw(self) -> None:
        self.overall.in_use = False
        self.patches.forget()

    def point_to(self, values: Array, inside: Array) -> None:
        """Draw labels to the box that best matches the rows `inside` a reported region."""
        self.harmful = None
        if 0 < inside.mean() < 0.5:
            self.harmful = Box.around(self.space, self.space.bins(values), inside)

    def install(self, events: Events, row: int, was_in_use: bool) -> None:
        """Put what has been learned to use, and tell of each correction that comes or goes."""
        overall = self.overall
        if overall.in_use != was_in_use:
            kind, verb = ("repair", "is now in use") if overall.in_use else ("retire", "is retired")
            events.add(
                row,
                kind,
                f"the overall correction {verb}",
                {"brier_score_saved": round(overall.lead, 4)},
                {"in_use": was_in_use},
                {"in_use": overall.in_use},
            )
        if self._new_labels >= _LABELS_PER_SEARCH and self._new_rows >= _ROWS_PER_SEARCH:
            self._new_labels = self._new_rows = 0
            new, gone = self.patches.revise()
            for patch in new:
                message = f"a patch now corrects decisions where {exact_rule(patch.box)}"
                events.add(row, "repair", message, *_details(patch))
            for patch in gone:
                message = f"the patch where {exact_rule(patch.box)} is no longer needed"
                events.add(row, "retire", message, *_details(patch))
        self.scorer.set(OVERALL, overall.mean * overall.in_use)
        focus = ([] if self.harmful is None else [self.harmful.masks]) + self.patches.focus()
        patches = [(p.box.masks, p.slope, p.offset) for p in self.patches.patches]
        self.scorer.set_boxes(patches, focus[:MAX_FOCUS])

    def describe(self) -> list[str]:
        lines = []
        if self.overall.in_use:
            mean, owners = self.overall.mean, self.scorer.owners
            sizes = np.bincount(owners[2:], mean[2:] ** 2, len(self.space.names))
            largest = [str(self.space.names[j]) for j in np.argsort(-sizes, kind="stable")[:3]]
            terms = f" mainly by {', '.join(largest)}" if largest else ""
            lines.append(f"Scores are adjusted{terms} ({_line(1 + mean[SLOPE], mean[INTERCEPT])}).")
        for patch in self.patches.patches:
            lines.append(
                f"Where {exact_rule(patch.box)}, a patch raises accuracy on recent labels from "
                f"{patch.before:.0%} to {patch.after:.0%} ({_line(patch.slope, patch.offset)})."
            )
        return lines


def _line(slope: float, offset: float) -> str:
    return f"log-odds × {slope:.2f} {'-' if offset < 0 else '+'} {abs(offset):.2f}"


def _details(patch: Patch) -> tuple[dict[str, Any], ...]:
    evidence = {"rule": exact_rule(patch.box), "labels": patch.n}
    evidence |= {"slope": round(patch.slope, 3), "offset": round(patch.offset, 3)}
    return evidence, {"accuracy": patch.before}, {"accuracy": patch.after}
