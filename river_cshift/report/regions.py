"""From a ranking to the regions and clusters of a report."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.batch import FAVOURABLE
from ..data.counts import CRITERIA, MIN_ROWS, Array, support
from ..data.encoder import Encoded, FeatureEncoder
from ..data.groups import group_name
from ..data.schema import Schema
from ..data.values import Row
from ..data.view import View
from ..harm.findings import Finding
from ..harm.measures import EVERYONE, Measure, matched
from ..harm.ranking import Area, MonitorState, RegionRanking
from ..harm.regions import Boxes
from ..harm.regions.boxes import NO_RULE, rough_rule
from .evidence import evidence
from .model import Change, Cluster, Region
from .rates import group_rates, overall_accuracy
from .text import RATE_NAMES


@dataclass(frozen=True)
class Contains:
    """Whether a user's row lies in an area."""

    area: Area
    encoder: FeatureEncoder
    view: View

    def __call__(self, x: Row) -> bool:
        return bool(self.area.contains(self.encoder.encode_one(self.view.of(x)))[0])


def describe(
    ranking: RegionRanking, encoder: FeatureEncoder, view: View, schema: Schema, criterion: str
) -> tuple[tuple[Region, ...], tuple[str, str]]:
    """A ranking's regions that have rows, worst first, and the axes that they are placed on."""
    scores, groups = ranking.scores, schema.groups.values
    rows = support(ranking.after.sum(axis=1), "selection")
    accuracy = overall_accuracy(ranking.before, ranking.after)
    by_group = group_rates(ranking.before, ranking.after, groups, schema.names, criterion)
    positions, axes = _project(encoder, ranking.sample)
    regions = []
    for k in np.flatnonzero(ranking.after.any(axis=(1, 2)) | np.array(ranking.harmful)).tolist():
        area, inside, finding = ranking.areas[k], ranking.members[k], ranking.findings[k]
        rule, harm, text, group = _rule(area, encoder, ranking.sample, inside), None, None, None
        if finding is not None:
            if finding.measure.group != EVERYONE:
                group = group_name(groups[finding.measure.group], schema.names)
            harm, text = finding.measure.harm, _finding(finding, rule, group, accuracy[k], schema)
            finding.words = finding.words or text
        elif ranking.harmful[k]:
            harm = "accuracy" if scores.accuracy[k] >= scores.fairness[k] else "fairness"
            rates = " or ".join(RATE_NAMES[name] for name in CRITERIA[criterion])
            what = "accuracy is low" if harm == "accuracy" else f"the gap in {rates} has widened"
            text = what + _where(rule)
        x, y = positions[inside].mean(axis=0) if inside.any() else (0, 0)
        regions.append(
            Region(
                rule=rule,
                harm_score=float(scores.total[k]),
                accuracy_harm=float(scores.accuracy[k]),
                fairness_harm=float(scores.fairness[k]),
                rows=int(rows[k]),
                share=min(float(rows[k] / (ranking.totals[k] or 1)), 1.0),
                accuracy=accuracy[k],
                groups=by_group[k],
                position=(float(x), float(y)) if inside.sum() >= MIN_ROWS else None,
                harm=harm,
                group=group,
                p_value=None if finding is None else math.exp(-max(finding.nats, 0)),
                _contains=Contains(area, encoder, view),
                finding=text,
                evidence=None
                if finding is None
                else evidence(finding, _name(finding.measure, schema), accuracy[k], schema),
            )
        )
    return tuple(sorted(regions, key=lambda region: (not region.harm, -region.harm_score))), axes


def describe_clusters(
    state: MonitorState, ranking: RegionRanking, view: View, row: int
) -> tuple[Cluster, ...]:
    """The cluster model, from a ranking that has no findings."""
    model, clusters = state.clusters, []
    encoder, centres = model.encoder, model.centres
    for k, slot in enumerate(np.flatnonzero(model.ids)):
        clusters.append(
            Cluster(
                id=int(model.ids[slot]),
                size=round(model.sizes[slot]),
                share=float(model.sizes[slot] / model.sizes.sum()),
                centre=_centre(encoder, centres[slot]) if model.sizes[slot] >= MIN_ROWS else {},
                age=row - int(model.born[slot]),
                harm_score=float(ranking.scores.total[k]),
                rule=_rule(ranking.areas[k], encoder, ranking.sample, ranking.members[k]),
                _contains=Contains(ranking.areas[k], encoder, view),
            )
        )
    return tuple(sorted(clusters, key=lambda cluster: (-cluster.harm_score, cluster.id)))


