"""The tables in which strategies are compared on the same streams."""

from __future__ import annotations

import pandas as pd

from . import streams
from .harness import summarise

_COLUMNS = {
    "accuracy": ("accuracy", ".4f"),
    "balanced": ("balanced accuracy", ".3f"),
    "lead": ("points above the first", ".2f"),
    "gap": ("parity gap", ".3f"),
    "opportunity": ("true positive gap", ".3f"),
    "odds": ("equalised odds", ".3f"),
    "labelled": ("labels used", ".1%"),
    "learned": ("rows learned", ".0%"),
    "learned_of_scored": ("scored rows learned", ".0%"),
}
WIDEST = "widest gap"


def scoreboard(
    results: pd.DataFrame, *measures: str, by: tuple[str, ...] = ("stream",)
) -> pd.DataFrame:
    """A row for each stream and strategy. A lead is over the first strategy with the same seed."""
    first = results.groupby([*by, "seed"]).accuracy.transform("first")
    runs = results.assign(lead=100 * (results.accuracy - first))
    order = runs.groupby(list(by), sort=False).ngroup()
    runs = runs.iloc[order.argsort(kind="stable")].assign(stream=runs.stream.map(streams.title))
    keys = [*by, "strategy"]
    table = summarise(runs, keys, {m: _COLUMNS[m][1] for m in measures if m != WIDEST})
    if WIDEST in measures:
        table[WIDEST] = runs.groupby(keys, sort=False).gap.max().map("{:.3f}".format).to_numpy()
    return table.rename(columns={measure: name for measure, (name, _) in _COLUMNS.items()})
