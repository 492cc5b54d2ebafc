"""One loop that streams rows through any learner, and the scores of what it served."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from river_cshift import metrics

from .streams import Rows


@dataclass
class Served:
    """The scored decisions, and shares of the whole stream, warm-up included, that they cost."""

    y: np.ndarray
    decision: np.ndarray
    group: list[Any]
    labelled: float
    learned: float
    learned_of_scored: float

    @classmethod
    def of(cls, y: Any, decision: Any, group: Any, labelled: np.ndarray, start: int) -> Served:
        """From a whole stream's decisions, by a rival that learns each `labelled` row."""
        shares = labelled.mean(), labelled.mean(), labelled[start:].mean()
        return cls(y[start:], decision[start:], list(group[start:]), *shares)

    def scores(self) -> dict[str, float]:
        gaps = {
            "gap": metrics.DemographicParityDifference(),
            "opportunity": metrics.EqualOpportunityDifference(),
            "odds": metrics.EqualizedOddsDifference(),
        }
        for metric in gaps.values():
            metric.update_many(self.y, self.decision, group=self.group)
        right = self.y == self.decision
        return {
            "accuracy": right.mean(),
            "balanced": (right[self.y].mean() + right[~self.y].mean()) / 2,
            **{name: metric.get() for name, metric in gaps.items()},
            "labelled": self.labelled,
            "learned": self.learned,
            "learned_of_scored": self.learned_of_scored,
        }


def serve(learner: Any, rows: Rows, sensitive: str, skip: int, delay: int = 0) -> Served:
    """Stream the rows, with labels `delay` rows late after the first `skip`; score the rest."""

    def run(part: Rows, delay: int) -> tuple[list[Any], int]:
        decisions, waiting, asked = [], deque[tuple[int, Any, Any]](), 0
        predict = getattr(learner, "serve_one" if delay else "predict_one", None)
        query = getattr(learner, "query_one", lambda x: (predict(x), True))
        for i, (x, y) in enumerate(part):
            decision, ask = query(x)
            decisions.append(decision)
            asked += ask
            if ask:
                waiting.append((i + delay, x, y))
            while waiting and waiting[0][0] <= i:
                learner.learn_one(*waiting.popleft()[1:])
        return decisions, asked

    _, asked_before = run(rows[:skip], 0)
    learned_before, scored = learner.n_learned, rows[skip:]
    decisions, asked = run(scored, delay)
    return Served(
        y=np.array([y for _, y in scored], bool),
        decision=np.array(decisions, bool),
        group=[x.get(sensitive) for x, _ in scored],
        labelled=(asked_before + asked) / len(rows),
        learned=learner.n_learned / len(rows),
        learned_of_scored=(learner.n_learned - learned_before) / len(scored),
    )
