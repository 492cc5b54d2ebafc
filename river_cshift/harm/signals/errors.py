"""The model's mistakes, each as surprising as the model was sure."""

from __future__ import annotations

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import logit

from ...data.batch import FAVOURABLE, Batch
from ...data.counts import Array
from ...data.encoder import Encoded, FeatureEncoder
from ..logistic import Logistic
from ..measures import Measure
from .base import Signal, indicators, shifting, transform, turning

# The alternatives: the share of good outcomes that turn bad, and of bad ones that turn good.
TRANSITIONS = np.array(
    [
        *((share, share) for share in (1.0, 0.65, 0.35, 0.12)),
        *((share, 0.0) for share in (0.95, 0.65, 0.35, 0.2)),
        *((0.0, share) for share in (0.95, 0.65, 0.35, 0.2)),
    ]
)
# The mildest in each direction stand for a shift of the log-odds, as when a base rate moves.
_SHIFTS = {7: -0.9, 11: 0.9}
# A refusal turns wrong as its outcome turns good, and an approval as its outcome turns bad.
_ALTERNATIVES = turning(TRANSITIONS.T[::-1], TRANSITIONS.T)
_ALTERNATIVES[..., [*_SHIFTS]] = shifting(np.outer([1, -1], [*_SHIFTS.values()]))
# A model is often a little off in a region, but seldom off in the way that a total change is.
_MISFIT = np.where(TRANSITIONS.max(axis=1) > 0.9, 0.1, 0.5).tolist()
_KNOTS = 12  # on each side of the decision boundary
# The null hypotheses that are tried: whether approvals are mirrored, the prior spreads of the terms
# and of the features, and the nats that it must win by. A feature that the model neglects makes
# mistakes rarer among its approvals and commoner among its refusals, or the reverse.
_NULLS = (False, (0.1, 0.1, 0.0), 0.12, 0), (True, (0.5, 0.5, 0.3), 0.3, 10)


class ErrorSignal(Signal):
    """Whether the model's own decision was wrong.

    The score only has to order the rows: it is calibrated on the reference. Without one, an
    additive model of the decisions tells the clear-cut rows from the borderline ones.
    """

    measure = Measure("accuracy")
    # Lenders fear most that good outcomes turn bad, and seldom learn of the reverse.
    log_prior = np.log([0.21, 0.07, 0.03, 0.02, 0.11, 0.21, 0.05, 0.06, 0.06, 0.09, 0.03, 0.06])
    strong = TRANSITIONS.sum(axis=1) > 0.6
    shock = (0.7, 0.7, 0.2)

    def __init__(
        self, encoder: FeatureEncoder, reference: Batch[Encoded], imitation: Logistic
    ) -> None:
        scores = reference.score[~np.isnan(reference.score)]
        informative = 2 * len(scores) > len(reference) and len(np.unique(scores)) > 2
        self.imitation = None if informative else imitation
        self._calibrate(reference)
        fits = []
        for mirrors, terms, features, penalty in _NULLS:
            self.mirrors = mirrors
            null = Logistic(encoder, terms, features)
            null.mean[2] = 1
            fits.append((self._fit(null, reference) - penalty, null, mirrors))
        _, self.null, self.mirrors = max(fits, key=lambda fit: fit[0])

    def misfit(self, alternative: int) -> float:
        return _MISFIT[alternative]

    def mirrored(self, batch: Batch[Encoded]) -> Array:
        return np.asarray(self.mirrors & (batch.model_decision == FAVOURABLE))

    def outcome(self, batch: Batch[Encoded]) -> Array:
        return np.asarray(batch.model_decision != batch.label)

    def terms(self, batch: Batch[Encoded]) -> Array:
        approved, score = batch.model_decision == FAVOURABLE, self._score(batch)
        by_score = np.where(np.isnan(score), self.usual, np.interp(score, self.knots, self.levels))
        return np.column_stack([indicators(approved), by_score])

    def alternatives(self, expected: Array, batch: Batch[Encoded]) -> Array:
        return transform(expected, batch.model_decision == FAVOURABLE, _ALTERNATIVES)

    def _score(self, batch: Batch[Encoded]) -> Array:
        if self.imitation is None:
            return batch.score
        return self.imitation.log_odds(np.ones((len(batch), 1)), batch.features)

    def _calibrate(self, reference: Batch[Encoded]) -> None:
        """Fit the chance of a mistake, which falls as the score moves away from the boundary."""
        score = self._score(reference)
        order = np.argsort(score, kind="stable")[: np.count_nonzero(~np.isnan(score))]
        wrong, approved = self.outcome(reference), reference.model_decision[order] == FAVOURABLE
        self.usual = float(logit((wrong.sum() + 1) / (len(wrong) + 2)))
        # The boundary is where the decisions change sides, whichever way the score runs.
        lead = np.cumsum(approved - approved.mean())
        knots, levels = [], []
        sides = np.split(order, [np.abs(lead).argmax() + 1])
        for side, rising in zip(sides, (True, False), strict=True):
            if parts := len(side) and np.array_split(side, min(_KNOTS, len(side) // 25 + 1)):
                sizes = np.array([len(part) for part in parts])
                rates = (np.array([wrong[part].sum() for part in parts]) + 0.5) / (sizes + 1)
                levels += [*isotonic_regression(rates, weights=sizes, increasing=rising).x]
                knots += [np.median(score[part]) for part in parts]
        self.knots, tied = np.unique(knots, return_inverse=True)
        self.levels = logit(np.bincount(tied, levels) / np.bincount(tied))
