"""Which kinds of shift the rows behind an alarm point to (Motta et al., section 2)."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from ..harm.expectation import expect, fit_odds
from ..harm.sample import Sample
from ..rows.chunk import FAVOURABLE, GROUP, LABEL, NO_LABEL, PREDICTED, SERVED, WEIGHT
from ..rows.counts import Array
from ..rows.space import Space
from .model import Shift
from .rates import MIN_COMPARED

_LEVEL = 0.002  # of each kind's test; they describe an alarm and raise none


def kinds_of_shift(
    space: Space, before: Sample, after: Sample, harmed: tuple[Array, Array]
) -> tuple[Shift, ...]:
    """`harmed` says which rows of `before` and of `after` lie in the harmful regions."""
    pair = before, after
    served = [s[s.marks[:, SERVED] > 0] for s in pair]
    labelled = [s[s.marks[:, LABEL] != NO_LABEL] for s in pair]
    shifts = []

    columns = zip(space.names, served[0].bins.T, served[1].bins.T, strict=True)
    moved = sorted((_chi_square(a, b), str(name)) for name, a, b in columns)
    names = [name for p, name in moved if p * len(moved) < _LEVEL]
    if names:
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        shifts.append(Shift("covariate", f"the mix of {', '.join(names[:3])}{more} has changed."))
    if _chi_square(*(s.marks[:, GROUP].astype(int) for s in served)) < _LEVEL:
        shifts.append(Shift("demographic", "the groups' shares of the rows have changed."))

    marks = [s.marks for s in labelled]
    positive = [(m[:, LABEL] == FAVOURABLE).astype(np.float32) for m in marks]
    weight = [m[:, WEIGHT] for m in marks]
    if _differs(positive, weight) < _LEVEL:
        was, now = (np.average(p, weights=w) for p, w in zip(positive, weight, strict=True))
        shifts.append(Shift("label", f"favourable outcomes went from {was:.0%} to {now:.0%}."))
    inside = [h[s.marks[:, LABEL] != NO_LABEL] for h, s in zip(harmed, pair, strict=True)]
    if _concept(labelled, positive, weight, inside) < _LEVEL:
        shifts.append(Shift("concept", "rows that look the same now have different outcomes."))

    links = {"outcomes": _link(marks, positive)}
    marks = [s.marks for s in served]
    inside = [h[s.marks[:, SERVED] > 0] for h, s in zip(harmed, pair, strict=True)]
    harmed_marks = [m[h] for m, h in zip(marks, inside, strict=True)]
    links["decisions"] = _link(harmed_marks, [m[:, PREDICTED] == FAVOURABLE for m in harmed_marks])
    for j, name in enumerate(space.names):
        values = [s.bins[:, j] == 1 if space.categorical[j] else s.bins[:, j] for s in served]
        links[str(name)] = _link(marks, values) * len(space.names)
    linked = [name for name in sorted(links, key=links.__getitem__) if 3 * links[name] < _LEVEL]
    if linked:
        detail = f"the link between group and {', '.join(linked[:3])} has changed."
        shifts.append(Shift("correlation", detail))
    return tuple(shifts)


def _concept(
    labelled: list[Sample], positive: list[Array], weight: list[Array], inside: list[Array]
) -> float:
    """Whether outcomes stray from what the features led one to expect, anywhere or `inside`."""
    selected = [(s.marks[:, PREDICTED] == FAVOURABLE).view(np.uint8) for s in labelled]
    parts = [np.zeros_like(s) for s in selected]
    factors = fit_odds(labelled[0].bins, parts[0], positive[0], np.ones(len(parts[0])))
    chance = [expect(factors, s.bins, part) for s, part in zip(labelled, parts, strict=True)]
    excess = [p - c for p, c in zip(positive, chance, strict=True)]
    against = [e * (c - 0.5) for e, c in zip(excess, chance, strict=True)]
    local = [w * i for w, i in zip(weight, inside, strict=True)]
    return 4 * min(_differs(v, w) for v in (excess, against) for w in (weight, local))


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


def _link(marks: list[Array], values: list[Array]) -> float:
    """Whether the largest groups' distance from the others, in `values`, has changed."""
    sizes = np.bincount(marks[1][:, GROUP].astype(int), minlength=3)[1:]
    largest = np.argsort(-sizes, kind="stable")[: 1 if len(sizes) == 2 else 4] + 1
    smallest = 1.0
    for group in largest:
        change = variance = 0.0
        for sign, m, v in zip((-1, 1), marks, values, strict=True):
            member = m[:, GROUP] == group
            for side, rows in ((1, member), (-1, ~member & (m[:, GROUP] > 0))):
                mean, spread = _mean(v, rows.astype(float))
                change, variance = change + sign * side * mean, variance + spread
        smallest = min(smallest, len(largest) * _two_sided(change, variance))
    return smallest


def _chi_square(a: Array, b: Array) -> float:
    size = int(max(a.max(initial=0), b.max(initial=0))) + 1
    table = np.array([np.bincount(a, minlength=size), np.bincount(b, minlength=size)])
    expected = np.outer(table.sum(1), table.sum(0)) / (table.sum() or 1)
    rare = expected.min(axis=0) < 3
    table, expected = (np.column_stack([t[:, ~rare], t[:, rare].sum(1)]) for t in (table, expected))
    statistic = ((table - expected) ** 2 / np.maximum(expected, 1)).sum()
    return float(special.chdtrc(max(table.shape[1] - 1, 1), statistic))
