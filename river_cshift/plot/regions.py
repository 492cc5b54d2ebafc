"""Where the rows lie, and which of them are harmed."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..report.model import Alarm, Region, Report
from .canvas import (
    GREY,
    INK,
    LITERAL,
    PALE_GREY,
    RED,
    axes,
    empty,
    legend_above,
    name_points,
    row_axis,
    wrap,
)

_BANDS = ("#c9d8ea", "#a9c0dc", "#dde6f1")
_NAMED = 0.06  # the share from which a band has room for its id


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
    ax = axes(ax, (5.5, 4.2))
    # The largest go underneath, so that they hide none.
    placed = sorted((r for r in report_or_alarm.regions if r.position), key=lambda r: -r.share)
    if not placed:
        return empty(ax, "Too few rows to draw a map")
    x, y = np.array([region.position for region in placed]).T
    sizes = [_area(region) for region in placed]
    scores = [region.harm_score for region in placed]
    circles = ax.scatter(
        x, y, sizes, scores, cmap="RdBu_r", vmin=-1, vmax=1, edgecolors=GREY, linewidths=0.5
    )
    ringed = {str(k): r for k, r in enumerate(report_or_alarm.harmful, 1) if r.position}
    for region in ringed.values():
        at = np.reshape(region.position or (), (2, 1))
        ax.scatter(at[0], at[1], _area(region), facecolors="none", edgecolors=INK, linewidths=2)
    bar = ax.figure.colorbar(circles, ax=ax, ticks=[-1, 0, 1], aspect=30)
    bar.set_label("better  ←  HarmScore  →  worse")
    ax.set_xlabel(wrap(report_or_alarm.axes[0], 48), **LITERAL)
    ax.set_ylabel(wrap(report_or_alarm.axes[1], 48), **LITERAL)
    ax.margins(0.15)
    ax.locator_params(nbins=5)
    if len(placed) == 1:  # one point has no scale
        ax.set(xticks=[], yticks=[])
    badge = {"boxstyle": "circle,pad=0.2", "color": INK}
    name_points(ax, ringed, (r.position for r in ringed.values()), color="white", bbox=badge)
    return ax


def clusters(report: Report, ax: Axes | None = None) -> Axes:
    """Draw the cluster model along the stream: a band for each cluster, as thick as its share.

    The part of a cluster that lay in the region of an open alarm is red. A stretch in which an
    alarm concerned all rows is hatched. The oldest clusters are at the bottom.

    Parameters
    ----------
    report
        What to draw.
    ax
        Where to draw.
    """
    ax, steps = axes(ax, (8, 3.6)), report.cluster_history
    if len(steps) < 2:
        return empty(ax, "Too few rows to draw the clusters")
    ids, rows = sorted({id for step in steps for id in step.ids}), [step.row for step in steps]
    shares, harmed = np.zeros((2, len(ids), len(steps)))
    for k, step in enumerate(steps):
        own = np.searchsorted(ids, step.ids)
        shares[own, k], harmed[own, k] = step.shares, step.harmed
    shares /= np.maximum(shares.sum(axis=0), 1e-9)
    # A step holds until the next, so harm is never drawn before it was found.
    floors, edges = shares.cumsum(axis=0) - shares, [*rows, report.rows * 1.015]
    ax.axvspan(0, min(report.warm_up, rows[0]), color=PALE_GREY, lw=0, label="reference")
    harm_label: str | None = "in a harmful region"
    for k, (id, floor, share, part) in enumerate(zip(ids, floors, shares, harmed, strict=True)):
        band = ax.stairs(floor + share, edges, baseline=floor, fill=True, color=_BANDS[k % 3], lw=0)
        band.set(gid=f"cluster {id}", label=None if k else "a cluster")
        if part.any():
            mark = ax.stairs(
                floor + share * part, edges, baseline=floor, fill=True, color=RED, lw=0
            )
            mark.set(gid=f"harm {id}", label=harm_label, zorder=2)
            harm_label = None
        if share[-1] >= _NAMED:
            at = 1.01, floor[-1] + share[-1] / 2
            ax.text(*at, f"#{id}", va="center", color=GREY, size=8, transform=ax.transAxes)
    if any(everywhere := [float(step.everywhere) for step in steps]):
        hatched = ax.stairs(everywhere, edges, hatch="//", color=RED, alpha=0.7, lw=0, zorder=3)
        hatched.set(gid="everywhere", label="harm across all rows")
    row_axis(ax, report)
    ax.set(ylim=(0, 1), ylabel="Share of rows")
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    legend_above(ax, 3)
    return ax


def _area(region: Region) -> float:
    return 20 + 2_000 * min(region.share, 0.5)
