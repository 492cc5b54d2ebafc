"""Accuracy and the gap along the stream."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from .._checks import check_choice
from ..data.counts import MIN_COMPARED, Array, gap
from ..report.history import bare_model
from ..report.model import Report, Step
from .canvas import (
    BLUE,
    INK,
    PALE_GREY,
    PALE_RED,
    RED,
    axes,
    empty,
    legend_above,
    raised,
    row_axis,
    say,
    share_axis,
)

_MEASURES = {"accuracy": ("Accuracy", BLUE), "gap": ("Gap between groups", "#7b3f9d")}
_EVENTS = {
    "alarm": ("alarm", "v", RED),
    "recovery": ("cleared", "o", "#1d7044"),
    "repair": ("repair", "^", "#0b7f8c"),
    "rollback": ("repair undone", "X", "#b26a00"),
}
_MARK, _LANE = 5, 8  # points
# A line averages steps until it has this many rows and labels, or this many steps.
_WINDOW_ROWS, _WINDOW_LABELS, _WINDOW_STEPS = 1_000, 300, 32
_FEWEST_LABELS = 100  # behind a point on a line


def timeline(
    report: Report,
    ax: Axes | None = None,
    *,
    measure: str | None = None,
    baseline: Report | None = None,
    legend: bool = True,
) -> Axes:
    """Draw accuracy and the gap between groups along the stream, with alarms and repairs.

    Dots are the report's steps. A line pools them over about the last 1,000 rows, or further
    back where labels are scarce, so it never shows a change before it happened. It starts afresh
    after the reference, and is left out where it would rest on too few rows or labels.

    Parameters
    ----------
    report
        What to draw.
    ax
        Where to draw.
    measure
        `"accuracy"` or `"gap"`. By default, both.
    baseline
        The report of the unwrapped model on the same rows, drawn dashed. By default, a classifier
        that has made repairs is drawn beside its own uncorrected decisions.
    legend
        Whether to put a legend, and the marks of events, above the axes.
    """
    if measure is not None:
        check_choice("measure", measure, _MEASURES)
    ax = axes(ax, (8, 3.6))
    if not report.timeline:
        return empty(ax, "Too few rows to draw a timeline")
    ax.axvspan(0, min(report.warm_up, report.rows), color=PALE_GREY, lw=0, label="reference")
    missing, bare = [], bare_model(report, baseline)
    for name in [measure] if measure else _MEASURES:
        title, colour = _MEASURES[name]
        rows, values, smooth = _series(report, report.timeline, name)
        if np.isnan(values).all() and np.isnan(smooth).all():
            missing.append(f"{title}: too few {'labels' if name == 'accuracy' else 'rows'} to draw")
            continue
        ax.plot(rows, values, ".", color=colour, alpha=0.3, ms=4, mew=0)
        label = title.lower() if not measure else "as served" if bare else None
        ax.plot(rows, smooth, color=colour, lw=1.8, label=label, gid=name, zorder=3)
        if bare:
            rows, _, smooth = _series(report, bare.timeline, name)
            label = "bare model" if measure else f"{label}, bare model"
            colour = INK if measure else colour
            (line,) = ax.plot(rows, smooth, "--", color=colour, lw=1, label=label, zorder=4)
            line.set_gid(f"baseline {name}")
    _shade_harm(report, ax)
    row_axis(ax, report)
    ax.set_ylabel({"accuracy": "Accuracy", "gap": "Gap, in points", None: ""}[measure])
    share_axis(ax, "" if measure == "gap" else "%", from_zero=measure != "accuracy")
    if missing:
        say(ax, "\n".join(missing))
    if len(missing) == (1 if measure else len(_MEASURES)):
        ax.set_yticks([])
    if legend:
        legend_above(ax, _mark_events(report, ax), (4 if measure or not bare else 3, 2))
    return ax


def _series(report: Report, steps: Sequence[Step], measure: str) -> tuple[Array, Array, Array]:
    """Each step's last row, its value, and the average of the steps that lead up to it."""
    rows, labels = np.array([(step.row, step.labels) for step in steps]).reshape(-1, 2).T
    values = np.array([getattr(step, measure) for step in steps], float)
    sizes, known = np.diff(rows, prepend=0), np.isfinite(values)
    weights = known * labels if measure == "accuracy" else sizes
    fresh, smooth = int(np.searchsorted(rows, report.warm_up, "right")), np.full(len(rows), np.nan)
    for k in np.flatnonzero(labels if measure == "accuracy" else sizes).tolist():
        back = np.arange(k, max(k - _WINDOW_STEPS, fresh - 1 if k >= fresh else -1), -1)
        short = (sizes[back].cumsum() < _WINDOW_ROWS) | (weights[back].cumsum() < _WINDOW_LABELS)
        window = back[: short.sum() + 1]
        if weights[window].sum() >= _FEWEST_LABELS and (
            sizes[window].sum() >= _WINDOW_ROWS or len(window) == _WINDOW_STEPS
        ):
            if measure == "accuracy":
                smooth[k] = np.average(np.nan_to_num(values[window]), weights=weights[window])
            elif steps[k]._counts is not None:  # an average of noisy gaps would be too wide
                counts = np.sum([steps[j]._counts for j in window], axis=0)
                smooth[k] = gap(counts, report.criterion, MIN_COMPARED)
    return rows, values, smooth


def _shade_harm(report: Report, ax: Axes) -> None:
    for k, alarm in enumerate(report.alarms):
        span = alarm.start, alarm.cleared_at or report.rows
        ax.axvspan(*span, color=PALE_RED, lw=0, zorder=0, label=None if k else "harm")


def _mark_events(report: Report, ax: Axes) -> float:
    """Give each kind of event a lane above the axes, and return the lanes' height in points."""
    rows = {kind: {e.row for e in report.events if e.kind == kind} for kind in _EVENTS}
    rows["alarm"] |= {alarm.row for alarm in report.alarms}  # these outlive the events
    # The layout may yet narrow the axes, so marks keep more than their own width apart.
    apart, height = report.rows * 1.6 * _MARK / (72 * ax.bbox.width / ax.figure.dpi), 2.0
    for kind, (label, marker, colour) in _EVENTS.items():
        at: list[int] = []
        for row in sorted(rows[kind]):
            if not at or row - at[-1] >= apart:
                at.append(row)
        if at:
            lane = raised(ax, ax.get_xaxis_transform(), height + _LANE / 2)
            (marks,) = ax.plot(at, [1] * len(at), marker, color=colour, ms=_MARK, transform=lane)
            marks.set(label=label, gid=kind, clip_on=False)
            height += _LANE
    return height
