"""Holding a gap between groups by feedback, without reading the group at decision time.

The threshold is moved along the direction in which the other features best tell two groups apart,
just far enough for recent rows to meet the aim. Under a limit, what the served decisions then miss
by is owed, and is paid back over the next rows. Without one, the aim is the wrapped model's own
gap, so that a correction never buys accuracy with fairness.
"""

from __future__ import annotations

import numpy as np
from scipy import linalg
from scipy.special import expit

from ..events import Events
from ..harm.sample import Window
from ..rows.chunk import FAVOURABLE, GROUP, N_MARKS, PREDICTED, WEIGHT, rows_of
from ..rows.counts import CRITERIA, Array, divide
from .scorer import TILT, Scorer

_ROWS = 3_000
_PAYBACK = 1_500  # rows
_AIM = 0.6  # of the limit, which leaves room for noise
_AIM_UNLIMITED = 0.75  # of the model's own gap, likewise
_PAUSE_UNLIMITED = 2_500  # rows between two solutions
_MIN_ROWS, _MIN_SHARE = 30, 0.03  # steering a smaller group would only chase noise
_MAX_STEP = 1.0
_MAX_COST = 0.75  # of the accuracy that the model has over a coin
_MIN_KEPT = 0.5  # of the approvals, and of the refusals, that the model would make


class _Rate:
    """The recent rows that count towards one rate, and what each group is owed in it."""

    def __init__(self, name: str) -> None:
        self.name, self.owed, self.planned = name, np.zeros(0), np.zeros(0)
        self.start(0)

    def start(self, n_features: int) -> None:
        self.rows = Window(_ROWS, np.zeros((0, n_features)), np.zeros(0), np.zeros((0, N_MARKS)))

    def weight(self, marks: Array) -> Array:
        return np.ones(len(marks)) if self.name == "selection" else marks[:, WEIGHT]

    def add(self, values: Array, log_odds: Array, marks: Array, n_groups: int, n_new: int) -> None:
        """Take in rows, of which the last `n_new` are not yet in the debts."""
        if n_groups > len(self.owed):
            room = (0, n_groups - len(self.owed))
            self.owed, self.planned = np.pad(self.owed, room), np.pad(self.planned, room)
        mine = rows_of(marks, self.name) & (marks[:, GROUP] > 0)
        rows = slice(None) if mine.all() else mine
        self.rows.append(values[rows], log_odds[rows], marks[rows])
        if n_new and len(new := marks[-n_new:][mine[-n_new:]]):
            group, weight = new[:, GROUP].astype(int), self.weight(new)
            missed = (new[:, PREDICTED] == FAVOURABLE) - self.planned[group]
            missed -= np.average(missed, weights=weight)
            self.owed += np.bincount(group, weight * missed, n_groups)


class Tilt:
    def __init__(self, max_gap: float | None, criterion: str) -> None:
        self.max_gap, self.criterion = max_gap, criterion
        self.rates = {name: _Rate(name) for name in ("selection", *CRITERIA[criterion])}
        self.flipped, self.gaps = 0.0, (0.0, 0.0)
        self._needed_at: int | None = None
        self._due_at = 0

    def start(self, n_features: int) -> None:
        """Empty the windows, for rows of another layout. Debts stand."""
        self._due_at = 0
        for rate in self.rates.values():
            rate.start(n_features)

    def add(self, values: Array, log_odds: Array, marks: Array, n_groups: int, n_new: int) -> None:
        for rate in self.rates.values():
            rate.add(values, log_odds, marks, n_groups, n_new if self.max_gap else 0)

    def describe(self) -> list[str]:
        reason = (
            "keep the gap within the model's own"
            if self.max_gap is None
            else "hold the fairness limit"
        )
        lines = [f"{self.flipped:.1%} of decisions are changed to {reason}."] * (self.flipped > 0)
        if self.max_gap is not None and self.gaps[1] > self.max_gap:
            lines.append(
                f"The limit of {self.max_gap:g} cannot be met from the features without giving up "
                f"the model's decisions; the nearest gap is {self.gaps[1]:.3f}."
            )
        return lines

    def update(self, scorer: Scorer, gain: float, events: Events, row: int) -> None:
        """Install the smallest tilt that meets the aim on the recent rows.

        Without a limit, it may cost no more accuracy than the correction's `gain`.
        """
        if self.max_gap is None and gain <= 0:
            self.flipped, self._due_at = 0.0, 0
            scorer.set(TILT, 0)
        elif self.max_gap is not None or row >= self._due_at:
            self._due_at = row + _PAUSE_UNLIMITED
            scorer.set(TILT, self._solve(scorer, gain))
        details = {"max_gap": self.max_gap}, {"gap": self.gaps[0]}, {"gap": self.gaps[1]}
        if self.flipped and self.max_gap is not None:
            if self._needed_at is None:
                events.add(row, "repair", "decisions are now tilted to hold the limit", *details)
            self._needed_at = row
        elif self._needed_at is not None and row - self._needed_at >= _ROWS:
            events.add(row, "retire", "decisions no longer need a tilt", *details)
            self._needed_at = None

    def _solve(self, scorer: Scorer, gain: float) -> Array:
        views = {name: _View(rate, scorer) for name, rate in self.rates.items() if len(rate.rows)}
        steered = [views[name] for name in CRITERIA[self.criterion] if name in views]
        steered = [view for view in steered if len(view.groups) > 1]
        tilt = np.zeros(len(scorer.owners), np.float32)
        if not steered:
            return tilt
        everyone = views["selection"]
        aim = _AIM * self.max_gap if self.max_gap else _AIM_UNLIMITED * everyone.own_gap()
        allowance = _MAX_COST * everyone.stakes.mean() / 2 if self.max_gap else gain
        before = max(view.gap for view in steered)
        for _ in range(min(4 * sum(len(view.groups) - 1 for view in steered), 40)):
            view = max(steered, key=lambda v: v.gap)
            if view.gap <= aim * 1.05:
                break
            step = everyone.tempered(view.step(aim, everyone), allowance)
            if not view.narrows(step):
                break
            tilt += step
            for view in views.values():
                view.move(step)
        for view in steered:
            view.plan(aim)
        self.gaps = before, max(view.gap for view in steered)
        self.flipped = float(((everyone.margin > 0) != everyone.untilted).mean())
        return tilt


