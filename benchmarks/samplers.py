"""Ways to choose the rows that a bare online model learns."""

from __future__ import annotations

import random
from collections import Counter, deque
from typing import Any

import numpy as np
from river import active

from river_cshift.repair.updater import honours_weights

from .baselines import DDLA


class Plain:
    """A model blind to the group that learns warm-up, then a random `share` of the rows."""

    def __init__(
        self, model: Any, sensitive: str, warm_up: int, share: float, reweigh: bool, seed: int
    ) -> None:
        self.model, self.sensitive, self.warm_up = model, sensitive, warm_up
        self.share, self.reweigh, self.rng = share, reweigh, random.Random(seed)
        self.passes_w, self.counts = honours_weights(model), Counter[Any]()
        self.n_rows = self.n_learned = self.n_asked = 0

    def blind(self, x: dict[str, Any]) -> dict[str, Any]:
        x = dict(x)
        x.pop(self.sensitive, None)
        return x

    def query_one(self, x: dict[str, Any]) -> tuple[Any, bool]:
        self.n_rows += 1
        x = self.blind(x)
        if self.n_rows <= self.warm_up:
            return self.model.predict_one(x), True
        ask = self.wants(x)
        self.n_asked += ask
        return self.model.predict_one(x), ask

    @property
    def allowed(self) -> float:
        """How many labels the share comes to, since the warm-up."""
        return self.share * (self.n_rows - self.warm_up)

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
        kept = wanted and self.rng.random() * self.n_wanted < self.allowed
        return kept and self.n_asked < self.allowed


class Leaves(Plain):
    """DDLA without its gate: labels go to the least accurate leaves of a tree of past mistakes."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.past: deque[tuple[dict[str, Any], bool]] = deque(maxlen=5_000)
        self.ddla: DDLA | None = None
        self.fitted_at = 0
        self.codes: dict[str, int] = {}

    def numbers(self, x: dict[str, Any]) -> list[float]:
        """A row for the tree, with text numbered in order of appearance."""
        codes, values = self.codes, (x.get(name, np.nan) for name in self.names)
        return [codes.setdefault(v, len(codes)) if isinstance(v, str) else v for v in values]

    def wants(self, x: dict[str, Any]) -> bool:
        if self.ddla is None or self.n_rows - self.fitted_at >= 10_000:
            rows, wrong = zip(*self.past, strict=True)
            self.names = list(dict.fromkeys(name for row in rows for name in row))
            X = np.array([self.numbers(row) for row in rows], float)
            self.ddla, self.fitted_at = DDLA().fit(X, np.array(wrong)), self.n_rows
            self.leaves: deque[float] = deque(self.ddla.leaf_accuracy(X), maxlen=2_000)
        if (self.n_rows - self.fitted_at) % 250 == 0:
            leaves = np.array(self.leaves)
            self.cut = min(np.quantile(leaves, self.share, method="higher"), self.ddla.accuracy)
            self.edge = (self.share - (leaves < self.cut).mean()) / (
                (leaves == self.cut).mean() or 1
            )
        row = np.array([self.numbers(x)], np.float32)
        self.leaves.append(accuracy := self.ddla.tree.predict(row, check_input=False)[0])
        weak = accuracy < self.cut or (accuracy == self.cut and self.rng.random() < self.edge)
        return bool(weak) and self.n_asked < self.allowed

    def learn_one(self, x: dict[str, Any], y: Any) -> None:
        row = self.blind(x)
        self.past.append((row, self.model.predict_one(row) != y))
        super().learn_one(x, y)
