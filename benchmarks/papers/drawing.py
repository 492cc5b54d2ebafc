"""Lines of means over seeds."""

from __future__ import annotations

import pandas as pd
from matplotlib.axes import Axes


def lines(axes: Axes, results: pd.DataFrame, x: str, y: str, by: str) -> None:
    """One line for each value of `by`, in a band of one standard deviation."""
    for (name, part), marker in zip(results.groupby(by, sort=False), "os^Dv", strict=False):
        mean, sd = part.groupby(x)[y].mean(), part.groupby(x)[y].std()
        (line,) = axes.plot(mean, marker=marker, markersize=4, label=name)
        axes.fill_between(mean.index, mean - sd, mean + sd, color=line.get_color(), alpha=0.12)
    axes.grid(alpha=0.3)