class _View:
    """A rate's recent rows, scored as they would be now."""

    def __init__(self, rate: _Rate, scorer: Scorer) -> None:
        values, self.log_odds, marks = rate.rows.last()
        self.rate = rate
        self.terms, scores = scorer.rescore(values, self.log_odds)
        self.margin, self.untilted = expit(scores) - 0.5, scores > 0
        self.stakes = 2 * np.abs(self.margin)
        self.group, self.weight = marks[:, GROUP].astype(int), rate.weight(marks)
        sizes = np.bincount(self.group, minlength=len(rate.owed))
        share = min(_MIN_SHARE, 0.5 / np.count_nonzero(sizes))
        self.groups = np.flatnonzero(sizes >= max(_MIN_ROWS, share * len(marks)))
        self.mass = np.bincount(self.group, self.weight, len(rate.owed))
        # A debt is spread over the group's coming rows, and forgiven past what can be paid.
        coming = self.mass * min(1, _PAYBACK / len(marks))
        rate.owed = np.clip(rate.owed, -0.15 * coming, 0.15 * coming)
        self.debt = rate.owed[self.groups] / coming[self.groups]
        self.levels = self._rates(self.untilted) + self.debt
        self._gram: tuple[Array, bool] | None = None

    @property
    def gap(self) -> float:
        return float(self.levels.max() - self.levels.min())

    def own_gap(self) -> float:
        return float(np.ptp(self._rates(self.log_odds > 0)))

    def _rates(self, selected: Array) -> Array:
        hits = np.bincount(self.group, self.weight * selected, len(self.mass))
        return np.asarray(hits[self.groups] / self.mass[self.groups])

    def narrows(self, step: Array) -> bool:
        """Whether a step evens out the groups. Where many rows tie, it can overshoot instead."""
        levels = self._rates(self.margin + self.terms @ step > 0) + self.debt
        return bool(np.ptp(levels) < 0.95 * self.gap or levels.std() < 0.99 * self.levels.std())

    def move(self, step: Array) -> None:
        self.margin += self.terms @ step
        self.levels = self._rates(self.margin > 0) + self.debt

    def step(self, aim: float, everyone: _View) -> Array:
        """The change of tilt that brings the highest and the lowest group `aim` apart."""
        low, high = self.groups[self.levels.argmin()], self.groups[self.levels.argmax()]
        closing = (self.group == low) / self.mass[low] - (self.group == high) / self.mass[high]
        closing *= self.weight
        direction = everyone.regress(closing.astype(np.float32) @ self.terms)
        speed = self.terms @ direction
        flips_at = divide(-self.margin * np.sign(speed), np.abs(speed))
        order = np.flatnonzero((flips_at >= 0) & (flips_at <= _MAX_STEP))
        order = order[np.argsort(flips_at[order])]
        closed = np.cumsum((closing * np.sign(speed))[order])
        if not len(order) or closed.max() <= 0:
            return np.zeros_like(direction)
        needed = min(self.gap - aim, 0.95 * closed.max())
        return np.asarray(direction * float(flips_at[order[(closed >= needed).argmax()]] + 1e-6))

    def tempered(self, step: Array, allowance: float) -> Array:
        """As much of a step as keeps both decisions in use, and costs an allowed accuracy."""
        shift, usual = self.terms @ step, self.untilted.mean()
        for part in 0.7 ** np.arange(8):
            selected = self.margin + part * shift > 0
            now, cost = selected.mean(), self.stakes @ (selected != self.untilted) / len(shift)
            if cost <= allowance and _MIN_KEPT * usual <= now <= 1 - _MIN_KEPT * (1 - usual):
                return np.asarray(step * float(part))
        return np.zeros_like(step)

    def regress(self, moments: Array) -> Array:
        """The ridge coefficients, over these rows, of a quantity with the given mean products."""
        if self._gram is None:
            gram = self.terms.T @ self.terms + 20 * np.eye(len(moments))
            self._gram = linalg.cho_factor(gram / len(self.terms), check_finite=False)
        return np.asarray(linalg.cho_solve(self._gram, moments, check_finite=False), np.float32)

    def plan(self, aim: float) -> None:
        """Note the rates that the next decisions should have, which are within the limit."""
        self.rate.planned[:] = 0
        centred = self.levels - self.levels.mean()
        self.rate.planned[self.groups] = centred * min(1, aim / (self.gap or 1))
