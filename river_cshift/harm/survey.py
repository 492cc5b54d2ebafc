"""Every region of the latest rows, counted and scored. It is made only when a report is read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..cluster import Clusters, complete_linkage, merge
from ..rows.chunk import PREDICTED, SERVED, count
from ..rows.counts import Array
from ..rows.space import Space
from ..settings import Harm
from .baseline import Baseline
from .inquiry import Finding
from .sample import Sample
from .score import HarmScores, harm_scores, own_past_losses
from .shapes import Box, Cell, Shape, nearest

_CLUSTERED = 500  # rows of the reference and of the chunk; the rest join the nearest centroid
_MIN_SHARE = 0.015


@dataclass(frozen=True)
class Survey:
    """One entry a region. `members` marks its rows among `values`, a sample to describe it by."""

    space: Space
    shapes: Sequence[Shape]
    findings: Sequence[Finding | None]
    harmful: Sequence[bool]
    before: Array
    after: Array
    scores: HarmScores
    n_rows: int
    values: Array
    points: Array
    members: Sequence[Array]


def survey(
    baseline: Baseline,
    past: Sample,
    now: Sample,
    findings: list[Finding],
    alarm: bool,
    harm: Harm,
    n_groups: int,
) -> Survey:
    """Merge the latest rows' clusters into the reference's, and carve the findings out of them."""
    space, both = baseline.space, past + now
    points, is_now = space.points(both.values), np.arange(len(both)) >= len(past)
    served = both.marks[:, SERVED] > 0
    picked = [_spread(np.flatnonzero(served & side)) for side in (~is_now, is_now)]
    centroids = _centroids(points, both.marks, picked, baseline.atlas.distance_threshold)

    members = [finding.shape.holds(both.values) for finding in findings]
    index = is_now.astype(np.int64)
    counts = [count(both.marks[inside], n_groups, index[inside], 2) for inside in members]
    cell, carved = nearest(points, centroids), list[Shape]()
    for finding, inside in zip(findings, members, strict=True):
        if not isinstance(finding.shape, Box) or finding.shape.conditions:
            carved.append(finding.shape)
            cell[inside] = len(centroids)
    by_cell = count(both.marks, n_groups, 2 * cell + index, 2 * len(centroids) + 2)
    cells = np.setdiff1d(cell[is_now], [len(centroids)]).tolist()
    table = np.array([*counts, *(by_cell[2 * k : 2 * k + 2] for k in cells)])
    before, after = table[:, 0], table[:, 1]
    losses = own_past_losses(before, after, by_cell[::2].sum(axis=0), harm.criterion)

    sample = np.concatenate(picked)
    return Survey(
        space,
        [f.shape for f in findings] + [Cell(space, centroids, k, tuple(carved)) for k in cells],
        [*findings, *(None for _ in cells)],
        [alarm] * len(findings) + [False] * len(cells),
        before,
        after,
        harm_scores(*losses, harm.fairness_weight, one_scale=True),
        int(np.count_nonzero(served & is_now)),
        both.values[sample],
        points[sample],
        [inside[sample] for inside in members] + [cell[sample] == k for k in cells],
    )


def _spread(rows: Array) -> Array:
    return rows[:: len(rows) // _CLUSTERED + 1]


def _centroids(points: Array, marks: Array, picked: list[Array], threshold: float) -> Array:
    classes = marks[:, PREDICTED].astype(np.int64)
    sides = [
        (points[r], complete_linkage(points[r], threshold), classes[r]) for r in picked if len(r)
    ]
    if not sides:
        return points[:1]
    clusters = Clusters.of(*sides[0])
    if len(sides) > 1:
        clusters = merge(clusters, *sides[1], threshold)[0]
    # Small clusters join their neighbours: they say little, and could point to a person.
    floor = min(max(_MIN_SHARE * clusters.sizes.sum(), 5), clusters.sizes.max())
    return np.asarray(clusters.centroids[clusters.sizes >= floor])
