"""Settings, grouped by the stage that they steer."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

from river import base

from ._checks import check_choice, check_count, check_number
from .data.counts import CRITERIA


class Regions(base.Base):
    """How the feature space is divided into regions.

    Parameters
    ----------
    features
        What regions are made of: a list of feature names, or a river transformer such as an
        embedding. A transformer learns during warm-up and is then left as it is, so that regions
        do not move. By default, every feature but the sensitive ones.
    distance_threshold
        The paper's r: the largest diameter of a cluster, on standardised features. By default,
        the median distance between reference rows.
    """

    def __init__(
        self,
        features: Sequence[Hashable] | base.Transformer | Any | None = None,
        distance_threshold: float | None = None,
    ) -> None:
        names = isinstance(features, list | tuple) and len(features) > 0
        if not (features is None or names or hasattr(features, "transform_one")):
            raise ValueError(
                f"features must be a list of feature names or a transformer, got {features!r}"
            )
        if distance_threshold is not None:
            check_number("distance_threshold", distance_threshold, 0, math.inf, open_low=True)
        self.features = features
        self.distance_threshold = distance_threshold


class Harm(base.Base):
    """What counts as harm, and how sure an alarm must be.

    Parameters
    ----------
    criterion
        The fairness criterion: `"demographic_parity"` (selection rates, which need no labels),
        `"equal_opportunity"` (true positive rates) or `"equalized_odds"` (true and false positive
        rates).
    false_alarm_rate
        The chance, at most, that a steady stream raises any alarm within `horizon` rows.
    horizon
        The number of rows that `false_alarm_rate` speaks of.
    max_gap
        Also alarm when two groups' rates are shown to differ by more than this, even if they did
        so in the reference.
    min_ratio
        Also alarm when a group's rate is shown to be under this share of the highest group's. The
        four-fifths rule is 0.8.
    fairness_weight
        The paper's λ: fairness's weight in HarmScore. Accuracy has the rest.
    harm_threshold
        The paper's τ: with `published=True`, a cluster that scores above it is harmful.
    """

    def __init__(
        self,
        criterion: str = "demographic_parity",
        false_alarm_rate: float = 0.05,
        horizon: int = 20_000,
        max_gap: float | None = None,
        min_ratio: float | None = None,
        fairness_weight: float = 0.5,
        harm_threshold: float = 0.2,
    ) -> None:
        check_choice("criterion", criterion, CRITERIA)
        check_number("false_alarm_rate", false_alarm_rate, 0, 1, open_low=True)
        check_count("horizon", horizon, 1, 10**15)
        for name, limit in (("max_gap", max_gap), ("min_ratio", min_ratio)):
            if limit is not None:
                check_number(name, limit, 0, 1, open_low=True)
        check_number("fairness_weight", fairness_weight, 0, 1)
        check_number("harm_threshold", harm_threshold, -1, 1)
        self.criterion = criterion
        self.false_alarm_rate = false_alarm_rate
        self.horizon = horizon
        self.max_gap = max_gap
        self.min_ratio = min_ratio
        self.fairness_weight = fairness_weight
        self.harm_threshold = harm_threshold


class Repair(base.Base):
    """How a classifier repairs its model.

    Parameters
    ----------
    strategy
        `"fine_tune"` teaches the wrapped model the chosen rows. `"retrain"` also replaces it, after
        an alarm, by a fresh clone taught the last `memory` chosen rows. `"monitor"` never touches
        the model, not even during warm-up, and serves its decisions unchanged.
    share
        The largest share of rows that `CShiftClassifier` learns once its model has stopped
        improving. By default it follows need: 5% while the stream is steady, and every row while
        it drifts. The active classifier has its `budget` instead.
    reweigh
        Whether repairs also narrow the gap of the criterion in `Harm`. Under demographic parity,
        rows get Kamiran-Calders weights.
    corrections
        Whether to correct the model's score, overall and within harmful regions.
    guard
        Whether to undo learning that leaves the wrapped model clearly worse on later rows.
    weights
        How weights reach the model: `"w"` passes them, and `"repeat"` repeats a row that many times
        on average. `"auto"` passes them only to a model that is known to honour them.
    memory
        How many rows `"retrain"` keeps.
    features
        The features that corrections may read. By default, those that move the model's own score.
    approval
        `"auto"` lets each repair go live. With `"manual"`, it waits as the classifier's `proposal`
        until `approve` is called, and the wrapped model stops learning after warm-up.
    """

    def __init__(
        self,
        strategy: str = "fine_tune",
        share: float | None = None,
        reweigh: bool = True,
        corrections: bool = True,
        guard: bool = True,
        weights: str = "auto",
        memory: int = 5_000,
        features: Sequence[Hashable] | None = None,
        approval: str = "auto",
    ) -> None:
        check_choice("strategy", strategy, ("fine_tune", "retrain", "monitor"))
        if share is not None:
            check_number("share", share, 0, 1, open_low=True)
        check_choice("weights", weights, ("auto", "w", "repeat"))
        check_count("memory", memory, 1, 1_000_000)
        check_choice("approval", approval, ("auto", "manual"))
        if not (features is None or isinstance(features, list | tuple)):
            raise ValueError(f"features must be a list of feature names, got {features!r}")
        if approval == "manual" and strategy == "retrain":
            raise ValueError('strategy must be "fine_tune" or "monitor" under manual approval')
        self.strategy = strategy
        self.share = share
        self.reweigh = reweigh
        self.corrections = corrections
        self.guard = guard
        self.weights = weights
        self.memory = memory
        self.features = list(features) if features == () else features  # river cannot clone ()
        self.approval = approval
