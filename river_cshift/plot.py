"""Pictures of a report, as matplotlib axes.

Each function draws on `ax`, or on a new pyplot figure if there is none, and returns the axes.
"""

from __future__ import annotations

import io
import textwrap
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ._checks import check_choice
from .data.counts import MIN_COMPARED, Array, gap
from .report.model import Alarm, Region, Report

__all__ = ["harm_map", "timeline", "trade_off"]

_INK, _GREY, _RED = "#1c2430", "#737b87", "#b3261e"
_MEASURES = {"accuracy": ("Accuracy", "#1f5fa8"), "gap": ("Gap between groups", "#7b3f9d")}
_EVENTS = {
    "alarm": ("alarm", "v", _RED),
    "recovery": ("cleared", "o", "#1d7044"),
    "repair": ("repair", "^", "#0b7f8c"),
    "rollback": ("repair undone", "X", "#b26a00"),
}
_SIDES = (
    ((7, 0), "left", "center"),
    ((-7, 0), "right", "center"),
    ((0, 6), "center", "bottom"),
    ((0, -6), "center", "top"),
)
# A line averages steps until it has this many rows and labels, or this many steps.
_WINDOW_ROWS, _WINDOW_LABELS, _WINDOW_STEPS = 1_000, 300, 32
_FEWEST_LABELS = 100  # behind a point on a line
# Text from the data is neither mathtext nor TeX.
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "river_cshift"}
_STYLE_LOCK = threading.Lock()


