"""The kinds of shift that `Drifted` can plant, as named in section 2 of Motta et al. (2025)."""

from __future__ import annotations

import abc
import random
from collections.abc import Callable
from typing import Any

from river import base

from .._checks import check_number
from ..data.groups import attribute_names, group_of, is_unknown
from ..data.values import MAX_MAGNITUDE, Row
from .regions import Region

Relabel = Callable[[Row, Any], Any]


class Shift(base.Base, abc.ABC):
    """A change to a stream's distribution, made by dropping rows or by changing labels.

    Features are never edited, so every row remains one that the source produced.
    """

    kind: str
    region: Region | None = None

    @abc.abstractmethod
    def targets(self, x: Row, y: Any) -> bool:
        """Whether the row is one of those that the shift is about."""

    def keeps(self, targeted: bool, strength: float, rng: random.Random) -> bool:
        """Whether a row stays in the stream, at a strength from 0 to 1."""
        return True

    def label_of(self, x: Row, y: Any, strength: float, rng: random.Random) -> Any:
        """The label of a targeted row, at a strength from 0 to 1."""
        return y


class _Resampling(Shift):
    """Multiplies the odds of the targeted rows by `factor`, by dropping rows at random."""

    def __init__(self, factor: float) -> None:
        check_number("factor", factor, 0, MAX_MAGNITUDE, open_low=True)
        self.factor = factor

    def keeps(self, targeted: bool, strength: float, rng: random.Random) -> bool:
        return bool(rng.random() < self.factor ** (strength if targeted else -strength))


class CovariateShift(_Resampling):
    """A region becomes more common, or rarer. The label given the features is unchanged.

    Parameters
    ----------
    region
        The rows whose share changes.
    factor
        What their odds are multiplied by.
    """

    kind = "covariate"
    region: Region

    def __init__(self, region: Region, factor: float = 3.0) -> None:
        super().__init__(factor)
        self.region = _check_region(region)

    def targets(self, x: Row, y: Any) -> bool:
        return self.region.contains(x)


class LabelShift(_Resampling):
    """A label becomes more common, or rarer. The features given the label are unchanged.

    Parameters
    ----------
    label
        The label whose share changes.
    factor
        What its odds are multiplied by.
    """

    kind = "label"

    def __init__(self, label: Any = True, factor: float = 3.0) -> None:
        super().__init__(factor)
        self.label = label

    def targets(self, x: Row, y: Any) -> bool:
        return bool(y == self.label)


class DemographicShift(_Resampling):
    """A group becomes more common, or rarer. Within each group nothing changes.

    Parameters
    ----------
    sensitive
        A feature name, or a tuple of names.
    group
        The value, or tuple of values, whose share changes.
    factor
        What its odds are multiplied by.
    """

    kind = "demographic"

    def __init__(self, sensitive: Any, group: Any, factor: float = 3.0) -> None:
        super().__init__(factor)
        self.sensitive = sensitive
        self.group = group
        self._names = attribute_names(sensitive)

    def targets(self, x: Row, y: Any) -> bool:
        group = group_of(x, self._names)
        return not is_unknown(group) and bool(group == self.group)


class SubpopulationShift(DemographicShift):
    """The members of one group who have one label become more common, or rarer.

    Parameters
    ----------
    sensitive
        A feature name, or a tuple of names.
    group
        The group's value, or tuple of values.
    label
        The label.
    factor
        What the odds of such rows are multiplied by.
    """

    kind = "subpopulation"

    def __init__(self, sensitive: Any, group: Any, label: Any = True, factor: float = 3.0) -> None:
        super().__init__(sensitive, group, factor)
        self.label = label

    def targets(self, x: Row, y: Any) -> bool:
        return super().targets(x, y) and bool(y == self.label)


class ConceptShift(Shift):
    """The label given the features changes everywhere. The features are unchanged.

    Parameters
    ----------
    rate
        The share of rows that follow the new concept.
    relabel
        The new concept: a function from `x` and `y` to the new label. By default binary labels
        are flipped.
    """

    kind = "concept"

    def __init__(self, rate: float = 1.0, relabel: Relabel | None = None) -> None:
        if relabel is not None and not callable(relabel):
            raise TypeError(f"relabel must be a function of x and y, got {relabel!r}")
        check_number("rate", rate, 0, 1)
        self.rate = rate
        self.relabel = relabel

    def targets(self, x: Row, y: Any) -> bool:
        return y is not None and (self.region is None or self.region.contains(x))

    def label_of(self, x: Row, y: Any, strength: float, rng: random.Random) -> Any:
        return self._new_label(x, y) if rng.random() < self.rate * strength else y

    def _new_label(self, x: Row, y: Any) -> Any:
        return self.relabel(x, y) if self.relabel else _like(y, not y)


class LocalShift(ConceptShift):
    """A concept shift inside one region.

    Parameters
    ----------
    region
        The rows whose labels change.
    rate
        The share of them that follow the new concept.
    relabel
        The new concept: a function from `x` and `y` to the new label. By default binary labels
        are flipped.
    """

    kind = "local"

    def __init__(self, region: Region, rate: float = 1.0, relabel: Relabel | None = None) -> None:
        super().__init__(rate, relabel)
        self.region = _check_region(region)


class CorrelationShift(ConceptShift):
    """Binary labels start to follow the group: true for its members, false for the others.

    Rows of unknown group are left alone. On a stream of `(x, decision)` pairs, this plants
    biased decisions.

    Parameters
    ----------
    sensitive
        A feature name, or a tuple of names.
    group
        The favoured value, or tuple of values.
    rate
        The share of rows whose label follows the group.
    region
        Where it happens. By default, everywhere.
    """

    kind = "correlation"

    def __init__(
        self, sensitive: Any, group: Any, rate: float = 0.6, region: Region | None = None
    ) -> None:
        super().__init__(rate)
        self.sensitive = sensitive
        self.group = group
        self.region = None if region is None else _check_region(region)
        self._names = attribute_names(sensitive)

    def targets(self, x: Row, y: Any) -> bool:
        return super().targets(x, y) and not is_unknown(group_of(x, self._names))

    def _new_label(self, x: Row, y: Any) -> Any:
        return _like(y, group_of(x, self._names) == self.group)


def _like(y: Any, value: bool) -> Any:
    """`value` in the type of the binary label `y`."""
    if y not in (0, 1):
        raise ValueError(
            f"this shift needs labels that are bools or 0 and 1, got {y!r}; for others, give "
            "ConceptShift or LocalShift a relabel= function"
        )
    return type(y)(value)


def _check_region(region: Region) -> Region:
    if not isinstance(region, Region):
        raise TypeError(f"region must have a contains(x) method, as Box does; got {region!r}")
    return region
