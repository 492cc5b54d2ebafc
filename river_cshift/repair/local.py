"""Corrections confined to a region where the evidence has established a change."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._kernel import kernel
from ..data.batch import FAVOURABLE, Batch
from ..data.counts import Array
from ..data.encoder import Encoded, FeatureEncoder
from ..harm.changes import Change
from ..harm.regions import Boxes, RegionSet, contains, spread
from ..harm.regions.boxes import rough_rule
from ..harm.signals import TRANSITIONS, ErrorSignal
from .policy import Policy

_NEGLIGIBLE = 0.05  # a row whose outcome is this unlikely to have turned keeps its score
_WORTH = 6.0  # nats
_SHOWN = 2.5  # standard errors
_USABLE = 0.6  # overlap of a region with what is left of it without the hidden features
_PRIOR_LABELS = 2.0  # that speak for the model's own class


def is_strong(change: Change) -> bool:
    """Whether a change is more than the overall correction could follow."""
    return bool(ErrorSignal.strong[change.posterior.alternative])


@dataclass(frozen=True, eq=False)
class LocalCorrection:
    """Inside a region, some good outcomes have turned bad and some bad ones good.

    It averages over the doubt about the region's edges.

    Attributes
    ----------
    shares
        For each variant of the region, its chance times the share that turned bad, and good.
    classes
        With many classes: for each class of the model, the chance of each label inside.
    """

    key: int
    rule: str
    encoder: FeatureEncoder
    hidden: Array | None
    regions: RegionSet
    shares: Array
    classes: Array | None

    @classmethod
    def of(
        cls,
        change: Change,
        encoder: FeatureEncoder,
        hidden: Array,
        recent: Batch[Encoded],
        labels: Batch[Encoded],
        n_classes: int,
    ) -> LocalCorrection | None:
        """The correction for a change, or None if its region lies in `hidden` features."""
        posterior, rows = change.posterior, recent.features
        region = posterior.typical(rows)
        inside, seen = contains(region, rows), contains(region, encoder.without(rows, hidden))
        if (inside & seen).sum() < _USABLE * (inside | seen).sum():
            return None
        shares, classes = posterior.weights @ TRANSITIONS, None
        if n_classes > 2:
            shares = posterior.weights.sum(axis=1, keepdims=True)
            labels = labels[spread(posterior.regions.members(labels.features), shares)[:, 0] > 0.5]
            classes = _PRIOR_LABELS * np.eye(n_classes) + 0.1 / n_classes
            np.add.at(classes, (labels.model_decision, labels.label), 1)
            classes /= classes.sum(axis=1, keepdims=True)
        rule = region.rule() if isinstance(region, Boxes) else rough_rule(encoder, rows, inside)
        mask = hidden if hidden.any() else None
        return cls(change.number, rule, encoder, mask, posterior.regions, shares, classes)

    def improves(self, policy: Policy, labels: Batch[Encoded]) -> bool:
        """Whether it fits some labels better than the corrections before it do without it."""
        if self.classes is not None:
            return True
        sign = np.where(labels.label == FAVOURABLE, -1, 1)
        without, with_it = (p.scores(labels)[0] for p in (policy, policy.then(self)))
        return bool(
            (np.logaddexp(0, sign * without) - np.logaddexp(0, sign * with_it)).sum() > _WORTH
        )

    def does_harm(self, policy: Policy, labels: Batch[Encoded]) -> bool:
        """Whether some labels show that it spoils more decisions than it mends (McNemar's test)."""
        without, with_it = (
            p.decisions(labels) == labels.label for p in (policy, policy.then(self))
        )
        spoilt, mended = (without & ~with_it).sum(), (with_it & ~without).sum()
        return bool(spoilt - mended > _SHOWN * math.sqrt(spoilt + mended))

    @property
    def name(self) -> str:
        return f"the local correction where {self.rule}"

    @property
    def description(self) -> str:
        if self.classes is not None:
            return f"Where {self.rule}, each class is replaced by the label that now goes with it."
        bad, good = self.shares.sum(axis=0)
        return (
            f"Where {self.rule}, a local correction allows for {bad:.0%} of good outcomes having "
            f"turned bad, and {good:.0%} of bad ones good."
        )

    def __call__(self, rows: Encoded, log_odds: Array, rival: Array) -> tuple[Array, Array]:
        rows = rows if self.hidden is None else self.encoder.without(rows, self.hidden)
        shares = spread(self.regions.members(rows), self.shares)
        if self.classes is None:
            return _turn(log_odds, shares), rival
        own = np.where(log_odds > 0, FAVOURABLE, rival)
        inside = (shares[:, 0] > 0.5) & (own < len(self.classes))
        chances = self.classes[own * inside]
        favourable = chances[:, FAVOURABLE].copy()
        chances[:, FAVOURABLE] = 0
        turned = np.log(favourable / chances.max(axis=1))
        return np.where(inside, turned, log_odds), np.where(inside, chances.argmax(axis=1), rival)


@kernel
def _turn(log_odds: Array, shares: Array) -> Array:
    turned = log_odds.copy()
    for i in range(len(turned)):
        if shares[i, 0] + shares[i, 1] > _NEGLIGIBLE:
            p = 1 / (1 + math.exp(-log_odds[i]))
            p = min(max(p * (1 - shares[i, 0]) + (1 - p) * shares[i, 1], 1e-4), 1 - 1e-4)
            turned[i] = math.log(p / (1 - p))
    return turned
