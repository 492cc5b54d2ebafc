"""Once an alarm is certain: where the harm lies."""

from __future__ import annotations

import dataclasses

import numpy as np

from ..cluster.atlas import squared_distances
from ..rows.chunk import GROUP, WEIGHT
from ..rows.counts import Array
from .inquiry import Finding, Inquiry, residuals
from .scan import ANY, CONDITION_COST, best_box, running_strength, strength
from .shapes import Ball, Box
from .watch import Evidence

_MAX_REGIONS = 3
_ALIKE = 0.55
_WIDESPREAD = 0.7  # a region with this share of the rows is reported as all of them


def locate(
    inquiry: Inquiry, alarm: Finding, floor: float, rng: np.random.Generator
) -> list[Finding]:
    """The regions behind `alarm`, each with at least `floor` nats of evidence of its own."""
    recent = inquiry.watch.recent(alarm.length)
    taken, found = np.zeros(len(recent), bool), list[Finding]()
    both = np.vstack([recent.sample.values, inquiry.watch.reference.sample.values])
    while len(found) < _MAX_REGIONS and not alarm.limit:
        options = inquiry.search(alarm.length, beam=12, skip=taken)
        options += [alarm] if alarm.local and not found else []
        best = max(options, key=lambda finding: finding.nats, default=None)
        if best is None or best.nats < floor:
            break
        gain, variance = residuals(recent, best.group)
        gain[taken] = variance[taken] = 0
        gain *= np.sign(gain[best.shape.holds(recent.sample.values)].sum())
        shapes = [finding.shape for finding in options if finding.group == best.group]
        shape = _sharpest(shapes, recent.sample.values, gain, variance, rng)
        shape = shape.opened(shape.space.bins(both)) if isinstance(shape, Box) else shape
        inside = shape.holds(recent.sample.values)
        if inside.mean() > _WIDESPREAD and not found:
            return [dataclasses.replace(alarm, shape=Box.everywhere(inquiry.space))]
        if found and 2 * (inside & taken).sum() > inside.sum():
            break
        found.append(dataclasses.replace(best, shape=shape, length=alarm.length))
        taken |= inside
    if found and (alarm.local or _accounts_for(inquiry, alarm, recent, taken)):
        return found
    return [_concentrate(inquiry, alarm, recent), *found]


def _sharpest(
    shapes: list[Box | Ball], values: Array, gain: Array, variance: Array, rng: np.random.Generator
) -> Box | Ball:
    """The shape that fits best, after letting a box's bounds and a ball's centre move."""

    def fit(shape: Box | Ball) -> float:
        inside = shape.holds(values)
        choices = 1 if isinstance(shape, Ball) else len(shape.conditions)
        score = strength(float(gain[inside].sum()), float(variance[inside].sum()))
        return score - CONDITION_COST * choices

    boxes = [shape for shape in shapes if isinstance(shape, Box)]
    if boxes:
        shapes = [*shapes, _trim(max(boxes, key=fit), values, gain, variance)]
    best = max(shapes, key=fit)
    best = max(best, _climb(best, shapes, values, gain, variance, rng), key=fit)
    if boxes:  # a box has an exact rule, so it stands in for a ball that holds much the same rows
        box = max((shape for shape in shapes if isinstance(shape, Box)), key=fit)
        in_box, in_best = box.holds(values), best.holds(values)
        if (in_box & in_best).sum() >= _ALIKE * (in_box | in_best).sum():
            return box
    return best


def _trim(box: Box, values: Array, gain: Array, variance: Array) -> Box:
    """Move each of a box's bounds off the grid, to where the harm ends."""
    for j in np.flatnonzero((box.masks != ANY) & ~box.space.categorical).tolist():
        mask, others = int(box.masks[j]), box.masks.copy()
        others[j] = ANY
        near = Box(box.space, others).holds(values)
        rows, gains, variances = values[near], gain[near], variance[near]
        for k in ((mask & -mask).bit_length() - 2, mask.bit_length() - 1):
            options = [box, *(Box(space, box.masks) for space in box.space.alternatives(j, k))]
            members = [option.holds(rows) for option in options]
            scores = [strength(float(gains[m].sum()), float(variances[m].sum())) for m in members]
            box = options[int(np.argmax(scores))]
    return box


