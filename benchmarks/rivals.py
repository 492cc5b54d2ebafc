"""What a careful engineer would put around a frozen model. None reads a label before its time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import hypergeom
from sklearn.tree import DecisionTreeRegressor
from sliceline import Slicefinder

from river_cshift.data.counts import Array

from .frozen import BUDGET, GROUP, WARM_UP, Log

_REFIT = 250  # rows
_PLATT_PRIOR = np.diag([1 / 0.5**2, 1 / 0.2**2])  # keeps the first few labels from doing harm
_RECENT = 4_000  # rows on which a threshold is set
_WINDOW, _SLICES, _BINS = 2_000, 5, 5


def audited(n: int, seed: int, budget: float = BUDGET, warm_up: int = WARM_UP) -> Array:
    """Which rows have labels: the reference, and then a random sample."""
    # A stream of its own, or the sample would follow the draws that planted the harm.
    return (np.random.default_rng([seed, 1]).random(n) < budget) | (np.arange(n) < warm_up)


def platt(log: Log, seed: int) -> Array:
    """Each row's chance, by Platt scaling on the random labels since the reference."""
    terms = np.column_stack([np.ones(len(log)), logit(log.p.clip(1e-6, 1 - 1e-6))])
    labelled = WARM_UP + np.flatnonzero(audited(len(log), seed)[WARM_UP:])
    p, identity = log.p.copy(), np.array([0.0, 1.0])
    weights = identity
    for row in range(WARM_UP + _REFIT, len(log), _REFIT):
        known = labelled[labelled < row]
        X, y = terms[known], log.y[known]
        for _ in range(4):  # Newton's steps, from the last fit
            fitted = expit(X @ weights)
            slope = X.T @ (y - fitted) - _PLATT_PRIOR @ (weights - identity)
            curvature = (X.T * fitted * (1 - fitted)) @ X + _PLATT_PRIOR
            weights = weights + np.linalg.solve(curvature, slope)
        p[row : row + _REFIT] = expit(terms[row : row + _REFIT] @ weights)
    return p


def blind_threshold(p: Array, membership: Array, group: Array, gap: float) -> Array:
    """The best decisions with a parity `gap` that do not read the group (Xian and Zhao).

    They threshold p − λ·(P(a|x)/P(a) − P(b|x)/P(b)), where `membership` is P(a|x).
    """
    decision = p > 0.5
    for row in range(WARM_UP, len(p), _REFIT):
        recent, coming = slice(row - _RECENT, row), slice(row, row + _REFIT)
        a = group[recent]
        lean = membership / a.mean() - (1 - membership) / (1 - a.mean())
        contrast = a / a.sum() - ~a / (~a).sum()
        side, low, high = np.sign(contrast @ (p[recent] > 0.5)), 0.0, 1.0
        for _ in range(14):
            middle = (low + high) / 2
            left = side * contrast @ (p[recent] - side * middle * lean[recent] > 0.5)
            low, high = (middle, high) if left > gap else (low, middle)
        decision[coming] = p[coming] - side * high * lean[coming] > 0.5
    return decision


def river_alarms(detector: Any, wrong: Array, rows: Iterable[int]) -> Iterator[int]:
    """The numbers of rows after which a river detector alarms, fed the mistakes in some `rows`."""
    mistakes = wrong.tolist()
    for row in rows:
        detector.update(mistakes[row])
        if detector.drift_detected:
            yield row + 1


def slice_alarms(log: Log, false_alarm_rate: float = 0.05) -> Iterator[int]:
    """Alarms from sliceline, which finds slices of high log loss but has no test of its own.

    At every 1,000 rows, the slices from before are tested on the new rows against the reference.
    """
    features = log.X.drop(columns=GROUP).to_numpy()
    loss, wrong = -np.log(np.where(log.y, log.p, 1 - log.p).clip(1e-6)), log.y != log.decision
    step = _WINDOW // 2
    ends = range(WARM_UP + 2 * step, len(log) + 1, step)
    for end in ends:
        past, new = slice(end - step - _WINDOW, end - step), slice(end - step, end)
        X = np.column_stack([_binned(column, loss, past) for column in features.T])
        finder = Slicefinder(alpha=0.95, k=_SLICES, max_l=3, min_sup=20, verbose=False)
        for rule in finder.fit(X[past], loss[past]).top_slices_[:_SLICES]:
            used = pd.notna(rule)
            inside = (X[:, used] == rule[used].astype(int)).all(axis=1)
            was, now = (wrong[rows][inside[rows]] for rows in (slice(WARM_UP), new))
            total, mistakes = len(was) + len(now), was.sum() + now.sum()
            chance = hypergeom.sf(now.sum() - 1, total, mistakes, len(now))  # Fisher's test
            if chance < false_alarm_rate / (_SLICES * len(ends)):
                yield end


def _binned(column: Array, loss: Array, rows: slice) -> Array:
    """sliceline needs categories, and finds more if their edges follow the loss of some `rows`."""
    stump = DecisionTreeRegressor(max_leaf_nodes=_BINS, min_samples_leaf=0.05, random_state=0)
    tree = stump.fit(column[rows, None], loss[rows]).tree_
    return np.searchsorted(np.sort(tree.threshold[tree.feature >= 0]), column)
