"""Looking for harm in one rate: propose regions, then test each against its own past.

A test's evidence is charged for every choice that could have been made: the region, the group and
the window. That is Bonferroni's correction, so it holds however the regions were searched for.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..cluster.atlas import RING_SHARES, Atlas
from ..rows.chunk import GROUP, WEIGHT
from ..rows.counts import Array, divide
from ..rows.space import Space
from . import stats
from .scan import ANY, best_ball, best_box
from .shapes import Ball, Box
from .watch import HISTORY, Evidence, Watch

LENGTHS = np.array([125, 250, 500, 750, 1_000, 1_500, 2_000, 3_000, 4_000, 8_000, HISTORY])
EVERYONE = np.array([-1])

# (window, rows between two searches of it): long windows change slowly.
_SEARCHES = ((750, 25), (2_000, 1_000), (8_000, 8_000), (HISTORY, HISTORY))
_WITH_REFERENCE = 4_000  # in windows this long, the expectation's own flaws would look like harm
_WORTH_TESTING = 17.0
_MAX_CONTRASTS = 2
_CLEAR_CUT = 0.4
_WHOLE, _BOXES, _BALLS = 0.1, 0.7, 0.2  # shares of the false-alarm rate


@dataclass(frozen=True)
class Finding:
    """A test's result. `nats` is the evidence that is left after paying for the choices."""

    rate: str
    shape: Box | Ball
    group: int
    length: int
    nats: float
    local: bool = False
    limit: bool = False