def _climb(
    start: Box | Ball,
    shapes: list[Box | Ball],
    values: Array,
    gain: Array,
    variance: Array,
    rng: np.random.Generator,
) -> Ball:
    """A ball that starts amid the gain in `start`, and moves to the centres that hold the most."""
    points, inside = start.space.points(values), start.holds(values)
    points = points[:, : min((len(s.centre) for s in shapes if isinstance(s, Ball)), default=None)]
    centre = np.average(points, 0, np.maximum(gain, 0) * inside + 1e-9)
    distances = squared_distances(points, centre[None])[:, 0]
    near = np.argsort(distances, kind="stable")[: min(8 * int(inside.sum()) + 20, 1_500)]
    points, gain, variance = points[near], gain[near], variance[near]

    def judge(centres: Array) -> tuple[Array, Array]:
        squares = squared_distances(points, centres)
        order = np.argsort(squares, axis=0, kind="stable")
        scores = running_strength(gain[order], variance[order])
        columns = np.arange(len(centres))
        return scores.max(axis=0), squares[order[scores.argmax(axis=0), columns], columns]

    for reach in np.geomspace(0.8, 0.3, 6) if inside.mean() < 0.3 else ():
        steps = points[rng.integers(len(points), size=(2, 32))]
        centres = centre + reach * (steps[0] - steps[1]) / 2
        centre = centres[np.argsort(-judge(centres)[0], kind="stable")[:6]].mean(axis=0)
    return Ball(start.space, centre, float(judge(centre[None])[1][0]))


def _shares(inquiry: Inquiry, alarm: Finding, recent: Evidence) -> tuple[Array, Array]:
    """Each recent and each reference row's part in the change that raised the alarm."""
    parts = []
    for rows in (recent, inquiry.watch.reference):
        group, weight = rows.sample.marks[:, GROUP], rows.sample.marks[:, WEIGHT]
        member = weight * ((group == alarm.group) | (alarm.group < 0))
        lever = member / (member.sum() or 1)
        if inquiry.watch.contrast:
            rest = weight * ((group != alarm.group) & (group > 0))
            lever = lever - rest / (rest.sum() or 1)
        parts.append(lever * rows.outcome)
    sign = np.sign(parts[0].sum())
    return sign * parts[0], -sign * parts[1]


def _accounts_for(inquiry: Inquiry, alarm: Finding, recent: Evidence, inside: Array) -> bool:
    """Whether the rows `inside` hold most of a change that was seen over all rows."""
    change = sum(part.sum() for part in _shares(inquiry, alarm, recent))
    excess = (recent.outcome - recent.expected)[inside].sum() / len(recent)
    return bool(inquiry.watch.contrast or excess >= change / 2)


def _concentrate(inquiry: Inquiry, alarm: Finding, recent: Evidence) -> Finding:
    """Narrow a change over all rows to a box that holds most of it in few rows, if one does."""
    if alarm.limit:
        return alarm
    now, past = _shares(inquiry, alarm, recent)
    gain = (len(recent) * np.concatenate([now, past])).astype(np.float32)
    bins = np.vstack([recent.sample.bins, inquiry.watch.reference.sample.bins])
    space = inquiry.space
    _, masks = best_box(bins, space.n_bins, space.categorical, gain, gain**2, False, 6)
    box = Box(space, masks).opened(bins)
    inside = box.holds_bins(bins)
    share_of_rows = inside[: len(recent)].mean()
    if share_of_rows > 0.5 or gain[inside].sum() < gain.sum() * (0.4 + share_of_rows):
        return alarm
    # A region that has only grown, and is no worse than the rest, is not where the harm is.
    worse = now[inside[: len(recent)]].sum() > 1.25 * share_of_rows * now.sum()
    return dataclasses.replace(alarm, shape=box) if worse else alarm
