"""Sensitive columns, and the column that names tenants."""

from __future__ import annotations

import itertools
import math

from ..data.groups import MAX_VALUES
from .cells import Column, coded, number_sql, spellings
from .census import Census
from .exits import InputError
from .source import Source, value_sql


def parse_bands(source: Source, sensitive: list[str]) -> dict[str, list[float]]:
    """The cut points of each banded column."""
    bands = {}
    for text in source.options.bands or ():
        name, _, cuts = text.rpartition("=")
        try:
            points = sorted({float(cut) for cut in cuts.split(",")})
        except ValueError:
            points = [math.nan]
        if not name or not all(map(math.isfinite, points)):
            raise InputError(f"--bands takes a column and cut points, as age=25,60; got {text!r}")
        if (name := source.column(name, "--bands")) not in sensitive:
            raise InputError(f"--bands: {name!r} is not a --sensitive column")
        bands[name] = points
    return bands


def read_bands(name: str, cuts: list[float], source: Source) -> Column:
    number = f"nullif({number_sql(source, name)}, 'nan'::double)"
    passed = " + ".join(f"({number} >= {value_sql(cut)})::int" for cut in cuts)
    between = [f"{low:g} to under {high:g}" for low, high in itertools.pairwise(cuts)]
    names = [f"under {cuts[0]:g}", *between, f"{cuts[-1]:g} and over"]
    return Column(f"coalesce(1 + {passed}, 0)", names)


def read_group(name: str, census: Census, source: Source) -> Column:
    levels = census.levels[name]
    spelling = spellings(levels or [], source.options)
    groups = set(spelling.values()) - {None}
    if levels is None or len(groups) > MAX_VALUES:
        raise InputError(
            f"--sensitive: {name!r} has over {MAX_VALUES} different values. If they are numbers, "
            f"band them, as in --bands {name}=25,60."
        )
    if not groups:
        raise InputError(f"--sensitive: {name!r} has no values")
    return coded(name, levels, spelling.get)
