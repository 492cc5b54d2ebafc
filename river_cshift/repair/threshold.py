"""Holding a gap between groups without reading the group at decision time.

The most accurate blind rule under such a limit moves the threshold by a weighted sum of each
group's probability given the features (Xian and Zhao, "A Unified Post-Processing Framework for
Group Fairness in Classification", 2024). The weights, or multipliers, are set on recent rows. What
the served decisions still miss by is carried over, and made up on the next rows.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from .._kernel import kernel
from ..data.batch import FAVOURABLE, Batch
from ..data.counts import CRITERIA, MIN_COMPARED, UNKNOWN, Array, divide
from ..data.encoder import Encoded, FeatureEncoder
from ..data.window import Window
from ..harm.logistic import Logistic, feature_log_odds
from .policy import Policy

_ROWS = 3_000, 10_000  # on which the multipliers are set: more where a group is small
_PER_GROUP = 200  # of those rows, in the smallest group
_MIN_SHARE = 0.015  # steering a smaller group would only chase noise
_PAYBACK = 0.5  # of those rows, over which a miss is made up
_MAX_ARREARS = 0.15  # of a group's rate; more is forgiven
_AIM = 0.8, 0.6  # of the limit, which leaves room for noise: more where a group is small
_AIM_UNLIMITED = 0.75  # of the model's own gap
_SLACK = 0.35  # of the aim, by which the gap may stray before the multipliers are set again
_MAX_COST = 0.75  # of the accuracy that the model has over a coin
_MIN_KEPT = 0.5  # of the approvals, and of the refusals, that the model would make
_RATES = ("selection", "true_positive", "false_positive")


@dataclass(frozen=True, eq=False)
class ThresholdShift:
    """Lowers the threshold by each group's probability times its multipliers, one for each rate."""

    weights: Array
    steps: Array
    multipliers: Array
    threshold: float
    description: str
    key = name = "the fairness adjustment"

    def __call__(self, rows: Encoded, log_odds: Array, rival: Array) -> tuple[Array, Array]:
        own = self.weights, self.steps, self.multipliers, self.threshold
        return _shift(*own, log_odds, rows.numbers, rows.bins), rival