class Inquiry:
    """One look at one watch."""

    def __init__(
        self, watch: Watch, decisions: Watch, space: Space, atlas: Atlas, n_groups: int
    ) -> None:
        self.decisions = decisions
        self.watch, self.space, self.atlas, self.n_groups = watch, space, atlas, n_groups
        # Two groups make one comparison.
        self.groups = np.arange(1, 2 if n_groups == 3 else n_groups)

    def run(self, n_new: int, search: bool) -> list[Finding]:
        """Test all rows, and the best regions of each window that is due for a search."""
        watch, due = self.watch, []
        if not len(watch.reference) or (watch.contrast and self.n_groups < 3):
            return []
        for length, pause in _SEARCHES:
            if watch.n_seen - watch.searched_at.get(length, 0) >= pause:
                watch.searched_at[length] = watch.n_seen
                due.append(min(length, len(watch.window)))
        findings = self.test_whole(max([2_000, *due]))
        if search:
            for length in dict.fromkeys(_distinct(due, min(n_new, len(watch.window)))):
                findings += self.search(length)
        return findings

    def test_whole(self, longest: int) -> list[Finding]:
        watch, everywhere = self.watch, Box.everywhere(self.space)
        lengths = LENGTHS[: np.searchsorted(LENGTHS, longest) + 1]
        sums = watch.recent(lengths[-1]).sums(self.n_groups, lengths)
        choices = [self.groups] if watch.contrast else [EVERYONE, np.arange(1, self.n_groups)]
        findings = []
        for groups in filter(len, choices):
            result = stats.strongest(
                watch.totals(self.n_groups), sums, groups, watch.contrast, False
            )
            price = math.log(2 * len(groups) / _WHOLE)
            findings.append(self._finding(everywhere, result, price, local=False))
        if watch.contrast:
            result = stats.new_group(watch.totals(self.n_groups), sums)
            price = math.log(2 * self.n_groups / _WHOLE)
            findings.append(self._finding(everywhere, result, price, local=False))
        return findings

    def search(self, length: int, beam: int = 3, skip: Array | None = None) -> list[Finding]:
        """Test the best box and the best ball of the last rows, leaving out those in `skip`."""
        watch, findings = self.watch, []
        recent = watch.recent(length)
        bins, rings = recent.sample.bins, recent.sample.rings
        if length >= _WITH_REFERENCE:
            past = watch.reference
            bins, rings = np.vstack([bins, past.sample.bins]), np.vstack([rings, past.sample.rings])
        for group in self._suspects(recent):
            gain, variance = residuals(recent, group)
            if skip is not None:
                gain[skip] = variance[skip] = 0
            if length >= _WITH_REFERENCE:
                ratio = len(recent) / len(past)
                past_gain, past_variance = residuals(past, group)
                gain = np.concatenate([gain, -ratio * past_gain])
                variance = np.concatenate([variance, ratio**2 * past_variance])
            score, masks = best_box(
                bins,
                self.space.n_bins,
                self.space.categorical,
                gain,
                variance,
                watch.contrast,
                beam,
            )
            if score >= _WORTH_TESTING:
                findings.append(self._test_box(Box(self.space, masks), group))
            score, k, ring = best_ball(rings, len(RING_SHARES), gain, variance, watch.contrast)
            if score >= _WORTH_TESTING - 3:
                findings.append(self._test_ball(k, ring, group))
        return findings

    def _suspects(self, recent: Evidence) -> list[int]:
        """The groups to search: with many, those whose decisions stray most from expectation."""
        if not self.watch.contrast:
            return [-1]
        if len(self.groups) <= _MAX_CONTRASTS:
            return list(self.groups)
        group, expected = recent.sample.marks[:, GROUP].astype(int), recent.expected
        excess = (recent.outcome - expected) ** 2 - expected * (1 - expected)
        sizes = np.bincount(group, minlength=self.n_groups)[1:]
        stray = np.bincount(group, excess, self.n_groups)[1:] / np.sqrt(sizes + 20)
        # Size breaks the tie when nothing stands out.
        return list(np.argsort(-stray - sizes / len(group), kind="stable")[:_MAX_CONTRASTS] + 1)

    def _test_box(self, box: Box, group: int) -> Finding:
        now, past = self.watch.recent().sample.bins, self.watch.reference.sample.bins
        price = box.price - math.log(_BOXES)
        return self._test(box, box.holds_bins(past), box.holds_bins(now), group, price)

    def _test_ball(self, k: int, ring: int, group: int) -> Finding:
        now, past = self.watch.recent().sample.rings, self.watch.reference.sample.rings
        ball = Ball(self.space, self.atlas.centres[k], float(self.atlas.squared_radii[ring, k]))
        price = math.log(self.atlas.squared_radii.size / _BALLS)
        return self._test(ball, past[:, k] <= ring, now[:, k] <= ring, group, price)

    def _test(
        self, shape: Box | Ball, was: Array, inside: Array, group: int, price: float
    ) -> Finding:
        watch, recent, groups = self.watch, self.watch.recent(), np.array([group])

        def sums_of(was: Array, inside: Array) -> tuple[Array, Array]:
            past = watch.reference.total(self.n_groups, was)
            return past, recent.sums(self.n_groups, LENGTHS, inside)

        past, sums = sums_of(was, inside)
        result = stats.strongest(past, sums, groups, watch.contrast, True)
        if watch.contrast:
            return self._finding(shape, result, price + math.log(len(self.groups)), local=True)
        if was.sum() < stats.MIN_PAST:
            totals, alike = watch.totals(self.n_groups), self._alike(shape)
            pairs = zip(sums, recent.sums(self.n_groups, LENGTHS), strict=True)
            nats = [stats.new_ground(past, totals, alike, now, whole) for now, whole in pairs]
            result = max(nats), int(np.argmax(nats)), group
        else:  # mistakes say most where decisions are clear-cut, which is told without labels
            clear = self._clear_cut(watch.reference, was), self._clear_cut(recent, inside)
            result = max(result, stats.strongest(*sums_of(*clear), groups, False, True))
        return self._finding(shape, result, price + math.log(2), local=True)

    def _alike(self, shape: Box | Ball) -> Array:
        """The sums of the reference rows most like a region that has none: one condition fewer."""
        reference = self.watch.reference
        options = [np.zeros(len(reference), bool)]
        if isinstance(shape, Box):
            for dropped in np.eye(len(shape.masks), dtype=bool)[shape.masks != ANY]:
                wider = Box(self.space, np.where(dropped, ANY, shape.masks))
                options.append(wider.holds_bins(reference.sample.bins))
        inside = max(options, key=np.count_nonzero)
        return reference.total(self.n_groups, inside if inside.sum() >= stats.MIN_PAST else None)

    def _clear_cut(self, rows: Evidence, inside: Array) -> Array:
        chance = self.decisions.assess(rows.sample[np.flatnonzero(inside)]).expected
        clear = inside.copy()
        clear[inside] = np.abs(chance - 0.5) > _CLEAR_CUT
        return clear

    def _finding(self, shape: Box | Ball, result: Any, price: float, local: bool) -> Finding:
        nats, window, group = result
        price += math.log(len(LENGTHS) * (2 if self.watch.contrast else 1))
        length = min(int(LENGTHS[window]), len(self.watch.window))
        return Finding(self.watch.name, shape, int(group), length, nats - price, local)


def _distinct(lengths: list[int], n_new: int) -> list[int]:
    """A long chunk is searched whole, in place of the windows that are no longer than about it."""
    if n_new <= _SEARCHES[0][0]:
        return lengths
    return [n_new, *(length for length in lengths if length > 2 * n_new)]


def residuals(rows: Evidence, group: int) -> tuple[Array, Array]:
    """Each row's gain and variance: of errors, or of `group`'s lead over the other groups."""
    marks = rows.sample.marks
    weight = marks[:, WEIGHT]
    if group < 0:
        weight = weight * divide(np.asarray(weight.sum()), np.asarray(weight @ weight))
    else:
        member, known = marks[:, GROUP] == group, marks[:, GROUP] > 0
        share = np.count_nonzero(member) / (np.count_nonzero(known) or 1)
        weight = 2 * (member - share) * known
    weight = weight.astype(np.float32)
    # The floor keeps a single surprise in a sure place from counting for too much.
    spread = np.maximum(rows.expected * (1 - rows.expected), 0.04)
    return weight * (rows.outcome - rows.expected), weight * weight * spread
