"""What has changed in the latest rows, before any label says whether it is harm."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from ..data.batch import FAVOURABLE, Batch
from ..data.counts import Array
from ..data.encoder import Encoded
from ..data.feature import MISSING, N_BINS, Feature
from ..harm.ranking import MonitorState
from .model import Drift
from .shifts import LEVEL, chi_square

_ROWS, _SUDDEN = 2_000, 250  # the latest rows: for a shift, and for a fault
_LEAST = 100
_MOVED = 0.05  # total variation from which a shift is worth a line
_MATTERS = 0.02  # share of decisions that an input bears on
_BROKEN, _STUCK = 0.2, 0.85  # shares of the rows


def drifts(state: MonitorState) -> tuple[Drift, ...]:
    """The shifts since the reference, by their effect on decisions."""
    past = state.reference[state.reference.is_new]
    now = state.history[state.history.is_new & (state.history.position > past.position.max())][
        -_ROWS:
    ]
    if len(now) < _LEAST:
        return ()
    found = [*_inputs(state, past.features, now.features), *_outputs(past, now)]
    return tuple(sorted(found, key=lambda drift: (not drift.fault, -drift.effect)))


def _inputs(state: MonitorState, past: Encoded, now: Encoded) -> Iterator[Drift]:
    """An input bears on the decisions that a model of them would change without it."""
    imitation, features = state.imitation, state.clusters.encoder.features
    sample = past[-_ROWS:]
    score, parts = (
        imitation.log_odds(np.ones((len(sample), 1)), sample)[:, None],
        imitation.by_feature(sample),
    )
    bearing = np.abs(expit(score - parts + parts.mean(axis=0)) - expit(score)).mean(axis=0)
    for j, feature in enumerate(features):
        before, after = past.bins[:, j], now.bins[:, j]
        name, steps = str(feature.name), imitation.steps[j] - imitation.steps[j].min()
        if fault := _fault(feature, _shares(before), _shares(after[-_SUDDEN:])):
            text = f"{name} is {fault[0]} in {fault[1]:.0%} of the latest rows."
            yield Drift(
                "input", name, text, float(bearing[j] * fault[1]), bool(bearing[j] >= _MATTERS)
            )
        elif moved := _moved(steps[before], steps[after], len(features)):
            yield Drift(
                "input",
                name,
                f"{name} has shifted in about {moved:.0%} of the rows.",
                float(bearing[j] * moved),
            )


def _fault(feature: Feature, before: Array, after: Array) -> tuple[str, float] | None:
    """How an input has broken, and in what share of the rows."""
    unseen = (before == 0) & (np.arange(N_BINS) != MISSING)
    if after[MISSING] > before[MISSING] + _BROKEN:
        return "missing", after[MISSING]
    if after[unseen].sum() > (_STUCK if feature.cuts is None else _BROKEN):
        return "out of its usual range", after[unseen].sum()
    if after.max() > max(_STUCK, before[after.argmax()] + _BROKEN):
        return "stuck at about one value", after.max()
    return None


def _outputs(past: Batch[Encoded], now: Batch[Encoded]) -> Iterator[Drift]:
    before, after = ((rows.decision == FAVOURABLE) * 1 for rows in (past, now))
    effect = float(abs(after.mean() - before.mean()))
    if chi_square(before, after) < LEVEL:
        text = f"The selection rate went from {before.mean():.1%} to {after.mean():.1%}."
        yield Drift("selection", "selection", text, effect)
    before, after = (rows.score[~np.isnan(rows.score)] for rows in (past, now))
    if min(len(before), len(after)) >= _LEAST:
        deciles = np.quantile(before, np.linspace(0.1, 0.9, 9))
        if moved := _moved(np.searchsorted(deciles, before), np.searchsorted(deciles, after), 1):
            yield Drift(
                "score", "score", f"The score has shifted in about {moved:.0%} of the rows.", effect
            )


def _moved(before: Array, after: Array, n_tests: int) -> float:
    """The total variation between two samples of codes, or 0 if it is small or could be chance."""
    size = int(max(before.max(), after.max())) + 1
    moved = float(np.abs(_shares(before, size) - _shares(after, size)).sum() / 2)
    return moved if moved >= _MOVED and chi_square(before, after) * n_tests < LEVEL else 0.0


def _shares(codes: Array, size: int = N_BINS) -> Array:
    return np.bincount(codes, minlength=size) / len(codes)