class ThresholdOptimizer:
    """Fits a `ThresholdShift`: to a limit, or else to keep within the model's own gap.

    Attributes
    ----------
    gaps
        The gap on the recent rows, without the last fit and with it.
    """

    def __init__(self, max_gap: float | None, criterion: str) -> None:
        self.max_gap, self.criterion = max_gap, criterion
        self.gaps = 0.0, 0.0
        self._arrears = {name: np.zeros((2, 0)) for name in CRITERIA[criterion]}  # and the plan

    def start(self, encoder: FeatureEncoder, hidden: Array, like: Batch[Encoded]) -> None:
        """Forget the rows, for others of another encoding. Arrears stand."""
        self.encoder, self.hidden = encoder, hidden
        self._windows = {name: Window(_ROWS[1], like) for name in ("selection", *self._arrears)}
        self._models: dict[int, Logistic] = {}
        self._fitted_at = -_ROWS[1]

    def add(self, batch: Batch[Encoded], n_groups: int, replay: bool) -> None:
        batch = batch[batch.group != UNKNOWN]
        for name, window in self._windows.items():
            window.append(rows := batch[batch.counts_towards(name)])
            if name in self._arrears:
                state = self._arrears[name]
                state = self._arrears[name] = np.pad(
                    state, [(0, 0), (0, n_groups - state.shape[1])]
                )
                if self.max_gap and len(rows) and not replay:
                    missed = (rows.decision == FAVOURABLE) - state[1, rows.group]
                    missed -= np.average(missed, weights=_weight(rows, name))
                    state[0] += np.bincount(rows.group, _weight(rows, name) * missed, n_groups)
        for group, model in self._models.items():
            _learn_group(model, batch[batch.is_new], group)

    def fit(
        self, policy: Policy, live: ThresholdShift | None, allowance: float
    ) -> ThresholdShift | None:
        """The smallest shift that meets the aim after `policy`, or the `live` one while it does.

        Without a limit, it may cost no more accuracy than `allowance`.
        """
        decisions = self._windows["selection"]
        shares = np.bincount(decisions.last().group, minlength=2) / max(len(decisions), 1)
        groups = np.flatnonzero(
            shares >= min(_MIN_SHARE, 0.5 / (int(np.count_nonzero(shares)) or 1))
        )
        if len(groups) < 2:
            return None
        n = int(np.clip(_PER_GROUP / shares[groups].min(), *_ROWS))
        if decisions.n_seen < self._fitted_at + min(
            n / 12 if self.max_gap else n, decisions.n_seen / 4
        ):
            return live
        self._fitted_at = decisions.n_seen
        for group in set(groups.tolist()) - set(self._models):
            model = self._models[group] = Logistic(self.encoder, (0.3,), 0.4, 100, self.hidden)
            model.mean[0] = logit(shares[group])
            _learn_group(model, decisions.last(), group)
        weights = np.array([self._models[group].mean for group in groups.tolist()])
        steps, threshold = self._models[groups[0]].steps, float(expit(policy.boundary))
        empty = ThresholdShift(weights, steps, np.zeros((len(groups), 3)), threshold, "")
        views = {
            name: _Rows(name, window.last(n), policy, empty, groups, self._arrears.get(name))
            for name, window in self._windows.items()
        }
        steered = [views[name] for name in self._arrears if len(views[name].compared) > 1]
        if not steered:
            return None
        own_gap = max(view.own_gap for view in steered)
        share = float(np.interp(n, _ROWS, _AIM))
        aim = share * self.max_gap if self.max_gap else _AIM_UNLIMITED * own_gap
        before = max(view.gap for view in steered)
        if before <= aim * (1 + _SLACK * (live is None and not self.max_gap) / 2):
            live, after = None, before
        elif (
            live is None
            or abs((after := max(v.try_out(live) for v in steered)) - aim) > _SLACK * aim
        ):
            live, after = self._solve(views, steered, empty, aim, allowance)
        for view in steered:
            view.plan(aim)
        self.gaps = before, after
        return live

    def _solve(
        self,
        views: dict[str, _Rows],
        steered: list[_Rows],
        empty: ThresholdShift,
        aim: float,
        allowance: float,
    ) -> tuple[ThresholdShift | None, float]:
        """Bring the two groups that are furthest apart within the aim, again and again."""
        everyone, multipliers = views["selection"], empty.multipliers.copy()
        allowance = _MAX_COST * everyone.stakes.mean() / 2 if self.max_gap else allowance
        for view in steered:
            view.move(multipliers)
        for _ in range(min(6 * sum(len(view.compared) - 1 for view in steered), 60)):
            view = max(steered, key=lambda view: view.gap)
            if view.gap <= aim * 1.05:
                break
            step = everyone.tempered(view.step(aim), allowance)
            if not view.narrows(step):
                break
            multipliers += step
            for each in views.values():
                each.move(step)
        changed = np.mean((everyone.margin >= 0) != everyone.unshifted)
        reason = (
            "hold the fairness limit" if self.max_gap else "keep the gap within the model's own"
        )
        text = f"{changed:.1%} of decisions are changed to {reason}."
        shift = ThresholdShift(empty.weights, empty.steps, multipliers, empty.threshold, text)
        return shift if changed else None, max(view.gap for view in steered)


