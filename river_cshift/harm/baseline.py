"""A reference, with the view of the features that was learned from it."""

from __future__ import annotations

import numpy as np

from ..cluster.atlas import Atlas
from ..rows.chunk import POSITION, SERVED, Chunk
from ..rows.counts import CRITERIA
from ..rows.space import Space
from .inquiry import Inquiry
from .sample import Sample
from .watch import Watch

MAX_FEATURES = 128


class Baseline:
    """Watches each rate against the rows of `reference`, which may grow to `size` rows."""

    def __init__(
        self, reference: Chunk, size: int, criterion: str, distance_threshold: float | None
    ) -> None:
        self.space = Space(reference.table, MAX_FEATURES)
        values = self.space.encode(reference.table[:: -(-len(reference) // 1_000)])
        n_numeric = int((~self.space.categorical).sum())
        self.atlas = Atlas(self.space.points(values), n_numeric, distance_threshold)
        sample, position = self.encode(reference), reference.marks[:, POSITION]
        start, end = int(position[reference.marks[:, SERVED] > 0].min()), int(position.max()) + 1
        names = dict.fromkeys(("selection", "accuracy", *CRITERIA[criterion]))
        self.watches = {n: Watch(n, sample, start, end, start + size) for n in names}
        self.add(sample)

    def seal(self) -> None:
        """Take later labels in order of arrival, so that both sides have the same mix of delays."""
        for watch in self.watches.values():
            watch.end = 0

    def encode(self, chunk: Chunk) -> Sample:
        values = self.space.encode(chunk.table)
        rings = self.atlas.rings(self.space.points(values))
        return Sample(chunk.marks, values, self.space.bins(values), rings)

    def add(self, sample: Sample) -> dict[str, int]:
        """Take in rows, and return how many each watch has to test."""
        return {name: watch.add(sample) for name, watch in self.watches.items()}

    def inquiry(self, name: str, n_groups: int) -> Inquiry:
        return Inquiry(
            self.watches[name], self.watches["selection"], self.space, self.atlas, n_groups
        )

    def rows(self, since: int | None = None) -> Sample:
        """Each decision and each label once: the reference's, or those from a position on."""
        parts: list[Sample] = []
        for name in ("selection", "accuracy"):
            watch = self.watches[name]
            sample = watch.reference.sample if since is None else watch.recent().sample
            wanted = sample.marks[:, POSITION] >= (since or 0)
            if parts:  # a label that came with its decision is there already
                wanted &= sample.marks[:, SERVED] == 0
            parts.append(sample[np.flatnonzero(wanted)])
        return parts[0] + parts[1] if len(parts[1]) else parts[0]
