"""From shapes and their counts to the regions of a report."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..harm.inquiry import Finding
from ..harm.shapes import Box, Shape
from ..harm.survey import Survey
from ..rows.buffer import View
from ..rows.counts import Array, support
from ..rows.groups import Groups
from ..rows.space import Space
from ..rows.values import Row
from .model import Region
from .rates import MIN_ROWS, changes, group_name, group_rates
from .rules import exact_rule, rough_rule


@dataclass(frozen=True)
class Contains:
    shape: Shape
    view: View

    def __call__(self, x: Row) -> bool:
        values = np.frombuffer(bytearray(self.shape.space.pack(self.view.of(x))))
        return bool(self.shape.holds(values[None])[0])


def describe(
    survey: Survey, view: View, groups: Groups, criterion: str
) -> tuple[tuple[Region, ...], tuple[str, str]]:
    """A survey's regions, worst first, and the names of the axes that they are placed on."""
    space, scores = survey.space, survey.scores
    rows = support(survey.after.sum(axis=1), "selection")
    accuracy = changes(survey.before.sum(axis=1), survey.after.sum(axis=1), "accuracy")
    by_group = group_rates(survey.before, survey.after, groups.values, view.sensitive, criterion)
    positions, axes = _project(space, survey.points)
    bins, regions = space.bins(survey.values), []
    for k, (shape, inside, finding) in enumerate(
        zip(survey.shapes, survey.members, survey.findings, strict=True)
    ):
        shown = np.count_nonzero(inside) >= MIN_ROWS
        if isinstance(shape, Box):
            rule = exact_rule(shape)
        else:
            rule = rough_rule(space, bins, inside) if shown else "rows are too few to describe"
        x, y = positions[inside].mean(axis=0) if shown else (0, 0)
        regions.append(
            Region(
                rule=rule,
                harm_score=float(scores.total[k]),
                accuracy_harm=float(scores.accuracy[k]),
                fairness_harm=float(scores.fairness[k]),
                rows=int(rows[k]),
                share=float(rows[k] / (survey.n_rows or 1)),
                accuracy=accuracy[k],
                groups=by_group[k],
                position=(float(x), float(y)) if shown else None,
                harm=_kind(finding, scores.accuracy[k] >= scores.fairness[k], survey.harmful[k]),
                group=_group(finding, groups, view.sensitive),
                p_value=None if finding is None else math.exp(-max(finding.nats, 0)),
                _contains=Contains(shape, view),
            )
        )
    return tuple(sorted(regions, key=lambda region: -region.harm_score)), axes


def _kind(finding: Finding | None, mainly_accuracy: bool, harmful: bool) -> str | None:
    if not harmful:
        return None
    if finding is not None and finding.limit:
        return "limit"
    accuracy = mainly_accuracy if finding is None else finding.rate == "accuracy"
    return "accuracy" if accuracy else "fairness"


def _group(finding: Finding | None, groups: Groups, attributes: Sequence[object]) -> str | None:
    if finding is None or finding.group < 0:
        return None
    return group_name(groups.values[finding.group], attributes)


def _project(space: Space, points: Array) -> tuple[Array, tuple[str, str]]:
    """Two numeric features as they are; any more, on their first two principal components."""
    if len(space.names) == 2 and not space.categorical.any():
        return points * space.scale + space.mean, (str(space.names[0]), str(space.names[1]))
    names = [str(f.name) for f in space.features if f.codes is None]
    names += [str(f.name) for f in space.features if f.codes is not None for _ in range(f.n_bins)]
    centred = np.pad(points - points.mean(axis=0), [(0, 0), (0, max(2 - points.shape[1], 0))])
    components = np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2]]
    components *= np.sign(components[np.abs(components).argmax(axis=0), [0, 1]])
    axes = []
    for k, component in enumerate(components.T[:, : len(names)], 1):
        leading = list(dict.fromkeys(names[j] for j in np.argsort(-np.abs(component))))[:2]
        axes.append(f"direction {k}" + (f" (mostly {' and '.join(leading)})" if leading else ""))
    return centred @ components, (axes[0], axes[1])