class _Rows:
    """The recent rows of one rate, and their groups' rates under some multipliers."""

    def __init__(
        self,
        name: str,
        rows: Batch[Encoded],
        policy: Policy,
        shift: ThresholdShift,
        groups: Array,
        arrears: Array | None,
    ) -> None:
        self.rate, self.rows, self.weight = _RATES.index(name), rows, _weight(rows, name)
        self.scores, self.boundary = policy.scores(rows)[0], policy.boundary
        self.p = expit(self.scores)
        self.chances = _group_chances(
            shift.weights, shift.steps, rows.features.numbers, rows.features.bins
        )
        self.margin = self.p - shift.threshold
        self.unshifted, self.stakes = self.margin >= 0, 2 * np.abs(self.margin)
        self.state = np.zeros((2, groups.max() + 1)) if arrears is None else arrears
        size = self.state.shape[1]
        self.compared = np.flatnonzero(
            np.bincount(rows.group, minlength=size)[groups] >= MIN_COMPARED
        )
        self.groups = groups[self.compared]
        self.mass = np.bincount(rows.group, self.weight, size)[self.groups]
        coming = self.mass * _PAYBACK
        owed = self.state[0, self.groups].clip(-_MAX_ARREARS * coming, _MAX_ARREARS * coming)
        self.state[0, self.groups], self.arrears = owed, owed / coming
        self.levels = self._rates(self.unshifted) + self.arrears

    @property
    def gap(self) -> float:
        return float(np.ptp(self.levels))

    @property
    def own_gap(self) -> float:
        return float(np.ptp(self._rates(self.rows.model_decision == FAVOURABLE)))

    def try_out(self, shift: ThresholdShift) -> float:
        """The gap under an earlier shift."""
        shifted = shift(self.rows.features, self.scores, self.scores)[0]
        self.levels = self._rates(shifted >= self.boundary) + self.arrears
        return self.gap

    def move(self, step: Array) -> None:
        self.margin = self.margin + self._lowering(step)
        self.levels = self._rates(self.margin >= 0) + self.arrears

    def narrows(self, step: Array) -> bool:
        """Whether a step evens out the groups. Where many rows tie, it can overshoot instead."""
        levels = self._rates(self.margin + self._lowering(step) >= 0) + self.arrears
        return bool(np.ptp(levels) < 0.95 * self.gap or levels.std() < 0.995 * self.levels.std())

    def step(self, aim: float) -> Array:
        """The change of multipliers that brings the highest and the lowest group `aim` apart."""
        ends = np.array([self.levels.argmin(), self.levels.argmax()])
        pull = np.array([1, -1]) / self.mass[ends]
        closing = self.weight * ((self.rows.group[:, None] == self.groups[ends]) @ pull)
        direction = np.zeros((self.chances.shape[1], len(_RATES)))
        direction[self.compared[ends], self.rate] = pull * self.mass.sum()
        speed = self._lowering(direction)
        flips_at = divide(-self.margin * np.sign(speed), np.abs(speed))
        order = np.flatnonzero((flips_at >= 0) & (flips_at <= 1))
        order = order[np.argsort(flips_at[order])]
        closed = np.cumsum((closing * np.sign(speed))[order])
        if not len(order) or closed.max() <= 0:
            return 0 * direction
        needed = min(self.gap - aim, 0.95 * closed.max())
        return direction * float(flips_at[order[(closed >= needed).argmax()]] + 1e-6)

    def tempered(self, step: Array, allowance: float) -> Array:
        """As much of a step as keeps both decisions in use, and costs an allowed accuracy."""
        lowering, usual = self._lowering(step), self.unshifted.mean()
        for part in 0.7 ** np.arange(8):
            selected = self.margin + part * lowering >= 0
            now, cost = selected.mean(), self.stakes @ (selected != self.unshifted) / len(lowering)
            if cost <= allowance and _MIN_KEPT * usual <= now <= 1 - _MIN_KEPT * (1 - usual):
                return np.asarray(step * float(part))
        return 0 * step

    def plan(self, aim: float) -> None:
        """Note the rates that the next decisions should have, which are within the limit."""
        self.state[1] = 0
        centred = self.levels - self.levels.mean()
        self.state[1, self.groups] = centred * min(1, aim / (self.gap or 1))

    def _lowering(self, multipliers: Array) -> Array:
        return _lowering(self.p, self.chances, multipliers)

    def _rates(self, selected: Array) -> Array:
        hits = np.bincount(self.rows.group, self.weight * selected, self.state.shape[1])
        return np.asarray(hits[self.groups] / self.mass)


def _weight(rows: Batch[Encoded], rate: str) -> Array:
    return np.ones(len(rows)) if rate == "selection" else rows.weight


def _learn_group(model: Logistic, rows: Batch[Encoded], group: int) -> None:
    model.learn(np.ones((len(rows), 1)), rows.features, rows.group == group)


@kernel
def _group_chances(weights: Array, steps: Array, numbers: Array, bins: Array) -> Array:
    chances = np.empty((len(bins), len(weights)))
    for g in range(len(weights)):
        own = weights[g]
        for i in range(len(bins)):
            log_odds = own[0] + feature_log_odds(own, steps, 1, numbers, bins, i)
            chances[i, g] = 1 / (1 + math.exp(-log_odds))
    return chances


@kernel
def _lowering(p: Array, chances: Array, multipliers: Array) -> Array:
    """How far each row's threshold falls. A row bears on a true positive rate as it is positive."""
    lowering = np.zeros(len(p))
    for i in range(len(p)):
        for g in range(len(multipliers)):
            own = multipliers[g, 0] + multipliers[g, 1] * p[i] + multipliers[g, 2] * (1 - p[i])
            lowering[i] += chances[i, g] * own
    return lowering


@kernel
def _shift(
    weights: Array,
    steps: Array,
    multipliers: Array,
    threshold: float,
    log_odds: Array,
    numbers: Array,
    bins: Array,
) -> Array:
    chances = _group_chances(weights, steps, numbers, bins)
    shifted = _lowering(1 / (1 + np.exp(-log_odds)), chances, multipliers)
    for i in range(len(shifted)):
        own = min(max(threshold - shifted[i], 1e-4), 1 - 1e-4)
        shifted[i] = log_odds[i] + math.log(threshold * (1 - own) / (own * (1 - threshold)))
    return shifted
