"""Which kinds of shift the rows behind an alarm point to (Motta et al., section 2)."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from ..data.batch import FAVOURABLE, Batch
from ..data.counts import MIN_COMPARED, Array
from ..data.encoder import Encoded, FeatureEncoder
from ..harm.findings import Finding
from ..harm.logistic import Logistic
from .model import Shift
from .sizes import link_share, moved_share, strayed_share

LEVEL = 0.002  # of each kind's test; they describe a change and raise no alarm

Pair = list[Batch[Encoded]]  # rows of the reference, and rows since


def kinds_of_shift(
    encoder: FeatureEncoder, pair: Pair, findings: list[Finding]
) -> tuple[Shift, ...]:
    decided, labelled = [rows[rows.is_new] for rows in pair], [rows[rows.labelled] for rows in pair]
    steps, shifts = Logistic(encoder, (), 0).steps, []

    def harmed(rows: Batch[Encoded]) -> Array:
        return np.any([finding.inside(rows.features) for finding in findings], axis=0)

    coarse = [
        [own[rows.features.bins[:, j]] - own.min() for rows in decided]
        for j, own in enumerate(steps)
    ]
    moved = sorted(
        (chi_square(*bins), str(name)) for name, bins in zip(encoder.names, coarse, strict=True)
    )
    if names := [name for p, name in moved if p * len(moved) < LEVEL]:
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        detail = f"the mix of {', '.join(names[:3])}{more} has changed."
        sizes = (
            moved_share(*b) for n, b in zip(encoder.names, coarse, strict=True) if str(n) in names
        )
        shifts.append(Shift("covariate", detail, max(sizes)))
    if chi_square(*(rows.group for rows in decided)) < LEVEL:
        size = moved_share(*(rows.group for rows in decided))
        shifts.append(Shift("demographic", "the groups' shares of the rows have changed.", size))

    positive, weight = [rows.label == FAVOURABLE for rows in labelled], [r.weight for r in labelled]
    if _differs(positive, weight) < LEVEL:
        was, now = (np.average(p, weights=w) for p, w in zip(positive, weight, strict=True))
        detail = f"favourable outcomes went from {was:.0%} to {now:.0%}."
        shifts.append(Shift("label", detail, float(abs(now - was))))
    p, size = _concept(encoder, labelled, positive, list(map(harmed, labelled)))
    if p < LEVEL:
        shifts.append(
            Shift("concept", "rows that look the same now have different outcomes.", size)
        )

    inside = [rows[harmed(rows)] for rows in decided]
    links = {"outcomes": _link(labelled, positive)}
    links["decisions"] = _link(inside, [rows.decision == FAVOURABLE for rows in inside])
    for j, name in enumerate(encoder.names):
        bins = [rows.features.bins[:, j] for rows in inside]
        values = bins if j < encoder.n_numbers else [b == 1 for b in bins]
        links[str(name)] = _link(inside, values) * len(encoder.names)
    if linked := [name for name in sorted(links, key=links.__getitem__) if 3 * links[name] < LEVEL]:
        detail = f"the link between group and {', '.join(linked[:3])} has changed."
        size = max(
            link_share(labelled, positive),
            link_share(decided, [r.decision == FAVOURABLE for r in decided]),
        )
        shifts.append(Shift("correlation", detail, size))
    return tuple(sorted(shifts, key=lambda shift: -(shift.size or 0)))


def _concept(
    encoder: FeatureEncoder, labelled: Pair, positive: list[Array], inside: list[Array]
) -> tuple[float, float]:
    """Whether and how far outcomes stray from what features foretold, anywhere or `inside`."""
    model, ones = Logistic(encoder, (2.0,), 0.5), [np.ones((len(rows), 1)) for rows in labelled]
    model.learn(ones[0], labelled[0].features, positive[0])
    chance = [
        special.expit(model.log_odds(o, r.features)) for o, r in zip(ones, labelled, strict=True)
    ]
    excess = [p - c for p, c in zip(positive, chance, strict=True)]
    against = [e * (c - 0.5) for e, c in zip(excess, chance, strict=True)]
    weights = [r.weight for r in labelled], [1.0 * i for i in inside]
    p = 4 * min(_differs(v, w) for v in (excess, against) for w in weights)
    return p, strayed_share(excess, chance, weights[0], inside)


def _mean(values: Array, weight: Array) -> tuple[float, float]:
    """A weighted mean and its variance, which is infinite for few rows."""
    if np.count_nonzero(weight) < MIN_COMPARED / 2:
        return 0.0, math.inf
    share = weight / weight.sum()
    mean = float(share @ values)
    return mean, float(share**2 @ ((values - mean) ** 2 + 1e-3))


def _two_sided(difference: float, variance: float) -> float:
    return math.erfc(abs(difference) / math.sqrt(2 * variance))


def _differs(values: list[Array], weight: list[Array]) -> float:
    (a, variance_a), (b, variance_b) = map(_mean, values, weight)
    return _two_sided(a - b, variance_a + variance_b)


def _link(pair: Pair, values: list[Array]) -> float:
    """Whether the largest groups' distance from the others, in `values`, has changed."""
    sizes = np.bincount(pair[1].group, minlength=3)[1:]
    largest = np.argsort(-sizes, kind="stable")[: 1 if len(sizes) == 2 else 4] + 1
    smallest = 1.0
    for group in largest:
        change = variance = 0.0
        for sign, batch, v in zip((-1, 1), pair, values, strict=True):
            member = batch.group == group
            for side, rows in ((1, member), (-1, ~member & (batch.group > 0))):
                mean, spread = _mean(v, rows.astype(float))
                change, variance = change + sign * side * mean, variance + spread
        smallest = min(smallest, len(largest) * _two_sided(change, variance))
    return smallest


def chi_square(a: Array, b: Array) -> float:
    """The p-value of two samples of codes having one distribution."""
    size = int(max(a.max(initial=0), b.max(initial=0))) + 1
    table = np.array([np.bincount(a, minlength=size), np.bincount(b, minlength=size)])
    expected = np.outer(table.sum(1), table.sum(0)) / (table.sum() or 1)
    rare = expected.min(axis=0) < 3
    table, expected = (np.column_stack([t[:, ~rare], t[:, rare].sum(1)]) for t in (table, expected))
    statistic = ((table - expected) ** 2 / np.maximum(expected, 1)).sum()
    return float(special.chdtrc(max(table.shape[1] - 1, 1), statistic))