def harm_map(report_or_alarm: Report | Alarm, ax: Axes | None = None) -> Axes:
    """Draw each region at its centre, sized by its rows and coloured by its HarmScore.

    The regions behind an alarm are ringed and numbered, worst first. With more than two features
    the axes are the two directions in which the rows vary most.

    Parameters
    ----------
    report_or_alarm
        A report, for the regions of its last chunk, or one of `report.alarms`.
    ax
        Where to draw.
    """
    ax = _axes(ax, (5.5, 4.2))
    # The largest go underneath, so that they hide none.
    placed = sorted((r for r in report_or_alarm.regions if r.position), key=lambda r: -r.share)
    if not placed:
        return _empty(ax, "Too few rows to draw a map")
    x, y = np.array([region.position for region in placed]).T
    sizes = [_area(region) for region in placed]
    scores = [region.harm_score for region in placed]
    circles = ax.scatter(
        x, y, sizes, scores, cmap="RdBu_r", vmin=-1, vmax=1, edgecolors=_GREY, linewidths=0.5
    )
    for number, region in enumerate(report_or_alarm.harmful, 1):
        if region.position:
            size = _area(region)
            ax.scatter(*region.position, size, facecolors="none", edgecolors=_INK, linewidths=2)
            ax.annotate(
                str(number),
                region.position,
                xytext=(np.sqrt(size / 8) + 3,) * 2,
                textcoords="offset points",
                ha="center",
                va="center",
                color="white",
                weight="bold",
                bbox={"boxstyle": "circle,pad=0.2", "color": _INK},
            )
    bar = ax.figure.colorbar(circles, ax=ax, ticks=[-1, 0, 1], aspect=30)
    bar.set_label("better  ←  HarmScore  →  worse")
    ax.set_xlabel(_wrap(report_or_alarm.axes[0], 48), **_LITERAL)
    ax.set_ylabel(_wrap(report_or_alarm.axes[1], 48), **_LITERAL)
    ax.margins(0.15)
    ax.locator_params(nbins=5)
    if len(placed) == 1:  # one point has no scale
        ax.set(xticks=[], yticks=[])
    return ax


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
        The report of the unwrapped model on the same rows, drawn dashed.
    legend
        Whether to put a legend above the axes.
    """
    if measure is not None:
        check_choice("measure", measure, _MEASURES)
    ax = _axes(ax, (8, 3.6))
    if not report.timeline:
        return _empty(ax, "Too few rows to draw a timeline")
    ax.axvspan(0, min(report.warm_up, report.rows), color="#e9ecf0", lw=0, label="reference")
    missing = []
    for name in [measure] if measure else _MEASURES:
        title, colour = _MEASURES[name]
        rows, values, smooth = _series(report, name)
        if np.isnan(values).all() and np.isnan(smooth).all():
            missing.append(f"{title}: too few {'labels' if name == 'accuracy' else 'rows'} to draw")
            continue
        ax.plot(rows, values, ".", color=colour, alpha=0.45, ms=5, mew=0)
        label = title.lower() if not measure else "with repairs" if baseline else None
        ax.plot(rows, smooth, color=colour, lw=1.8, label=label, gid=name, zorder=3)
        if baseline:
            rows, _, smooth = _series(baseline, name)
            label = "without repairs" if measure else f"{label} without repairs"
            colour = _INK if measure else colour
            ax.plot(rows, smooth, "--", color=colour, lw=1, label=label, gid=f"baseline {name}")
    _mark_events(report, ax)

    ax.set_xlim(0, report.rows * 1.015)
    ax.set_xlabel("Rows seen")
    wide = ax.bbox.width / ax.figure.dpi > 4.5
    ax.xaxis.set_major_locator(
        MaxNLocator(6 if wide else 3, integer=True, steps=[1, 2, 2.5, 5, 10])
    )
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.set_ylabel({"accuracy": "Accuracy", "gap": "Gap, in points", None: ""}[measure])
    # A narrow range would make noise look like change.
    low, high = ax.get_ylim()
    pad = max(0.2 - (high - low), 0.04) / 2
    ax.set_ylim(max(low - pad, 0) if measure == "accuracy" else 0, min(high + pad, 1.03))
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0, "" if measure == "gap" else "%"))
    ax.grid(axis="y", color="#dde1e6", lw=0.6)
    if missing:
        _say(ax, "\n".join(missing))
    if len(missing) == (1 if measure else len(_MEASURES)):
        ax.set_yticks([])
    if legend:
        columns = (4 if measure or not baseline else 3) if wide else 2
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1.03), ncols=columns, frameon=False)
    return ax


def trade_off(
    points: Mapping[str, tuple[float | None, float | None]], ax: Axes | None = None
) -> Axes:
    """Draw accuracy against the gap between groups. Towards the top left is better.

    Results that no other beats on both counts are filled, and the rest are hollow.

    Parameters
    ----------
    points
        Each result's name, and its `(accuracy, gap)`. A result with None or NaN is named under
        the axes and not drawn.
    ax
        Where to draw.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> results = {"frozen": (0.72, 0.13), "repaired": (0.77, 0.06)}
    >>> ax = trade_off(results, Figure().subplots())
    >>> [text.get_text() for text in ax.texts]
    ['frozen', 'repaired']
    """
    values = np.array(list(points.values()) or np.empty((0, 2)), float)
    if values.shape != (len(points), 2):
        raise ValueError("points must map each name to a pair (accuracy, gap)")
    ax = _axes(ax, (5.5, 4.2))
    known, names = np.isfinite(values).all(axis=1), np.array([str(n) for n in points], object)
    if not known.any():
        return _empty(ax, "Too few rows to compare")
    accuracy, gaps = values[known].T
    colour = _MEASURES["accuracy"][1]
    for a, g in values[known]:
        beaten = ((accuracy >= a) & (gaps <= g) & ((accuracy > a) | (gaps < g))).any()
        ax.plot(g, a, "o", color=colour, mfc="white" if beaten else colour, ms=7)
    left_out = "" if known.all() else "\n" + _wrap(f"Too few rows: {', '.join(names[~known])}", 60)
    ax.set_xlabel(f"Gap between groups (smaller is better){left_out}", **_LITERAL)
    ax.set_ylabel("Accuracy")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.margins(0.15)
    ax.set_xlim(left=0)
    _name_points(ax, names[known], values[known, ::-1])
    return ax


def svg(size: tuple[float, float], panels: Sequence[Callable[[Axes], object]]) -> bytes:
    """Stack panels on one x axis, as SVG that depends on neither pyplot nor the user's style."""
    with _STYLE_LOCK, style.context(["default", _STYLE]), warnings.catch_warnings():
        # The text stays text, so the browser's fonts supply what matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, file = Figure(size, layout="constrained"), io.BytesIO()
        axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        for draw, ax in zip(panels, axes, strict=True):
            draw(ax)
            ax.label_outer()
        figure.savefig(file, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
    return file.getvalue()


def _name_points(ax: Axes, names: Array, points: Array) -> None:
    """Put each name on a side of its point where it covers nothing, if there is one."""
    ax.autoscale_view()
    taken = [line.get_window_extent() for line in ax.lines]
    for name, point in zip(names, points, strict=True):
        text = ax.annotate(_wrap(name, 28), point, (0, 0), textcoords="offset points", **_LITERAL)
        for offset, ha, va in _SIDES:
            text.set(position=offset, ha=ha, va=va)
            box = text.get_window_extent()
            if ax.bbox.x0 < box.x0 and box.x1 < ax.bbox.x1 and not box.count_overlaps(taken):
                break
        taken.append(box.padded(2))


def _area(region: Region) -> float:
    return 20 + 2_000 * min(region.share, 0.5)


def _series(report: Report, measure: str) -> tuple[Array, Array, Array]:
    """Each step's last row, its value, and the average of the steps that lead up to it."""
    steps = report.timeline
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


def _mark_events(report: Report, ax: Axes) -> None:
    rows = {kind: {e.row for e in report.events if e.kind == kind} for kind in _EVENTS}
    rows["alarm"] |= {alarm.row for alarm in report.alarms}  # these outlive the events
    along = ax.get_xaxis_transform()
    for row in rows["alarm"]:
        ax.axvline(row, color=_RED, lw=0.8, alpha=0.6)
    for kind, (label, marker, colour) in _EVENTS.items():
        if at := sorted(rows[kind]):
            height = [1 if kind in ("alarm", "recovery") else 0.04] * len(at)
            (marks,) = ax.plot(at, height, marker, color=colour, ms=6, label=label, transform=along)
            marks.set(gid=kind, clip_on=False, zorder=4)


def _axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").subplots()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _say(ax: Axes, message: str) -> None:
    ax.text(0.5, 0.5, message, ha="center", va="center", color=_GREY, transform=ax.transAxes)


def _empty(ax: Axes, message: str) -> Axes:
    _say(ax, message)
    ax.set(xticks=[], yticks=[])
    return ax


def _wrap(text: str, width: int) -> str:
    """At most two lines, without the control characters that SVG cannot hold."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.fill(printable, width, max_lines=2, placeholder="…")
