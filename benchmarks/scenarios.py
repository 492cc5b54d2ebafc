"""What happens to a frozen model's stream: planted harm, harmless change, or nothing."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.preprocessing import scale

from river_cshift import datasets
from river_cshift.data.counts import Array

from . import frozen
from .frozen import GROUP, SERVED, WARM_UP, Log

STATES = ("CO", "IN", "MO", "TN")  # none was used to choose the constants of the loop
TRAIN = 4_000  # what the smallest of these states can spare
ONSET = 1_000, 2_300  # rows after the reference

BOX, BALL, TURN_BAD = "a box flips", "a ball flips", "good outcomes turn bad"
GRADUAL, TWO = "a box flips gradually", "two boxes flip"
OLD, NEW, MOVING = "an old cluster flips", "a new cluster flips", "a moving cluster flips"
STEADY, MISCALIBRATED, MISFIT = "steady", "steady, overconfident score", "steady, weak model"
HARMLESS, STATE_SHIFT = "harmless covariate shift", "shift between states"
FAR_SHIFT = "shift to New Jersey"  # large enough to call for an overall correction
WATCHED = "a box flips, every label"
QUIET = STEADY, MISCALIBRATED, MISFIT, HARMLESS

_RAMP = 10_000  # rows over which a gradual harm grows, and a cluster moves by its own offset
_CLUSTERS, _DIMENSIONS = 20, 50
_AWAY = {"CO": "TN", "IN": "CO", "MO": "CO", "TN": "CO"}  # Colorado's incomes are the higher


@dataclass(frozen=True)
class Scenario:
    """A log that changes at `start`, and the decisions of a model that is told of planted harm."""

    log: Log
    start: int
    informed: Array | None = None


def make(name: str, seed: int, data: Path, generated: bool = False, n: int = SERVED) -> Scenario:
    """The reference, a calm stretch if anything is to change, and then `n` rows."""
    rng = np.random.default_rng(seed)
    start = WARM_UP + (0 if name in (STEADY, MISCALIBRATED, MISFIT) else int(rng.integers(*ONSET)))
    if name in (OLD, NEW, MOVING):
        log, inside = _clusters(name, start, n, rng)
        return _spoil(log, start, inside, inside, rng)
    state = frozen.GENERATED if generated else STATES[seed % len(STATES)]
    kind = (frozen.BOOSTED, frozen.ONE_HOT)[seed // len(STATES) % 2]
    origin = frozen.WEAK if name == MISFIT else kind, state, TRAIN
    log = frozen.scored(*origin, state, data).sample(start + n, rng)
    if name in (STATE_SHIFT, FAR_SHIFT):
        away = state if generated else "NJ" if name == FAR_SHIFT else _AWAY[state]
        log = log[:start] + frozen.scored(*origin, away, data).sample(n, rng)
    elif name == MISCALIBRATED:
        log = log.replace(p=expit(3 * logit(log.p)))
    elif name == HARMLESS:
        numeric = scale(log.X.drop(columns=GROUP))
        log = log[harmless_order(numeric, log.y, log.decision, log.group, start, rng)]
    elif name == TURN_BAD:
        inside = _region(log, rng, share=(0.02, 0.08))
        while log.y[inside].mean() < 0.55:  # or the model, which refuses them, would gain
            inside = _region(log, rng, share=(0.02, 0.08))
        return _spoil(log, start, 0.7 * inside, 0 * inside, rng)
    elif name not in QUIET:
        flips = _region(log, rng, datasets.random_ball if name == BALL else datasets.random_box)
        if name == TWO:
            flips = flips | _region(log, rng)
        if name == GRADUAL:
            flips = flips * ((np.arange(len(log)) - start) / _RAMP).clip(0, 1)
        return _spoil(log, start, flips, flips, rng)
    return Scenario(log, start)


def harmless_order(
    numeric: Array, y: Array, decision: Array, group: Array, start: int, rng: np.random.Generator
) -> Array:
    """Tilt later rows along a random direction, in which neither accuracy nor parity is worse."""

    def harm(w: Array) -> Array:
        rates = [np.average(decision[g], weights=w[g]) for g in (group, ~group)]
        return np.array([np.average(y != decision, weights=w), abs(rates[0] - rates[1])])

    usual = harm(np.ones(len(y)))
    while True:
        direction = numeric[:, rng.choice(numeric.shape[1], 2)] @ rng.normal(size=2)
        weight = np.exp(0.6 * np.clip(direction / (direction.std() or 1), -2, 2))
        if weight.std() > 0.4 * weight.mean() and (harm(weight) <= usual).all():
            later = weight[start:]
            return np.r_[:start, start + rng.choice(len(later), len(later), p=later / later.sum())]


def _region(
    log: Log, rng: np.random.Generator, draw: Any = datasets.random_box, **options: Any
) -> Array:
    seed, hidden = int(rng.integers(2**32)), tuple(log.X.filter([GROUP, "RAC1P"]))
    region = draw(log.rows[:3_000], exclude=hidden, seed=seed, **options)
    return np.array([region.contains(x) for x, _ in log.rows])


def _spoil(
    log: Log, start: int, to_bad: Array, to_good: Array, rng: np.random.Generator
) -> Scenario:
    """From `start` on, each good outcome turns bad, and each bad one good, with its chance."""
    after = np.arange(len(log)) >= start
    turned = after & (rng.random(len(log)) < np.where(log.y, to_bad, to_good))
    p = log.p + after * ((1 - log.p) * to_good - log.p * to_bad)
    return Scenario(log.replace(y=log.y ^ turned), start, p > 0.5)


def _clusters(name: str, start: int, n: int, rng: np.random.Generator) -> tuple[Log, Array]:
    """Gaussian clusters that overlap in every single feature, and the rows of the harmed one."""
    row = np.arange(-TRAIN, start + n)
    cluster, harmed = rng.integers(_CLUSTERS, size=len(row)), _CLUSTERS * (name == NEW)
    if name == NEW:
        cluster[(row >= start) & (rng.random(len(row)) < 1 / _CLUSTERS)] = harmed
    centres, moves = rng.normal(0, 0.8, (2, _CLUSTERS + 1, _DIMENSIONS))
    points = centres[cluster] + rng.normal(size=(len(row), _DIMENSIONS))
    if name == MOVING:
        points += moves[cluster] * (row - WARM_UP).clip(0)[:, None] / _RAMP
    y = rng.random(len(row)) < expit(points @ rng.normal(0, 0.3, _DIMENSIONS))
    X = pd.DataFrame(points).add_prefix("v").assign(**{GROUP: rng.choice([1.0, 2.0], len(row))})
    model = frozen.fit(frozen.ONE_HOT, X[:TRAIN], y[:TRAIN])
    return Log.of(model, X, y)[TRAIN:], cluster[TRAIN:] == harmed
