"""A switch for each part of the loop, and where that part should matter."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np

from river_cshift.cluster.model import ClusterModel, Moves
from river_cshift.harm.evidence import Evidence
from river_cshift.harm.monitor import Monitor
from river_cshift.harm.regions import BallFamily, BoxFamily, CellFamily
from river_cshift.harm.signals import ErrorSignal
from river_cshift.repair.calibrator import GlobalCalibrator
from river_cshift.repair.drift import DriftTracker
from river_cshift.repair.learner import Learner
from river_cshift.repair.selector import Selector
from river_cshift.repair.stage import CorrectingRepairer

from . import drifts, scenarios

Patch = Callable[[], AbstractContextManager[Any]]


@dataclass(frozen=True)
class Switch:
    """Inside `off()`, a part does nothing. That should worsen `measure` in `scenario`."""

    off: Patch
    scenario: str
    measure: str


def _instead(owner: type, name: str, method: Callable[..., Any]) -> Patch:
    """Replace a method by one that is given the original first. A wrong name raises."""
    original = getattr(owner, name)
    return lambda: mock.patch.object(owner, name, lambda *a, **k: method(original, *a, **k))


def _nothing(*arguments: Any, **keywords: Any) -> None:
    return None


def _without(*kinds: type) -> Patch:
    def rebuild(original: Any, monitor: Monitor, batch: Any) -> None:
        monitor.families = [f for f in monitor.families if not isinstance(f, kinds)]
        original(monitor, batch)

    return _instead(Monitor, "_rebuild", rebuild)


def _unscored(original: Any, signal: Any, encoder: Any, reference: Any, imitation: Any) -> None:
    original(signal, encoder, reference.replace(score=np.full(len(reference), np.nan)), imitation)


def _never_better(original: Any, calibrator: Any, *arguments: Any) -> None:
    original(calibrator, *arguments)
    calibrator.is_better = False


def _even_chance(original: Any, selector: Selector, chance: Any) -> float:
    return selector.budget if original(selector, chance) else 0.0


def _unfaded(original: Any, clusters: ClusterModel, kept: float) -> None:
    original(clusters, 1.0 if kept else 0.0)  # 0 clears the counts while the model is first built


_NO_GUARD = _instead(Learner, "_guard", _nothing)

SWITCHES = {
    "merging each chunk": Switch(
        _instead(ClusterModel, "update", lambda *_: Moves([], [])), scenarios.NEW, "won back"
    ),
    "fading of cluster counts": Switch(
        _instead(ClusterModel, "_fade", _unfaded), scenarios.MOVING, "clusters"
    ),
    "cluster regions": Switch(_without(CellFamily), scenarios.NEW, "won back"),
    "balls": Switch(_without(BallFamily), scenarios.BALL, "won back"),
    "boxes": Switch(_without(BoxFamily), scenarios.BOX, "won back"),
    "the score as evidence": Switch(
        _instead(ErrorSignal, "__init__", _unscored), scenarios.WATCHED, "delay"
    ),
    "confirming against the region's past": Switch(
        _instead(Evidence, "confirmed_odds", lambda _, self, found, rows: found.posterior.total),
        scenarios.MISFIT,
        "false alarms",
    ),
    "steering labels": Switch(_instead(Selector, "tune", _nothing), scenarios.BOX, "won back"),
    "importance weights": Switch(
        _instead(Selector, "pick", _even_chance), scenarios.STEADY, "error of the report"
    ),
    "local corrections": Switch(
        _instead(CorrectingRepairer, "_with_local", lambda _, self, policy, *rest: policy),
        scenarios.BOX,
        "won back",
    ),
    "the overall correction": Switch(
        _instead(GlobalCalibrator, "learn", _never_better), scenarios.FAR_SHIFT, "accuracy"
    ),
    "relearning under drift": Switch(
        _instead(DriftTracker, "update", _nothing), drifts.TURNS, "accuracy"
    ),
    "the guard": Switch(_NO_GUARD, drifts.SPOILT, "accuracy"),
    "the guard, on outliers": Switch(_NO_GUARD, drifts.CORRUPT, "accuracy"),
}
