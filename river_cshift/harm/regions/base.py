"""What a family of regions must provide, and the sums that every family shares.

Which regions hold which rows is a matrix of bits: a row of 64-bit words for each data row.
"""

from __future__ import annotations

from typing import Protocol, Self

import numpy as np

from ..._intrinsics import add_row, lowest_bit
from ..._kernel import kernel
from ...cluster.model import Moves
from ...data.counts import Array
from ...data.encoder import Encoded

N_VARIANTS = 48  # regions that stand for the doubt about one region's edges


class RegionSet(Protocol):
    """Regions of one kind, which may overlap. A single region is a set of one."""

    @property
    def log_prior(self) -> Array:
        """Each region's log chance of being the one that changes, among its family."""

    def __getitem__(self, index: Array) -> Self: ...

    def members(self, rows: Encoded) -> Array:
        """The bits that say which regions hold each row."""

    def refine(self, rows: Encoded, gains: Array, rng: np.random.Generator) -> RegionSet:
        """Move a single region to where a column of `gains` adds up most, and vary its edges.

        The variants' priors are importance weights: summed with their likelihoods, they estimate
        the evidence for all regions like this one.
        """


class Family(Protocol):
    """The regions of one kind that are always watched. Their number does not change."""

    prior: float
    regions: RegionSet

    def update(self, moves: Moves, recent: Encoded) -> None:
        """Follow the cluster model, after a chunk."""

    def carry(self, moves: Moves, log_odds: Array) -> None:
        """Move the regions' evidence, in place, as their clusters have moved."""


def contains(region: RegionSet, rows: Encoded) -> Array:
    """Which rows lie in the first region of a set."""
    return (region.members(rows)[:, 0] & np.uint64(1)).astype(bool)


def most_like(regions: RegionSet, rows: Encoded, inside: Array) -> RegionSet:
    """The one region that best matches the rows `inside`, by Jaccard's index."""
    columns = np.column_stack([inside, np.ones(len(inside))]).astype(np.float32)
    shared, sizes = totals(regions.members(rows), columns, len(regions.log_prior)).T
    overlap = shared / np.maximum(sizes + inside.sum() - shared, 1e-9)
    return regions[np.array([np.where(np.isfinite(regions.log_prior), overlap, -1).argmax()])]


def pack(inside: Array) -> Array:
    """A matrix of booleans, with a column for each region, as bits."""
    packed = np.zeros((*inside.shape[:-1], -(-inside.shape[-1] // 64) * 8), np.uint8)
    packed[..., : -(-inside.shape[-1] // 8)] = np.packbits(inside, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def draw_subsets(
    log_odds: Array, log_ratios: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Subsets drawn from the posterior, the likeliest first, with their log importance weights.

    Each item has prior `log_odds` of being in, and the likelihood ratio that its rows give that.
    """
    posterior = log_odds + log_ratios
    chosen = rng.logistic(size=(N_VARIANTS, len(posterior))) < posterior
    chosen[0] = posterior > 0
    evidence = np.logaddexp(0, posterior) - np.logaddexp(0, log_odds)
    return chosen, evidence.sum() - chosen @ log_ratios


def draw_choices(
    log_prior: Array, log_ratios: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """As `draw_subsets`, for a choice of one item. The first is the posterior's median."""
    posterior = log_prior + log_ratios
    evidence = np.logaddexp.reduce(posterior)
    quantiles = np.r_[0.5, (rng.permutation(N_VARIANTS - 1) + 0.5) / (N_VARIANTS - 1)]
    chosen = np.asarray(np.searchsorted(np.exp(posterior - evidence).cumsum(), quantiles))
    return chosen, evidence - log_ratios[chosen]


def totals(members: Array, values: Array, n_regions: int) -> Array:
    """For each region, the sum of its rows' `values`."""
    return _sum_pairs(members, values, n_regions, by_row=False)


def spread(members: Array, values: Array) -> Array:
    """For each row, the sum of the `values` of the regions that hold it."""
    return _sum_pairs(members, values, len(members), by_row=True)


def _sum_pairs(members: Array, values: Array, size: int, by_row: bool) -> Array:
    out, values = np.zeros((size, values.shape[1]), np.float32), np.ascontiguousarray(values, "f4")
    # A tuple's length is known when compiling, which makes each addition one instruction.
    _add_pairs(out, members, values, by_row, (0,) * values.shape[1])
    return out


@kernel
def _add_pairs(
    out: Array, members: Array, values: Array, by_row: bool, columns: tuple[int, ...]
) -> None:
    for word in range(members.shape[1]):
        for i in range(len(members)):
            bits = members[i, word]
            while bits:
                region = 64 * word + lowest_bit(bits)
                bits &= bits - np.uint64(1)
                add_row(out, i if by_row else region, values, region if by_row else i, columns)
