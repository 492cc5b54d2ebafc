"""Sensitive columns, and the column that names tenants."""

from __future__ import annotations

import math
import statistics
from typing import Any

from ..data.bands import band_names
from ..data.groups import MAX_VALUES
from ..data.identifiers import MAX_CODES, is_identifier, is_personal
from . import features
from .cells import WITHHELD, Column, coded, number_sql, present_sql, spellings
from .census import Census
from .exits import InputError
from .source import Source, value_sql

MAX_TENANTS, _TENANT_ROWS = 1_000, 20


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
    return Column(f"coalesce(1 + {passed}, 0)", band_names(cuts))


def read_group(name: str, census: Census, source: Source) -> Column:
    levels = census.levels[name]
    spelling = spellings(levels or [], source.options)
    groups = set(spelling.values()) - {None}
    if levels is None or len(groups) > MAX_VALUES:
        raise InputError(
            f"--sensitive: {name!r} has over {MAX_VALUES} different values. If they are numbers, "
            f"band them, as in --bands {name}=25,60."
        )
    if features.names_people(source, name):
        raise InputError(
            f"--sensitive: the values of {name!r} look like identifiers, and a group must not be "
            f"one person. If they are codes for groups, pass --category {name!r}."
        )
    if not groups:
        raise InputError(f"--sensitive: {name!r} has no values")
    return coded(name, levels, spelling.get)


def read_tenants(name: str, source: Source) -> dict[str | None, tuple[str, int]]:
    """Each tenant's name, with the condition that picks its rows and how many there are."""
    tenant = present_sql(source, name, category=True)
    query = f"{source.select([tenant, 'count(*)'])} group by 1 order by 1 limit {MAX_TENANTS + 1}"
    counts = dict(source.rows(query))
    return {
        shown: (
            f"{tenant} is not distinct from {value_sql(value) if shown else 'null'}",
            counts[value],
        )
        for value, shown in name_tenants(name, counts, name in source.categories).items()
    }


def name_tenants(name: str, counts: dict[Any, int], declared: bool) -> dict[Any, str | None]:
    """The name under which each of a column's values is shown, given their numbers of rows."""
    known = {value: rows for value, rows in counts.items() if value is not None}
    # Many tenants are no sign of people if most of them have many rows.
    large = statistics.median(counts.values()) >= _TENANT_ROWS
    # A folder for each of very many small tenants would be a list of individuals.
    if len(counts) > min(MAX_TENANTS, max(sum(counts.values()) // _TENANT_ROWS, 2)) or (
        not large and is_identifier(list(known), list(known.values()), declared)
    ):
        raise InputError(f"--by: {name!r} has too many different values for a report on each")
    some = list(known)[:MAX_CODES]
    hidden = is_identifier(some, [known[value] for value in some], declared)
    return {
        value: f"{WITHHELD} {place}" if value and (hidden or is_personal(value)) else value
        for place, value in enumerate(counts, 1)
    }
