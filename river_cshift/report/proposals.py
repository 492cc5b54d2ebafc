"""From two policies' counts to a proposal."""

from __future__ import annotations

import numpy as np

from ..data.counts import CRITERIA, MIN_COMPARED, MIN_ROWS, Array, known_gap, rate, support
from ..data.groups import group_name
from ..data.schema import Schema
from ..harm.stats import variance
from ..repair.policy import Policy
from ..repair.versions import Comparison, describe
from .governance import Proposal
from .model import Change, Estimate
from .rates import overall_accuracy


def describe_proposal(
    live: Policy, proposed: Policy, comparison: Comparison, schema: Schema, criterion: str
) -> Proposal:
    sizes, sides = support(comparison.live, "selection"), (comparison.live, comparison.proposed)
    accuracy = overall_accuracy(sides[0][None], sides[1][None])[0]
    return Proposal(
        summary=describe(live, proposed)[1],
        corrections=tuple(correction.description for correction in proposed.corrections),
        rows=int(sizes.sum()),
        labels=comparison.n_labels,
        changed={
            group_name(schema.groups.values[g], schema.names): {
                "to_favourable": float(comparison.to_favourable[g] / sizes[g]),
                "to_unfavourable": float(comparison.to_unfavourable[g] / sizes[g]),
            }
            for g in np.flatnonzero(sizes >= MIN_ROWS)
        },
        accuracy=accuracy,
        gap=Change(*(_gap(counts, criterion) for counts in sides)),
    )


def _gap(counts: Array, criterion: str) -> Estimate:
    """The gap, with a normal interval from the two smallest groups that can set it."""
    gap, spreads, sizes = known_gap(counts, criterion), [], []
    if gap is None:
        return Estimate(None, None, None, 0)
    for name in CRITERIA[criterion]:
        n = support(counts, name)[1:]
        spreads.append(np.sort(variance(rate(counts, name)[1:], n)[n >= MIN_COMPARED])[-2:].sum())
        sizes.append(n.sum())
    reach = 1.96 * float(np.sqrt(max(spreads)))
    return Estimate(gap, max(gap - reach, 0.0), min(gap + reach, 1.0), round(min(sizes)))
