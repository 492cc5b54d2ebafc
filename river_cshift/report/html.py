"""A report as HTML: a page for a reviewer, or a fragment for a notebook."""

from __future__ import annotations

import base64
import functools
import os
import pathlib
import re
import urllib.parse
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jinja2

from ..data.counts import CRITERIA, MIN_COMPARED, MIN_ROWS
from . import answers, history, wording
from .impact import impact_of, ranked_impacts, show_ratio
from .model import HARM, Alarm, Report, Shift
from .text import RATE_NAMES

Path = str | os.PathLike[str]

_OPEN_ALARMS = 2
_NOTABLE = 0.02  # the share of rows from which a shift is worth a reader's time
_LAYOUTS = {"wide": (7.6, 0.9), "narrow": (3.7, 1.6)}  # inches: the width, and room for legends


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
        The report of the unwrapped model on the same rows, to show beside this one. By default,
        a classifier's decisions are shown beside those that it made before its corrections.
    """
    return _render(
        "page.html",
        path,
        report=report,
        title=title,
        source=source,
        notes=(notes,) if isinstance(notes, str) else tuple(notes),
        baseline=baseline,
        opened=_opened(report, _OPEN_ALARMS),
        pictures=_pictures(report, baseline),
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


def _opened(report: Report, n: int) -> list[Alarm]:
    """The alarms to show unfolded: the latest that stand, or else the latest of all."""
    standing = [alarm for alarm in report.alarms if alarm.cleared_at is None]
    return (standing[-n:] or list(report.alarms[-1:]))[::-1]


def _notable(shifts: Sequence[Shift]) -> list[Shift]:
    """The kinds of shift that matter, largest first. A change in outcomes always does."""
    ranked = sorted(shifts, key=lambda shift: -(shift.size or 0))
    return [
        shift
        for k, shift in enumerate(ranked)
        if not k or shift.kind == "concept" or (k < 2 and (shift.size or 0) >= _NOTABLE)
    ]


def _pictures(report: Report, baseline: Report | None) -> dict[str, dict[str, str]]:
    """Each picture that has something to show, for a wide page and for a narrow one."""
    from .. import plot

    def known(figures: Iterable[float | None]) -> bool:
        return sum(figure is not None for figure in figures) > 1

    along = [m for m in ("accuracy", "gap") if known(getattr(s, m) for s in report.timeline)]
    stacks: dict[str, list[Callable[..., object]]] = {
        "timeline": [
            functools.partial(plot.timeline, report, measure=name, baseline=baseline, legend=not k)
            for k, name in enumerate(along)
        ],
        "periods": [
            functools.partial(plot.periods, report, measure=name)
            for name in ("accuracy", "selection", "auc")
            if known(getattr(period, name).value for period in report.periods)
        ],
        "clusters": [functools.partial(plot.clusters, report)] * (len(report.cluster_history) > 1),
    }
    return {
        name: {
            layout: _address(plot.svg((width, margin + 1.6 * max(len(panels), 1.4)), panels))
            for layout, (width, margin) in _LAYOUTS.items()
        }
        for name, panels in stacks.items()
        if panels
    }


def _address(svg: bytes) -> str:
    # As images, the pictures share no styles or ids with the page.
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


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
        "count": wording.count,
        "notable": _notable,
        "number": "{:,}".format,
        "options": lambda text: dict(re.findall(r'(\w+)=["\']?([^\s"\',]+)', text)),
        "percent": wording.percent,
        "points": wording.points,
        "ratio": show_ratio,
        "score": "{:z.2f}".format,
        "sentence": wording.sentence,
    }
    environment.globals |= {
        "CRITERIA": CRITERIA,
        "MIN_COMPARED": MIN_COMPARED,
        "MIN_ROWS": MIN_ROWS,
        "RATE_NAMES": RATE_NAMES,
        "answers": answers,
        "history": history,
        "impact_of": impact_of,
        "ranked_impacts": ranked_impacts,
        "wording": wording,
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
