"""Holding late labels back until their cohort is mature, if some outcomes come sooner."""

from __future__ import annotations

import math

import numpy as np

from ..data.batch import FAVOURABLE, Batch
from ..data.counts import Array
from ..data.encoder import Encoded

_KEPT = 1_000  # delays of each outcome
_LONGEST = 30_000  # rows for which a label can be held
_SLOWER = 1.3  # times the delay of one outcome, from which the other's is informative
_MATURE = 1.5  # times the delay that 95% of the slower outcome's labels have kept to
_COMPLETE = 0.8  # share of a cohort's labels that leaves little room for slow ones


class MaturityGate:
    """Defaults are known sooner than repayments, so the first labels of a cohort are its worst.

    While delays do not depend on the outcome, labels pass at once.
    """

    def __init__(self) -> None:
        self.held: list[Batch[Encoded]] = []
        self._delays: list[Array] = [np.zeros(0), np.zeros(0)]

    def __call__(self, batch: Batch[Encoded], row: int) -> Batch[Encoded]:
        """The rows that may be tested, now that `row` decisions have been made."""
        if not self.held and batch.is_new.all():
            return batch
        late, decisions = batch[~batch.is_new], batch[batch.is_new]
        for k, delays in enumerate(self._delays):
            new = late.delay[(late.label == FAVOURABLE) == k]
            self._delays[k] = np.r_[delays, new][-_KEPT:]
        held = Batch.concat([*self.held, late])
        # Without new decisions no cohort ages, and waiting could be for ever.
        wait = self._wait(held) if len(decisions) else 0
        mature = held.position <= row - wait
        self.held = [] if mature.all() else [held[~mature]]
        released = held[mature]
        return Batch.concat([decisions, released[np.argsort(released.position, kind="stable")]])

    def _wait(self, held: Batch[Encoded]) -> float:
        quick, slow = sorted(self._delays, key=lambda d: d.mean() if len(d) else math.inf)
        if not len(slow):
            complete = len(held) and len(held) >= _COMPLETE * (np.ptp(held.position) + 1)
            return 0 if complete else _LONGEST
        error = math.sqrt(slow.var() / len(slow) + quick.var() / len(quick))
        if slow.mean() <= max(_SLOWER * quick.mean(), quick.mean() + 3 * error):
            return 0
        return min(_MATURE * float(np.quantile(slow, 0.95)), _LONGEST)
