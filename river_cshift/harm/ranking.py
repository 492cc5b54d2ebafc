"""The regions of the latest rows, counted and ranked. It is made only when a report needs it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..cluster.model import ClusterModel
from ..data.batch import Batch
from ..data.counts import Array, like_for_like, shown, widen
from ..data.encoder import Encoded
from .evidence import Evidence
from .findings import Finding
from .logistic import Logistic
from .measures import by_group, matched
from .regions import Cells, RegionSet, contains
from .score import HarmScores, harm_scores, own_past_losses

_DESCRIBED = 1_500  # rows from which rules and positions are taken


@dataclass(frozen=True)
class Area:
    """A region less those `carved` out of it. With no region, it starts from all rows."""

    region: RegionSet | None
    carved: tuple[RegionSet, ...] = ()

    def contains(self, rows: Encoded) -> Array:
        inside = np.ones(len(rows), bool) if self.region is None else contains(self.region, rows)
        for other in self.carved:
            inside &= ~contains(other, rows)
        return inside


@dataclass(frozen=True)
class RegionRanking:
    """One entry a region. `members` marks its rows in `sample`, by which it is described."""

    areas: Sequence[Area]
    findings: Sequence[Finding | None]
    harmful: Sequence[bool]
    before: Array
    after: Array
    totals: Sequence[int]  # of all the rows over which each was counted
    scores: HarmScores
    sample: Encoded
    members: Sequence[Array]


@dataclass(frozen=True)
class MonitorState:
    """What a ranking is made from: the rows, the clusters, the evidence and the open findings."""

    reference: Batch[Encoded]
    history: Batch[Encoded]
    clusters: ClusterModel
    imitation: Logistic
    evidence: Sequence[Evidence]
    open: Sequence[Finding]

    def rank(
        self, findings: Sequence[Finding], since: int, n_groups: int, criterion: str, weight: float
    ) -> RegionRanking:
        """Some findings, and then each cluster's other rows from position `since`.

        A HarmScore is the loss that was seen, times the chance that the region has changed.
        """
        recent = self.history[self.history.position >= since]
        decisions = self.history[self.history.is_new]
        # A run of late labels can push every decision out of the history.
        enough = len(decisions) >= min(_DESCRIBED, len(self.history) / 4)
        sample = (decisions if enough else self.history)[-_DESCRIBED:].features
        carved = tuple(finding.region for finding in findings if finding.region is not None)
        rest, cells = Area(None, carved), Cells.of(self.clusters)
        slots = [
            np.where(rest.contains(rows), cells.centroids.nearest(rows), -1)
            for rows in (self.reference.features, recent.features, sample)
        ]
        used = np.flatnonzero(np.isfinite(cells.log_prior))
        past, now = (
            rows.count(n_groups, slot, len(cells.log_prior))[used]
            for rows, slot in zip((self.reference, recent), slots, strict=False)
        )
        own = [(by_group(matched(f.before, f.after)), by_group(f.after)) for f in findings]
        sums = (past.sum(axis=(0, 1)), now.sum(axis=(0, 1)))
        before = np.array([*(widen(c, n_groups) for c, _ in own), *like_for_like(past, now, sums)])
        after = np.array([*(widen(c, n_groups) for _, c in own), *now])
        members = [finding.inside(sample) for finding in findings] + [slots[2] == k for k in used]

        losses = own_past_losses(shown(before), shown(after), shown(past.sum(axis=0)), criterion)
        chances = self._chances(sample) @ np.transpose(members) / np.maximum(np.sum(members, 1), 1)
        for k, finding in enumerate(findings):
            measure, kind = finding.measure, int(finding.measure.harm in ("fairness", "limit"))
            was = 0 if measure.limit else measure.level(matched(finding.standard, finding.after))[0]
            losses[kind][k], chances[kind, k] = measure.level(finding.after)[0] - was, 1
        scores = harm_scores(*losses, weight, one_scale=True)
        totals = [int((decisions.position >= finding.since).sum()) for finding in findings]
        return RegionRanking(
            [Area(f.region) for f in findings] + [Area(cells[np.array([k])], carved) for k in used],
            [*findings, *[None] * len(used)],
            [True] * len(findings) + [False] * len(used),
            before,
            after,
            totals + [int(recent.is_new.sum())] * len(used),
            HarmScores(scores.accuracy * chances[0], scores.fairness * chances[1]),
            sample,
            members,
        )

    def _chances(self, rows: Encoded) -> Array:
        """Each row's chance of lying where accuracy has changed, and where a gap has."""
        chances = np.zeros((2, len(rows)))
        for evidence in self.evidence:
            own = chances[int(evidence.signal.measure.between_groups)]
            for posterior in evidence.posteriors():
                if posterior.total > -np.inf:
                    own += expit(posterior.total) * posterior.chance(rows)
            for change in evidence.changes:
                own += change.posterior.chance(rows)
        for finding in self.open:
            if finding.region is None:
                chances[int(finding.measure.harm in ("fairness", "limit"))] = 1
        return chances.clip(max=1)
