"""Holding late labels back until their cohort is mature, if some outcomes come sooner."""

from __future__ import annotations

import math

import numpy as np

from ..data.batch import FAVOURABLE, Batch
from ..data.counts import Array
from ..data.encoder import Encoded

_KEPT = 1_000  # delays of each outcome
_COHORT, _COHORTS = 250, 512  # rows in a cohort, and cohorts that are kept
_LONGEST = 30_000  # rows for which a label can be held
_SLOWER = 0.3  # of the quicker outcome's delay, from which the other's lag is informative
_MATURE = 1.5  # times the delay that 95% of the slower outcome's labels have kept to
_COMPLETE = 0.8  # share of a cohort's labels that leaves little room for slow ones


class MaturityGate:
    """Defaults are known sooner than repayments, so the first labels of a cohort are its worst.

    While delays do not depend on the outcome, labels pass at once.
    """

    def __init__(self) -> None:
        self.held: list[Batch[Encoded]] = []
        self._delays: list[Array] = [np.zeros(0), np.zeros(0)]
        # For each of the latest cohorts: its number, and each outcome's labels and summed delays.
        self._cohorts = np.zeros(_COHORTS, np.int64)
        self._sums = np.zeros((_COHORTS, 2, 2))

    def __call__(self, batch: Batch[Encoded], row: int) -> Batch[Encoded]:
        """The rows that may be tested, now that `row` decisions have been made."""
        if not self.held and batch.is_new.all():
            return batch
        late, decisions = batch[~batch.is_new], batch[batch.is_new]
        self._count(late)
        held = Batch.concat([*self.held, late])
        mature = held.position <= row - self._wait(held)
        self.held = [] if mature.all() else [held[~mature]]
        released = held[mature]
        return Batch.concat([decisions, released[np.argsort(released.position, kind="stable")]])

    def _count(self, late: Batch[Encoded]) -> None:
        outcome, cohort = (late.label == FAVOURABLE) * 1, late.position // _COHORT
        for k, delays in enumerate(self._delays):
            self._delays[k] = np.r_[delays, late.delay[outcome == k]][-_KEPT:]
        slot, known = cohort % _COHORTS, self._cohorts.copy()
        np.maximum.at(self._cohorts, slot, cohort)
        self._sums[self._cohorts != known] = 0
        kept = self._cohorts[slot] == cohort
        np.add.at(self._sums, (slot, outcome), np.column_stack([kept, kept * late.delay]))

    def _wait(self, held: Batch[Encoded]) -> float:
        if not all(map(len, self._delays)):
            complete = len(held) and len(held) >= _COMPLETE * (np.ptp(held.position) + 1)
            return 0 if complete else _LONGEST
        # Outcomes are compared within cohorts: in one delivery of labels, a recent harm's are the
        # youngest without being any quicker.
        n, sums = self._sums[self._sums[..., 0].all(axis=1)].T
        weights = n.prod(axis=0) / n.sum(axis=0)
        if not len(weights):
            return 0
        lag = np.average(sums[1] / n[1] - sums[0] / n[0], weights=weights)
        quick, slow = self._delays if lag > 0 else self._delays[::-1]
        error = math.sqrt((slow.var() + quick.var()) / 2 / weights.sum())
        if abs(lag) <= max(_SLOWER * quick.mean(), 3 * error):
            return 0
        return min(_MATURE * float(np.quantile(slow, 0.95)), _LONGEST)
