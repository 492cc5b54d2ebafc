"""Holding late labels back until their cohort is mature, if some outcomes come sooner."""

from __future__ import annotations

import math

import numpy as np

from ..data.batch import FAVOURABLE, Batch
from ..data.counts import MIN_COMPARED, Array
from ..data.encoder import Encoded

_KEPT = 1_000  # delays of each outcome
_COHORT, _COHORTS = 250, 512  # rows in a cohort, and cohorts that are kept
_LONGEST = 30_000  # rows for which a label can be held
_SLOWER = 0.3  # of the quicker outcome's delay, from which the other's lag is informative
_LAGGING = 2.0  # standard errors: few, since waiting in vain costs only time
_MATURE = 1.5  # times the delay that 95% of the slower outcome's labels have kept to
_YOUNG = 1_000  # rows in which quick and slow labels cannot yet be told apart
_COMPLETE = 0.8  # share of a cohort's labels that leaves little room for slow ones


class MaturityGate:
    """Defaults are known sooner than repayments, so the first labels of a cohort are its worst.

    While delays do not depend on the outcome, labels pass at once.
    `since` is the position from which their speeds are measured.
    """

    def __init__(self, since: int = 0) -> None:
        self.since = since
        self.held: list[Batch[Encoded]] = []
        self._n_passed = 0
        self._delays: list[Array] = [np.zeros(0), np.zeros(0)]
        # For each of the latest cohorts: its number, and each outcome's labels and summed delays.
        self._cohorts = np.zeros(_COHORTS, np.int64)
        self._sums = np.zeros((_COHORTS, 2, 2))

    @property
    def is_blocked(self) -> bool:
        """Whether labels have come, and hardly any has been let through."""
        return self._n_passed < MIN_COMPARED <= sum(map(len, self.held))

    def __call__(self, batch: Batch[Encoded], row: int) -> Batch[Encoded]:
        """The rows that may be tested, now that `row` decisions have been made."""
        self._n_passed += int(
            (batch.labelled & batch.is_new & (batch.position >= self.since)).sum()
        )
        if not self.held and batch.is_new.all():
            return batch
        late, decisions = batch[~batch.is_new], batch[batch.is_new]
        self._count(late[late.position >= self.since])
        held = Batch.concat([*self.held, late])
        wait = self._wait(held.position[held.position >= self.since], row)
        mature = held.position <= max(row - wait, self.since - 1)
        self.held = [] if mature.all() else [held[~mature]]
        released = held[mature]
        self._n_passed += int((released.position >= self.since).sum())
        return Batch.concat([decisions, released[np.argsort(released.position, kind="stable")]])

    def after(self, reference: Batch[Encoded], row: int) -> MaturityGate:
        """The gate for later rows. A reference that came with its labels shows no speeds."""
        is_whole = reference.labelled.sum() >= _COMPLETE * reference.is_new.sum()
        return MaturityGate(row) if is_whole and not self.held else self

    def _count(self, late: Batch[Encoded]) -> None:
        outcome, cohort = (late.label == FAVOURABLE) * 1, late.position // _COHORT
        for k, delays in enumerate(self._delays):
            self._delays[k] = np.r_[delays, late.delay[outcome == k]][-_KEPT:]
        slot, known = cohort % _COHORTS, self._cohorts.copy()
        np.maximum.at(self._cohorts, slot, cohort)
        self._sums[self._cohorts != known] = 0
        kept = self._cohorts[slot] == cohort
        np.add.at(self._sums, (slot, outcome), np.column_stack([kept, kept * late.delay]))

    def _wait(self, held: Array, row: int) -> float:
        """How many rows old a cohort must be, given the positions of the labels `held`."""
        # Outcomes are compared within cohorts: in one delivery of labels, a recent harm's are the
        # youngest without being any quicker.
        n, sums = self._sums[self._sums[..., 0].all(axis=1)].T
        weights = n.prod(axis=0) / n.sum(axis=0)
        if not len(weights) or row < self.since + _YOUNG:
            complete = len(held) and len(held) >= _COMPLETE * (np.ptp(held) + 1)
            return 0 if complete else _LONGEST
        lag = np.average(sums[1] / n[1] - sums[0] / n[0], weights=weights)
        quick, slow = self._delays if lag > 0 else self._delays[::-1]
        error = math.sqrt((slow.var() + quick.var()) / 2 / weights.sum())
        wait = _MATURE * float(np.quantile(slow, 0.95))
        # While most cohorts are immature the slowest labels are unseen, so the lag looks small.
        is_young = row <= self.since + 2 * wait
        slight = error if is_young else max(_SLOWER * quick.mean(), _LAGGING * error)
        return 0 if abs(lag) <= slight else min(wait, _LONGEST)
