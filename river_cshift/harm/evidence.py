"""One signal's evidence of change, over every region of every family.

Each region and alternative keeps its posterior odds of having changed, by the Shiryaev-Roberts
recursion. The most suspect regions are then moved to where the evidence is strongest. A change
that is established joins the null hypothesis, so that the next one stands out against it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from .._kernel import kernel
from ..cluster.model import Moves
from ..data.batch import Batch
from ..data.counts import Array
from ..data.encoder import Encoded
from ..data.window import Window
from .changes import HORIZON, Change, Fit, Posterior, fit
from .regions import Family, RegionSet, contains, most_like, totals
from .signals import Signal
from .stats import fisher

WINDOW = 8_000  # rows of the signal from which edges are fitted
MAX_CHANGES = 8

# Log-odds of a watched region from which its edges are searched for: while that takes few rows,
# and later.
_PROMISING, _YOUNG = (-6.0, -3.5), 800
_RUNNER_UP = 3.0  # nats below the most suspect region, within which another is searched from too
_OVERLAP = 0.3  # of a region's rows that it must keep when its edges are fitted again
_APPEARED = 12.0  # nats that show a region to have grown
# How far rows may lean from the null hypothesis, at 0, towards an alternative, at 1.
_MIXTURE_WEIGHTS = np.r_[-0.6, -0.4, -0.25, -0.15, -0.07, 0, 0.02, np.arange(1, 27) / 20]
_BROAD = 0.3  # share of the rows from which a mild change is a recalibration
_RULED_OUT = -8.0  # nats by which the reference must speak against a region's alternative
_DISPROVED = -4.0  # log-odds at which an established change is given up
_MISLED = 5.0  # nats that a flaw of the null hypothesis has given an alternative
_BLIND_SPOT = 4.0  # nats against the null hypothesis being wholly wrong in a region
_NEW_GROUND = 20  # a region with fewer reference rows has no past of its own


class Evidence:
    """The odds of change for one signal.

    Attributes
    ----------
    changes
        The established changes, oldest first.
    suspect
        The best fit to a change that is not established.
    """

    def __init__(
        self,
        signal: Signal,
        families: Sequence[Family],
        reference: Batch[Encoded],
        rng: np.random.Generator,
    ) -> None:
        self.signal, self.families, self.rng = signal, families, rng
        self.reference = reference = reference[signal.relevant(reference)]
        self.reference_expected = signal.expect(reference)
        log_ratios = self._log_ratios(self.reference_expected, reference)
        # Beside each row: its chance under the null hypothesis, its log ratios and its hazard.
        self.window = Window(WINDOW, reference, self.reference_expected, log_ratios, np.zeros(0))
        self.changes: list[Change] = []
        self.suspect: Fit | None = None
        self._confirmed: tuple[RegionSet | None, float, float] = None, 0.0, 0.0
        self._waiting: list[tuple[Batch[Encoded], Sequence[Array], float]] = []
        self._settled_at, self._searched, self._prior = 0, (0, -math.inf), signal.log_prior

        # The null hypothesis is never right in every region. Where the reference already looked
        # like an alternative, that alternative is no change.
        past = np.column_stack([log_ratios, np.ones(len(reference), np.float32)])
        self._log_priors, self._log_odds, self._began = [], [], []
        for family in families:
            regions = family.regions
            sums = totals(regions.members(reference.features), past, len(regions.log_prior))
            open_question = (sums[:, :-1] < _RULED_OUT) | (
                (sums[:, -1:] < _NEW_GROUND) & signal.strong
            )
            share = self._prior_of(family)
            self._log_priors.append(np.where(open_question, share, -np.inf).astype(np.float32))
            self._log_odds.append(np.full(open_question.shape, -np.inf, np.float32))
            self._began.append(np.zeros(open_question.shape, np.int64))

    def carry(self, moves: Moves) -> None:
        """Follow the merges and births of the cluster model."""
        for family, log_prior, log_odds in zip(
            self.families, self._log_priors, self._log_odds, strict=True
        ):
            family.carry(moves, log_odds)
            if moves.born:
                born = np.zeros_like(log_prior)
                family.carry(Moves([], moves.born), born)
                np.copyto(log_prior, self._prior_of(family), where=np.isinf(born))

    def update(self, batch: Batch[Encoded], members: Sequence[Array]) -> None:
        """Take in a chunk, with the `members` of each family's regions."""
        relevant = self.signal.relevant(batch)
        if not (n := np.count_nonzero(relevant)):
            return
        hazard = max(np.count_nonzero(batch.is_new), n) / HORIZON
        members = members if n == len(batch) else [bits[relevant] for bits in members]
        self._waiting.append((batch[relevant], members, hazard))
        if sum(len(rows) for rows, _, _ in self._waiting) < self.signal.pause:
            return
        batches, parts, hazards = zip(*self._waiting, strict=True)
        self._waiting = []
        members = list(map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else members
        self._weigh(Batch.concat(batches), members, sum(hazards))

    def _weigh(self, batch: Batch[Encoded], members: Sequence[Array], hazard: float) -> None:
        now = self.window.n_seen + len(batch)
        expected = null = self.signal.expect(batch)
        switches = {}
        for change in self.changes:
            before, expected = expected, self._under(change, expected, batch)
            own = self._unclaimed(change, batch, self._log_ratios(before, batch), now)
            switches[change] = change.update(batch.features, own, now)
        log_ratios = self._log_ratios(expected, batch)
        self.window.append(batch, null, log_ratios, np.full(len(batch), hazard / len(batch)))
        self._accumulate(members, log_ratios, hazard, now - len(batch))

        if any([self._follow(change, since) for change, since in switches.items()]):
            self._replay()
        elif self.suspect is not None:
            self.suspect = self.suspect.extended(batch.features, log_ratios)
        self.suspect = self._search()

    def establish(self, found: Fit) -> Change:
        """Turn a fit to the latest rows into a change, and take it into the null hypothesis."""
        n = min(int(found.longest * 1.3), self.window.n_seen - self._settled_at)
        others = self._fits(found.posterior, self.window.features(n), self.window.extra(n)[1])
        found = max([found, *others], key=lambda each: each.posterior.total)
        now, rows = self.window.n_seen, self.window.last(found.longest)
        since = int(np.quantile(rows.position[-found.length :], 0.02, method="lower"))
        change = Change(found.posterior, now - found.length, since, int(rows.position.min()), now)
        self.changes = [change for change in self.changes if not change.broad]
        if len(self.changes) >= MAX_CHANGES:
            self.changes.remove(min(self.changes, key=lambda each: each.posterior.total))
        self.changes.append(change)
        change.broad = self._absorb(found)
        self._replay()
        return change

    def dismiss(self, found: Fit) -> None:
        """Set aside a fit that is only a flaw of the null hypothesis, so that it hides no change.

        The alternatives that it has misled are closed, as the reference would have closed them.
        """
        if self._absorb(found):
            self._replay()
            return
        rows, log_ratios = self.window.features(found.longest), self.window.extra(found.longest)[1]
        inside = found.posterior.inside(rows)
        rows = rows[inside]
        for family, log_prior, log_odds in zip(
            self.families, self._log_priors, self._log_odds, strict=True
        ):
            sums = totals(family.regions.members(rows), log_ratios[inside], len(log_odds))
            log_prior[(sums > _MISLED) & (log_odds > 0)] = -np.inf
            log_odds -= np.maximum(sums, 0)
        log_ratios[inside], self.suspect = 0, None

    def _absorb(self, found: Fit) -> bool:
        """Fit the null hypothesis to a change, if it is mild and concerns many rows."""
        recent, posterior = self.window.last(found.length), found.posterior
        share = np.average(posterior.chance(recent.features), weights=recent.weight)
        if share <= _BROAD or self.signal.strong[posterior.alternative]:
            return False
        self.window.extra(found.length)[0][:] = self.signal.adapt(recent)
        self._settled_at = self.window.n_seen - found.length
        return True

    def posteriors(self) -> list[Posterior]:
        """The odds of a change that is not established, by family and last for the best fit."""
        watched = [Posterior(f.regions, self._watched(k)) for k, f in enumerate(self.families)]
        return watched if self.suspect is None else [*watched, self.suspect.posterior]

    def confirmed_odds(self, found: Fit, decisions: Batch[Encoded]) -> float:
        """The log-odds of a change, with little trust in the null hypothesis.

        A region's earlier rows may lean towards the alternative too, so its likelihood ratio is
        replaced by a profile likelihood ratio for the two sides differing. One that has only
        appeared among the recent `decisions` has no earlier rows.
        """
        regions, total, odds = self._confirmed
        if regions is not found.posterior.regions or abs(found.posterior.total - total) > 1:
            odds = self._confirm(found, decisions)
            self._confirmed = found.posterior.regions, found.posterior.total, odds
        return odds

    def _confirm(self, found: Fit, decisions: Batch[Encoded]) -> float:
        posterior, window = found.posterior, self.window.last()
        region = posterior.typical(window[-found.length :].features)
        recent = decisions[decisions.position >= window.position[-found.length :].min()]
        if self._has_appeared(region, recent.features):
            return posterior.total
        rows = Batch.concat([self.reference, window])
        expected = np.r_[self.reference_expected, self.window.extra()[0]]
        inside = np.flatnonzero(contains(region, rows.features))
        ends = len(rows) - np.minimum([found.longest, found.length], len(window))
        own, last, first = np.searchsorted(inside, [len(self.reference), *ends])
        if first == len(inside):
            return -math.inf
        rows, expected = rows[inside], expected[inside, None]
        step = self.signal.alternatives(expected[:, 0], rows)[:, [posterior.alternative]] - expected
        chances = (expected + _MIXTURE_WEIGHTS * step).clip(0.005, 0.995)
        nats = np.log(np.abs(chances - ~self.signal.outcome(rows)[:, None]))
        doubt = ((logit(chances[first:]) - logit(expected[first:])) ** 2).mean(axis=0)
        doubt = np.minimum(
            doubt / (2 * self.signal.misfit(posterior.alternative) ** 2), _BLIND_SPOT
        )
        after = nats[first:].sum(axis=0)
        claimed = (after[_MIXTURE_WEIGHTS == 1] - after[_MIXTURE_WEIGHTS == 0])[0]
        # A change that began before its fitted onset spoils the rows between, not the reference.
        apart = max(_apart(nats[:end].sum(axis=0) - doubt, after) for end in (own, last))
        return float(posterior.total - max(claimed - apart, 0))

    def _has_appeared(self, region: RegionSet, recent: Encoded) -> bool:
        """Whether a region with next to no reference rows is shown to hold more `recent` ones."""
        now, was = contains(region, recent), contains(region, self.reference.features)
        nats = fisher(float(now.sum()), float(len(now)), float(was.sum()), float(len(was)))
        return bool(was.sum() < _NEW_GROUND and nats > _APPEARED)

    def _watched(self, k: int) -> Array:
        """The log-odds of a family's regions."""
        log_prior = self.families[k].regions.log_prior.astype(np.float32)[:, None]
        return np.asarray(self._log_odds[k] + self._log_priors[k] + log_prior)

    def _prior_of(self, family: Family) -> Array:
        return math.log(family.prior) + self.signal.log_prior

    def _log_ratios(self, expected: Array, batch: Batch[Encoded]) -> Array:
        changed = self.signal.alternatives(expected, batch)
        return np.log(_likelihood_ratios(changed, expected, self.signal.outcome(batch)))

    def _under(self, change: Change, expected: Array, batch: Batch[Encoded]) -> Array:
        """The chances of the outcome, given an established change."""
        if change.broad:
            return expected
        shift = self.signal.alternatives(expected, batch) - expected[:, None]
        return np.asarray(expected + (change.posterior.chances(batch.features) * shift).sum(axis=1))

    def _rows_for(self, change: Change | None, n: int) -> tuple[Batch[Encoded], Array]:
        """The last `n` rows and their log ratios, given the changes before one, or all."""
        rows, expected = self.window.last(n), self.window.extra(n)[0].copy()
        for earlier in self.changes[: None if change is None else self.changes.index(change)]:
            since = earlier.among(len(rows), self.window.n_seen)
            expected[since] = self._under(earlier, expected[since], rows[since])
        log_ratios = self._log_ratios(expected, rows)
        if change is not None:
            log_ratios = self._unclaimed(change, rows, log_ratios, self.window.n_seen)
        return rows, log_ratios

    def _unclaimed(
        self, change: Change, rows: Batch[Encoded], log_ratios: Array, now: int
    ) -> Array:
        """A change's log ratios for the rows until `now`, less those that a later one explains."""
        for later in self.changes[self.changes.index(change) + 1 :]:
            if not later.broad:
                since = later.among(len(rows), now)
                log_ratios[since][later.posterior.chance(rows[since].features) > 0.5] = 0
        return log_ratios

    def _follow(self, change: Change, switched_at: int | None) -> bool:
        """Let a change turn into another, end, or move its edges. Returns whether it did."""
        now = self.window.n_seen
        if change.broad or (switched_at is None and not change.is_due(now)):
            return False
        # Labels go to the edges, where one that is misplaced looks just like the change ending.
        rows, log_ratios = self._rows_for(change, min(change.age(now), WINDOW // 2))
        log_ratios = change.as_it_was(log_ratios, now)
        change.refit(self._fits(change.posterior, rows.features, log_ratios), now)
        lasts = change.posterior.total > _DISPROVED
        if switched_at is not None:
            rows, log_ratios = self._rows_for(change, now - switched_at)
            if change.has_switched(rows.features, log_ratios):
                self._settled_at = max(self._settled_at, switched_at)
                lasts = change.switch(rows.features, log_ratios, now)
        if not lasts:
            self.changes.remove(change)
        return True

    def _fits(self, posterior: Posterior, rows: Encoded, log_ratios: Array) -> list[Fit]:
        """Each family's fit to a change in the latest rows, if it is about the same rows."""
        inside, hazard = posterior.inside(rows), self.window.extra(len(rows))[2]
        fits = []
        for family in self.families:
            own = type(family.regions) is type(posterior.regions)
            if not own and len(rows) > 2 * _YOUNG:  # by then its shape is settled
                continue
            start = most_like(posterior.regions if own else family.regions, rows, inside)
            found = fit(start, rows, log_ratios, hazard, self._prior_of(family), self.rng)
            moved = found.posterior.inside(rows)
            if (moved & inside).sum() > _OVERLAP * min(moved.sum(), inside.sum()):
                fits.append(found)
        return fits

    def _accumulate(
        self, members: Sequence[Array], log_ratios: Array, hazard: float, start: int
    ) -> None:
        log_hazard, toll = map(np.float32, (math.log(hazard), self.signal.toll * len(log_ratios)))
        for bits, log_odds, began in zip(members, self._log_odds, self._began, strict=True):
            sums = totals(bits, log_ratios, len(log_odds))
            _shiryaev_roberts(log_odds, began, sums, log_hazard, toll, start)

    def _replay(self) -> None:
        """Work out the odds afresh, after the null hypothesis has changed."""
        now = self.window.n_seen
        rows, log_ratios = self._rows_for(None, min(now - self._settled_at, WINDOW // 4))
        _, stored, hazard = self.window.extra(len(rows))
        stored[:] = log_ratios
        self._settled_at, self._searched, self.suspect = now - len(rows), (0, -math.inf), None
        for log_odds in self._log_odds:
            log_odds.fill(-np.inf)
        members = [family.regions.members(rows.features) for family in self.families]
        edges = np.unique(len(rows) - (len(rows) * 0.6 ** np.arange(8)).astype(int)).tolist()
        for block in map(slice, edges, [*edges[1:], len(rows)]):
            if block.start < block.stop:
                parts = [bits[block] for bits in members]
                start = self._settled_at + block.start
                self._accumulate(parts, log_ratios[block], hazard[block].sum(), start)

    def _search(self) -> Fit | None:
        """The best fit from the most suspect regions that are due, or else the last one."""
        now, last, leaders = self.window.n_seen, self.suspect, []
        for k, family in enumerate(self.families):
            odds, at = _leader(self._log_odds[k], self._log_priors[k], family.regions.log_prior)
            length = now - int(self._began[k][at])
            leaders.append((odds, family.regions, at[0], length, self._prior_of(family)))
        top = max(leader[0] for leader in leaders)
        if last is not None:
            best = last.posterior
            net = best.total - self.signal.toll * last.length
            leaders.append((net, best.regions, 0, last.longest, self._prior))
        # A slow suspicion needs no new search at every look, unless it has just grown.
        searched_at, was = self._searched
        starts = [
            (regions[np.array([k])], length, prior)
            for odds, regions, k, length, prior in leaders
            if odds > max(_PROMISING[length > _YOUNG or self.signal.pause > 0], top - _RUNNER_UP)
            and (now - searched_at > length / 4 or odds > was + _RUNNER_UP / 2)
        ]
        fits: list[tuple[float, int, Fit, Array]] = []
        for start, length, prior in starts:
            n = min(int(length * 1.3), now - self._settled_at)
            _, log_ratios, hazard = self.window.extra(n)
            found = fit(start, self.window.features(n), log_ratios, hazard, prior, self.rng)
            fits.append((found.posterior.total, -len(fits), found, prior))
        if not fits:
            return last if last is not None and net > _PROMISING[0] else None
        total, _, best_fit, self._prior = max(fits)
        self._searched = now, max(top, total)
        return best_fit


def _apart(before: Array, after: Array) -> float:
    """The profile log-likelihood ratio for leaning further `after` than `before`."""
    ratio = before.max() + after.max() - (before + after).max()
    return float(ratio * (after.argmax() > before.argmax()))


@kernel
def _likelihood_ratios(changed: Array, expected: Array, happened: Array) -> Array:
    ratios = np.empty(changed.shape, np.float32)
    for i in range(len(changed)):
        missed = 1.0 - happened[i]
        scale = 1 / (expected[i] - missed)
        for k in range(changed.shape[1]):
            ratios[i, k] = (changed[i, k] - missed) * scale
    return ratios


@kernel
def _leader(log_odds: Array, log_priors: Array, by_region: Array) -> tuple[float, tuple[int, int]]:
    """The highest posterior log-odds of a family, with its region and alternative."""
    best, leader, alternative = -np.inf, 0, 0
    for region in range(len(log_odds)):
        for k in range(log_odds.shape[1]):
            odds = log_odds[region, k] + log_priors[region, k] + by_region[region]
            if odds > best:
                best, leader, alternative = odds, region, k
    return best, (leader, alternative)


@kernel
def _shiryaev_roberts(
    log_odds: Array, began: Array, sums: Array, log_hazard: np.float32, toll: np.float32, start: int
) -> None:
    """Allow for a change that begins with these rows, and add their evidence."""
    log_odds, began, sums = log_odds.ravel(), began.ravel(), sums.ravel()
    for k in range(len(log_odds)):
        began[k] = start if log_odds[k] < log_hazard else began[k]
        # A tangent to log(1 + exp(-x)) lies below it, and takes no logarithm.
        extra = max(
            np.float32(0.693) - abs(log_odds[k] - log_hazard) / np.float32(2), np.float32(0)
        )
        log_odds[k] = max(log_odds[k], log_hazard) + extra + sums[k] - toll
