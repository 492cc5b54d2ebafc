"""What users would write instead of C-SHIFT, and one loop that scores any of them."""

from __future__ import annotations

import random
from collections import Counter, deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from river import active, drift

from river_cshift import ActiveCShiftClassifier, CShiftClassifier, metrics
from river_cshift.repair.updater import honours_weights

from .baselines import DDLA
from .meter import cpu_time
from .streams import Rows


class Plain:
    """A model blind to the group that learns warm-up, then a random `share` of the rows."""

    def __init__(
        self, model: Any, sensitive: str, warm_up: int, share: float, reweigh: bool, seed: int
    ) -> None:
        self.model, self.sensitive, self.warm_up = model, sensitive, warm_up
        self.share, self.reweigh, self.rng = share, reweigh, random.Random(seed)
        self.passes_w, self.counts = honours_weights(model), Counter[Any]()
        self.n_rows = self.n_learned = 0

    def blind(self, x: dict[str, Any]) -> dict[str, Any]:
        x = dict(x)
        x.pop(self.sensitive, None)
        return x

    def query_one(self, x: dict[str, Any]) -> tuple[Any, bool]:
        self.n_rows += 1
        x = self.blind(x)
        return self.model.predict_one(x), self.n_rows <= self.warm_up or self.wants(x)

    def wants(self, x: dict[str, Any]) -> bool:
        return self.rng.random() < self.share

    def learn_one(self, x: dict[str, Any], y: Any) -> None:
        self.n_learned += 1
        if not self.reweigh:
            self.model.learn_one(self.blind(x), y)
            return
        group, counts = x.get(self.sensitive), self.counts
        for key in (("group", group), ("label", y), (group, y)):
            counts[key] += 1
        w = counts["group", group] * counts["label", y] / (self.n_learned * counts[group, y])
        if self.passes_w:
            self.model.learn_one(self.blind(x), y, w=w)
        else:
            for _ in range(int(w + self.rng.random())):
                self.model.learn_one(self.blind(x), y)


class Entropy(Plain):
    """river's `EntropySampler`, thinned at random so that it keeps to the same budget."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.sampler = active.EntropySampler(self.model, seed=self.rng.randrange(2**32))
        self.n_wanted = 0

    def wants(self, x: dict[str, Any]) -> bool:
        wanted = self.sampler.query_one(x)[1]
        self.n_wanted += wanted
        allowed = self.share * (self.n_rows - self.warm_up)
        return wanted and self.rng.random() * self.n_wanted < allowed


class Leaves(Plain):
    """DDLA without its gate: labels go to the least accurate leaves of a tree of past mistakes."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.past: deque[tuple[list[float], bool]] = deque(maxlen=5_000)
        self.ddla: DDLA | None = None
        self.fitted_at = 0

    def wants(self, x: dict[str, Any]) -> bool:
        if self.ddla is None or self.n_rows - self.fitted_at >= 10_000:
            X, wrong = map(np.array, zip(*self.past, strict=True))
            self.ddla, self.fitted_at = DDLA().fit(X, wrong), self.n_rows
            self.leaves: deque[float] = deque(self.ddla.leaf_accuracy(X), maxlen=2_000)
        if (self.n_rows - self.fitted_at) % 250 == 0:
            leaves = np.array(self.leaves)
            self.cut = min(np.quantile(leaves, self.share, method="higher"), self.ddla.accuracy)
            self.edge = (self.share - (leaves < self.cut).mean()) / (
                (leaves == self.cut).mean() or 1
            )
        row = np.array([list(x.values())], np.float32)
        self.leaves.append(accuracy := self.ddla.tree.predict(row, check_input=False)[0])
        return accuracy < self.cut or (accuracy == self.cut and self.rng.random() < self.edge)

    def learn_one(self, x: dict[str, Any], y: Any) -> None:
        row = self.blind(x)
        self.past.append((list(row.values()), self.model.predict_one(row) != y))
        super().learn_one(x, y)


def strategy(
    name: str, model: Any, sensitive: str, warm_up: int | None, seed: int, **more: Any
) -> Any:
    """A learner by name. `budget` is its share of rows; other keywords go to C-SHIFT."""
    budget = more.pop("budget", 1.0)
    if name == "active C-SHIFT":
        return ActiveCShiftClassifier(model, sensitive, budget, warm_up=warm_up, seed=seed, **more)
    if name == "C-SHIFT as published":
        more = {"published": True, "chunk_size": 1_000}
    if name.startswith("C-SHIFT"):
        return CShiftClassifier(model, sensitive, warm_up=warm_up, seed=seed, **more)
    if name == "DriftRetrainingClassifier":
        model = drift.DriftRetrainingClassifier(model)
    kind = {"EntropySampler": Entropy, "DDLA": Leaves}.get(name, Plain)
    reweigh = name not in ("every row", "DriftRetrainingClassifier")
    return kind(model, sensitive, warm_up or 0, 0.0 if name == "frozen" else budget, reweigh, seed)


@dataclass
class Served:
    """The decisions that a learner really served, and what they cost."""

    y: np.ndarray
    decision: np.ndarray
    group: list[Any]
    labelled: float
    learned: float
    seconds: float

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
            "seconds": self.seconds,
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

    run(rows[:skip], 0)
    before, rows = learner.n_learned, rows[skip:]
    with cpu_time() as seconds:
        decisions, asked = run(rows, delay)
    y, groups = np.array([y for _, y in rows], bool), [x.get(sensitive) for x, _ in rows]
    shares = asked / len(rows), (learner.n_learned - before) / len(rows)
    return Served(y, np.array(decisions, bool), groups, *shares, seconds())
