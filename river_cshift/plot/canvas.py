"""What the plots share: colours, axes, text and the way to SVG."""

from __future__ import annotations

import io
import itertools
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import ScaledTranslation, Transform

from ..report.model import Report
from ..report.text import printable

INK, GREY, RED, BLUE = "#1c2430", "#737b87", "#b3261e", "#1f5fa8"
PALE_GREY, PALE_RED = "#e9ecf0", "#fbe3e0"
_SIDES = (
    ((7, 0), "left", "center"),
    ((-7, 0), "right", "center"),
    ((0, 6), "center", "bottom"),
    ((0, -6), "center", "top"),
)
# Text from the data is neither mathtext nor TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "river_cshift"}
_STYLE_LOCK = threading.Lock()


def svg(size: tuple[float, float], panels: Sequence[Callable[[Axes], object]]) -> bytes:
    """Stack panels on one x axis, as SVG that depends on neither pyplot nor the user's style."""
    with _STYLE_LOCK, style.context(["default", _STYLE]), warnings.catch_warnings():
        # The text stays text, so the browser's fonts supply what matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, file = Figure(size, layout="constrained"), io.BytesIO()
        stack = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        for draw, ax in zip(panels, stack, strict=True):
            draw(ax)
            ax.label_outer()
        figure.savefig(file, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
    return file.getvalue()


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").subplots()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def is_wide(ax: Axes) -> bool:
    return bool(ax.bbox.width / ax.figure.dpi > 4.5)


def row_axis(ax: Axes, report: Report) -> None:
    """Rows along the x axis, with their dates if they have any."""
    ax.set_xlim(0, report.rows * 1.015)
    dated = [step.row for step in report.timeline if step.row in report.dates]
    n = 6 if is_wide(ax) else 3
    if dated:
        wanted = ((k + 0.5) * report.rows / n for k in range(n))
        ticks = sorted({min(dated, key=lambda row: abs(row - at)) for at in wanted})
        ax.set_xticks(ticks, [f"{report.dates[row]}\nrow {row:,}" for row in ticks])
        return
    ax.set_xlabel("Rows seen")
    ax.xaxis.set_major_locator(MaxNLocator(n, integer=True, steps=[1, 2, 2.5, 5, 10]))
    ax.xaxis.set_major_formatter("{x:,.0f}")


def share_axis(ax: Axes, symbol: str = "%", from_zero: bool = False) -> None:
    """Shares up the y axis. A narrow range would make noise look like change."""
    low, high = ax.get_ylim()
    pad = max(0.2 - (high - low), 0.04) / 2
    ax.set_ylim(0 if from_zero else max(low - pad, 0), min(high + pad, 1.03))
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0, symbol))
    ax.grid(axis="y", color="#dde1e6", lw=0.6)


def legend_above(ax: Axes, clear: float = 0, columns: tuple[int, int] = (4, 2)) -> None:
    """A legend that leaves `clear` points above the axes. `columns` is for wide, and narrow."""
    if ax.get_legend_handles_labels()[0]:
        legend = ax.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            bbox_transform=raised(ax, ax.transAxes, clear),
            ncols=columns[not is_wide(ax)],
            frameon=False,
            borderaxespad=0,
            columnspacing=1.2,
        )
        for text in legend.get_texts():
            text.set(**LITERAL)


def raised(ax: Axes, transform: Transform, points: float) -> Transform:
    return transform + ScaledTranslation(0, points / 72, ax.figure.dpi_scale_trans)


def name_points(ax: Axes, names: Iterable[str], points: Iterable[Any], **looks: Any) -> None:
    """Put each name on a side of its point where it covers nothing, further out if need be."""
    ax.autoscale_view()
    taken = [line.get_window_extent() for line in ax.lines]
    for name, point in zip(names, points, strict=True):
        text = ax.annotate(wrap(name, 28), point, (0, 0), textcoords="offset points", **LITERAL)
        text.set(**looks)
        for far, ((x, y), ha, va) in itertools.product((1, 4, 7), _SIDES):
            text.set(position=(far * x, far * y), ha=ha, va=va)
            box = text.get_window_extent().padded(3 if looks else 0)
            if ax.bbox.x0 < box.x0 and box.x1 < ax.bbox.x1 and not box.count_overlaps(taken):
                break
        taken.append(box.padded(2))


def say(ax: Axes, message: str) -> None:
    ax.text(0.5, 0.5, message, ha="center", va="center", color=GREY, transform=ax.transAxes)


def empty(ax: Axes, message: str) -> Axes:
    say(ax, message)
    ax.set(xticks=[], yticks=[])
    return ax


def wrap(text: str, width: int) -> str:
    """At most two lines, without the control characters that SVG cannot hold."""
    return textwrap.fill(printable(text), width, max_lines=2, placeholder="…")
