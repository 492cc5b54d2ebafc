"""C-SHIFT and what users would write instead, each by its name in the tables."""

from __future__ import annotations

from typing import Any

import numpy as np
from river import drift

from river_cshift import ActiveCShiftClassifier, CShiftClassifier, Repair

from . import boosting, frozen, models, rivals, streams
from .samplers import Entropy, Leaves, Plain
from .serving import Served, serve
from .streams import DEFAULT_WARM_UP, Stream

OURS, UNWEIGHED, PUBLISHED = "C-SHIFT", "C-SHIFT, not reweighed", "C-SHIFT as published"
FROZEN, EVERY_ROW, EVERY_ROW_REWEIGHED = "frozen", "every row", "every row, reweighed"
RANDOM, RANDOM_REWEIGHED = "random sample", "random sample, reweighed"
ENTROPY, LEAVES, RETRAINING = "EntropySampler", "DDLA", "DriftRetrainingClassifier"
VOWPAL, REFITTED = models.VOWPAL, "LightGBM refitted"
THRESHOLDED = "LightGBM refitted, blind threshold"

_OUR_SETTINGS = {
    OURS: {},
    UNWEIGHED: {"repair": Repair(reweigh=False)},
    PUBLISHED: {"published": True, "chunk_size": 1_000},  # the paper's size
}


def play(
    name: str,
    stream: Stream,
    seed: int,
    budget: float = 1.0,
    model: str = models.ENCODED,
    delay: int = 0,
    **settings: Any,
) -> Served:
    """Run a strategy that may label `budget` of the rows after the default warm-up.

    The other keywords go to C-SHIFT, and `max_gap` also to the blind threshold.
    """
    if name in (REFITTED, THRESHOLDED):
        return _refitted(stream, seed, budget, **settings)
    inner, rows, sensitive = models.new(model, seed), stream.rows, stream.sensitive
    if model != models.ENCODED:
        rows = streams.one_hot(rows, sensitive)
    if name not in _OUR_SETTINGS:
        learner = _rival(name, inner, sensitive, seed, budget)
    elif budget < 1:
        settings |= _OUR_SETTINGS[name]
        learner = ActiveCShiftClassifier(inner, sensitive, budget, seed=seed, **settings)
    else:
        learner = CShiftClassifier(inner, sensitive, seed=seed, **settings, **_OUR_SETTINGS[name])
    return serve(learner, rows, sensitive, stream.start, delay)


def available(names: tuple[str, ...], quick: bool) -> list[str]:
    """A quick run leaves out the rival that needs the `benchmarks` extra."""
    return [name for name in names if not (quick and name == VOWPAL)]


def _rival(name: str, model: Any, sensitive: str, seed: int, budget: float) -> Plain:
    if name == VOWPAL:
        model = models.new(models.VOWPAL)
    elif name == RETRAINING:
        model = drift.DriftRetrainingClassifier(model)
    kind = {ENTROPY: Entropy, LEAVES: Leaves}.get(name, Plain)
    share = {FROZEN: 0.0, EVERY_ROW: 1.0, EVERY_ROW_REWEIGHED: 1.0}.get(name, budget)
    reweigh = name in (EVERY_ROW_REWEIGHED, RANDOM_REWEIGHED)
    return kind(model, sensitive, DEFAULT_WARM_UP, share, reweigh, seed)


def _refitted(stream: Stream, seed: int, budget: float, max_gap: float | None = None) -> Served:
    X, y = boosting.frame(stream.rows, stream.sensitive), np.array([y for _, y in stream.rows])
    group = [x.get(stream.sensitive) for x, _ in stream.rows]
    labelled = rivals.audited(len(y), seed, budget, DEFAULT_WARM_UP)
    if max_gap is None:
        decision = boosting.refitted(X, y, labelled, stream.start) > 0.5
    else:  # the threshold is set on past scores, so they must begin before the scored rows
        p, member = boosting.refitted(X, y, labelled, DEFAULT_WARM_UP), np.array(group) == group[0]
        of_group = frozen.lightgbm().fit(X[: stream.start], member[: stream.start])
        membership = of_group.predict_proba(X)[:, 1]
        # Aimed at the limit itself, it would overshoot half the time.
        decision = rivals.blind_threshold(p, membership, member, max_gap / 2)
    return Served.of(y, decision, group, labelled, stream.start)
