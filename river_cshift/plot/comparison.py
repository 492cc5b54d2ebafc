"""Results side by side."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .canvas import BLUE, LITERAL, axes, empty, name_points, wrap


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
    ax = axes(ax, (5.5, 4.2))
    known, names = np.isfinite(values).all(axis=1), np.array([str(n) for n in points], object)
    if not known.any():
        return empty(ax, "Too few rows to compare")
    accuracy, gaps = values[known].T
    for a, g in values[known]:
        beaten = ((accuracy >= a) & (gaps <= g) & ((accuracy > a) | (gaps < g))).any()
        ax.plot(g, a, "o", color=BLUE, mfc="white" if beaten else BLUE, ms=7)
    left_out = "" if known.all() else "\n" + wrap(f"Too few rows: {', '.join(names[~known])}", 60)
    ax.set_xlabel(f"Gap between groups (smaller is better){left_out}", **LITERAL)
    ax.set_ylabel("Accuracy")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.margins(0.15)
    ax.set_xlim(left=0)
    name_points(ax, names[known], values[known, ::-1])
    return ax
