"""A report as HTML: a page for a reviewer, or a fragment for a notebook."""

from __future__ import annotations

import base64
import functools
import os
import pathlib
import re
import urllib.parse
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2

from ..data.counts import CRITERIA, MIN_COMPARED, MIN_ROWS
from ..harm.measures import ROUNDING
from .model import HARM, Alarm, GroupRates, Report
from .text import RATE_NAMES

Path = str | os.PathLike[str]

FOUR_FIFTHS = 0.8
_WIDE_GAP = 0.1  # pointed out even where no impact ratio is low
_OPEN_ALARMS = 2
_TOO_FEW = "too few rows"


def page(
    report: Report,
    path: Path | None = None,
    *,
    title: str = "Accuracy and fairness report",
    source: str | None = None,
    notes: Iterable[str] = (),
    baseline: Report | None = None,
) -> str:
    """A report as one self-contained page, with no scripts and nothing to fetch.

    Parameters
    ----------
    report
        What to show.
    path
        Where to write the page, as UTF-8. Missing folders are made.
    title
        The page's heading.
    source
        A short description of the input.
    notes
        Sentences to show under the verdict.
    baseline
        The report of the unwrapped model on the same rows, to show beside this one.
    """
    opened = _opened(report, _OPEN_ALARMS)
    return _render(
        "page.html",
        path,
        report=report,
        title=title,
        source=source,
        notes=(notes,) if isinstance(notes, str) else tuple(notes),
        baseline=baseline,
        opened=opened,
        pictures=_pictures(report, baseline, opened),
    )


def fragment(report: Report) -> str:
    """A report without its pictures, for a notebook. Its styles apply to it alone."""
    return _render("fragment.html", None, report=report, opened=_opened(report, 1))


def index(reports: Mapping[str, tuple[Report, str]], path: Path | None = None) -> str:
    """A page that lists many reports' verdicts: standing harm first, then harm that cleared.

    Parameters
    ----------
    reports
        For each name, its report and the path of its page, relative to this one.
    path
        Where to write the page, as UTF-8.
    """
    entries = [
        # Quoting keeps a file's name from being read as a scheme, a host or a query.
        (name, report, "./" + urllib.parse.quote(os.fsencode(pathlib.PurePath(link).as_posix())))
        for name, (report, link) in reports.items()
    ]
    entries.sort(key=lambda entry: (entry[1].verdict != HARM, not entry[1].n_alarms))
    return _render("index.html", path, title="Accuracy and fairness reports", entries=entries)


@dataclass(frozen=True)
class _Impact:
    """A group's impact ratio, between the extremes that the two rates' intervals allow."""

    group: GroupRates
    highest: GroupRates
    value: float
    low: float
    high: float

    @property
    def status(self) -> str:
        if self.group.rows < MIN_COMPARED:
            return "small"
        if not _under_four_fifths(self.value):
            return "above"
        return "below" if _under_four_fifths(self.high) else "unsure"


def _under_four_fifths(ratio: float) -> bool:
    return ratio < FOUR_FIFTHS - ROUNDING


def _impact(group: GroupRates, groups: Sequence[GroupRates]) -> _Impact | None:
    """None unless there is another group to compare with: alone, a group would look fair."""
    compared = [g for g in groups if g.group is not None and g.rows >= MIN_COMPARED]
    if group.impact_ratio is None or all(g is group for g in compared):
        return None
    highest = max(compared, key=lambda g: g.impact_ratio or 0)
    own, top = (g.rates["selection"].after for g in (group, highest))
    if own.low is None or own.high is None or not top.low or not top.high:
        return None
    return _Impact(group, highest, group.impact_ratio, own.low / top.high, own.high / top.low)


def ranked_impacts(report: Report) -> list[_Impact]:
    """The groups that can be judged: those surely under four fifths first, and then the lowest."""
    tables = (*report.attributes.values(), report.groups)
    impacts = (_impact(g, groups) for groups in tables for g in groups if g.group is not None)
    judged = [impact for impact in impacts if impact and impact.status != "small"]
    return sorted(judged, key=lambda impact: (impact.status != "below", impact.value))


def _opened(report: Report, n: int) -> list[Alarm]:
    """The alarms to show unfolded: the latest that stand, or else the latest of all."""
    standing = [alarm for alarm in report.alarms if alarm.cleared_at is None]
    return (standing[-n:] or list(report.alarms[-1:]))[::-1]


def _pictures(report: Report, baseline: Report | None, opened: Sequence[Alarm]) -> dict[str, str]:
    from .. import plot

    drawn = {}
    if len(report.timeline) > 1:
        measures = [
            name
            for name in ("accuracy", "gap")
            if any(getattr(step, name) is not None for step in report.timeline)
        ]
        panels = [
            functools.partial(plot.timeline, report, measure=name, baseline=baseline, legend=not k)
            for k, name in enumerate(measures)
        ]
        for name, width in {"wide": 7.6, "narrow": 3.7}.items() if panels else ():
            drawn[name] = plot.svg((width, 0.9 + 1.7 * len(panels)), panels)
    mapped = opened[0] if opened else report
    if sum(region.position is not None for region in mapped.regions) > 1:
        drawn["map"] = plot.svg((4.4, 3.6), [functools.partial(plot.harm_map, mapped)])
    # As images, the pictures share no styles or ids with the page.
    prefix = "data:image/svg+xml;base64,"
    return {name: prefix + base64.b64encode(svg).decode() for name, svg in drawn.items()}


def _percent(value: float | None, digits: int = 0) -> str:
    if value is None:
        return _TOO_FEW
    # Rounding must not turn "a few" into "none", or "nearly all" into "all".
    text = f"{value:.{digits}%}"
    if 1e-9 < value < 1 - 1e-9 and float(text[:-1]) in (0, 100):
        return f"<{10**-digits:g}%" if value < 0.5 else f">{100 - 10**-digits:g}%"
    return text


def show_ratio(value: float) -> str:
    """A ratio to two places. One under four fifths is never rounded up to it."""
    return f"{min(value, FOUR_FIFTHS - 0.01) if _under_four_fifths(value) else value:.2f}"


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "percent": _percent,
        "one_a_line": functools.partial(re.sub, r" (?=\w+=)", "\n"),
        "points": lambda gap: _TOO_FEW if gap is None else f"{100 * gap:.1f} points",
        "ratio": show_ratio,
        "score": "{:z.2f}".format,
        "sentence": lambda text: text[:1].upper() + text[1:].removesuffix(".") + ".",
    }
    environment.globals |= {
        "CRITERIA": CRITERIA,
        "MIN_COMPARED": MIN_COMPARED,
        "MIN_ROWS": MIN_ROWS,
        "RATE_NAMES": RATE_NAMES,
        "WIDE_GAP": _WIDE_GAP,
        "impact_of": _impact,
        "ranked_impacts": ranked_impacts,
    }
    return environment


def _render(template: str, path: Path | None, **values: Any) -> str:
    # A badly decoded file can leave lone surrogates, which UTF-8 cannot hold.
    content = _environment().get_template(template).render(values).encode(errors="replace")
    if path is not None:
        file = pathlib.Path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    return content.decode()