def _centre(encoder: FeatureEncoder, point: Array) -> dict[Any, Any]:
    centre: dict[Any, Any] = {}
    for j, feature in enumerate(encoder.features):
        if feature.cuts is not None:
            centre[feature.name] = float(f"{point[j] * feature.scale + feature.mean:.4g}")
        else:
            slots = encoder.one_hot[j]
            shares = {
                level: point[slots[b]]
                for level, b in feature.levels.items()
                if slots[b] != slots[0]
            }
            centre[feature.name] = max(shares, key=shares.__getitem__, default=None)
    return centre


def _rule(area: Area, encoder: FeatureEncoder, sample: Encoded, inside: Array) -> str:
    if area.region is None or isinstance(area.region, Boxes):
        return "all rows" if area.region is None else area.region.rule()
    return rough_rule(encoder, sample, inside)


def _where(rule: str) -> str:
    return (
        ""
        if rule == "all rows"
        else f" in a cluster that {rule}"
        if rule == NO_RULE
        else f" where {rule}"
    )


def _name(measure: Measure, schema: Schema) -> str:
    name, label = RATE_NAMES[measure.rate], schema.classes.labels.get(measure.label)
    # The command line turns a file's two values into True and False, which its reader never saw.
    plain = "favourable" if measure.label == FAVOURABLE else "unfavourable"
    kind, cases = (plain, f"{plain} outcomes") if isinstance(label, bool) else (repr(label),) * 2
    if measure.rate == "selection" and (measure.label != FAVOURABLE or measure.harm == "selection"):
        return f"share of decisions that are {kind}"
    return f"{name} of {cases}" if measure.rate in ("recall", "precision") else name


def _finding(
    finding: Finding, rule: str, group: str | None, accuracy: Change, schema: Schema
) -> str:
    """What is wrong, as the rest of a sentence, with the figures that show it."""
    measure, where, name = finding.measure, _where(rule), _name(finding.measure, schema)
    if measure.limit is not None:
        return f"the {name} of {group} is below other groups' by more than the limit"
    sides = matched(finding.before, finding.after), finding.after
    was, now = (
        float(measure.level(counts)[0])
        if measure.rates(counts)[1][measure.group] >= MIN_ROWS
        else None
        for counts in sides
    )
    if measure.between_groups:
        shown = was is not None and now is not None and now > was
        figures = " from {} to {} points".format(*_apart(was, now)) if shown else ""
        return f"the gap in {name} between {group} and the other groups has widened{figures}{where}"
    subject = f"{name} for {group}" if group else name if name == "accuracy" else f"the {name}"
    if name == "accuracy" and group is None:
        was, now = (
            None if e.value is None else 1 - e.value for e in (accuracy.before, accuracy.after)
        )
    if was is None or now is None or now <= was:
        return f"{subject} is low{where}"
    return "{} fell from {}% to {}%{}".format(subject, *_apart(1 - was, 1 - now), where)


def _apart(first: Any, second: Any) -> tuple[str, str]:
    """Two shares in percent, with a decimal if they are small or would look the same."""
    rounded = round(100 * float(first)), round(100 * float(second))
    digits = int(rounded[0] == rounded[1] or max(rounded) < 5)
    return f"{100 * first:.{digits}f}", f"{100 * second:.{digits}f}"


def _project(encoder: FeatureEncoder, rows: Encoded) -> tuple[Array, tuple[str, str]]:
    """Two numeric features as they are; any more, on their first two principal components."""
    points, names = encoder.points(rows), [str(name) for name in encoder.names]
    if len(names) == encoder.n_numbers == 2:
        scale, mean = np.transpose([(f.scale, f.mean) for f in encoder.features])
        return points * scale + mean, (names[0], names[1])
    owner = np.arange(encoder.n_coordinates)
    for j in range(encoder.n_numbers, len(names)):
        owner[encoder.one_hot[j, 0] :] = j
    centred = np.pad(points - points.mean(axis=0), [(0, 0), (0, max(2 - points.shape[1], 0))])
    widest = np.sort(np.argsort(-centred.var(axis=0), kind="stable")[:200])
    centred = centred[:, widest]
    components = np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2]]
    components *= np.sign(components[np.abs(components).argmax(axis=0), [0, 1]])
    axes = []
    for k, component in enumerate(components.T, 1):
        order = [j for j in widest[np.argsort(-np.abs(component))] if j < len(owner)]
        leading = list(dict.fromkeys(names[owner[j]] for j in order))[:2]
        axes.append(f"direction {k}" + (f" (mostly {' and '.join(leading)})" if leading else ""))
    return centred @ components, (axes[0], axes[1])
