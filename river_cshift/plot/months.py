"""Figures by period."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from .._checks import check_choice
from ..data.counts import MIN_COMPARED
from ..report.model import HARM, Estimate, Report
from ..report.period import Period
from .canvas import BLUE, GREY, PALE_RED, axes, empty, is_wide, legend_above, share_axis, wrap

_TITLES = {"accuracy": "Accuracy", "selection": "Selection rate", "auc": "AUC"}
_GROUP_LOOKS = (("#1f5fa8", "o"), ("#b26a00", "s"), ("#7b3f9d", "^"), ("#1d7044", "D"))

Series = tuple[str | None, list[Estimate | None], str, str]  # label, values, colour and marker


def periods(report: Report, ax: Axes | None = None, *, measure: str = "accuracy") -> Axes:
    """Draw a figure for each period, with its 95% interval. Periods with harm are shaded.

    Parameters
    ----------
    report
        What to draw.
    ax
        Where to draw.
    measure
        `"accuracy"`, beside what the score led one to expect; `"auc"`; or `"selection"`, for the
        four largest groups.
    """
    check_choice("measure", measure, _TITLES)
    ax, shown = axes(ax, (8, 3.2)), report.periods
    if not shown:
        return empty(ax, "Too few rows with a period to draw")
    x = np.arange(len(shown))
    for label, estimates, colour, marker in _series(shown, measure):
        value, low, high = np.array(
            [(e.value, e.low, e.high) if e else (None,) * 3 for e in estimates], float
        ).T
        if not np.isnan(value).all():
            looks = f"{marker}-" if marker else "--"
            size = 3.5 if len(shown) <= 60 else 1.5
            ax.plot(x, value, looks, color=colour, lw=1.3, ms=size, label=label, gid=label)
            if marker:
                ax.vlines(x, low, high, color=colour, alpha=0.3, lw=min(2.5, 60 / len(shown)))
    label = "harm" if measure == "accuracy" else None
    for harmed, run in itertools.groupby(x, lambda k: shown[k].verdict == HARM):
        if harmed:
            first, *_, last = [*run] * 2
            ax.axvspan(first - 0.5, last + 0.5, color=PALE_RED, lw=0, zorder=0, label=label)
            label = None
    ticks = x[:: -int(np.ceil(len(x) / (8 if is_wide(ax) else 3)))][::-1]
    ax.set_xticks(ticks, [shown[k].name for k in ticks])
    ax.set(xlim=(-0.5, len(x) - 0.5), ylabel=_TITLES[measure])
    share_axis(ax)
    if measure == "auc":
        ax.yaxis.set_major_formatter("{x:.2f}")
    legend_above(ax, 2, (3 if measure == "accuracy" else 2, 1 if measure == "selection" else 2))
    return ax


def _series(shown: Sequence[Period], measure: str) -> Iterator[Series]:
    tables = [{g.name: g for g in p.groups if g.group is not None} for p in shown]
    names = dict.fromkeys(name for table in tables for name in table)
    if measure != "selection" or not names:
        label = "from labels" if measure == "accuracy" else None
        yield label, [getattr(p, measure) for p in shown], BLUE, "o"
        if measure == "accuracy":
            yield "expected from the score", [p.expected_accuracy for p in shown], GREY, ""
        return
    largest = sorted(names, key=lambda name: -sum(t[name].rows for t in tables if name in t))
    for name, looks in zip(largest, _GROUP_LOOKS, strict=False):
        rates = [
            t[name].rates["selection"].after if name in t and t[name].rows >= MIN_COMPARED else None
            for t in tables
        ]
        # A legend leaves out a label that starts with an underscore.
        yield " " * name.startswith("_") + wrap(name, 44), rates, *looks
