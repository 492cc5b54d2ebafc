"""The bank marketing data."""

from __future__ import annotations

import pathlib
from typing import TYPE_CHECKING

from .files import read_bytes
from .published import Directory, Published, as_bool, read_csv

if TYPE_CHECKING:
    import pandas as pd


class Bank(Published):
    """Whether a Portuguese bank's client took a term deposit after a sales call.

    By Moro, Rita and Cortez, from the UCI Machine Learning Repository (CC BY 4.0). The 45,211
    calls come in time order, from 2008 to 2010, and the share of sales rises steeply. `duration`
    is left out, since it is known only after the call. "unknown" stays a category of its own.

    Parameters
    ----------
    directory
        A folder with `bank+marketing.zip`, `bank.zip` or `bank-full.csv`; or the file itself. By
        default it is downloaded.
    """

    sensitive = "marital"
    target = "y"
    url = "https://archive.ics.uci.edu/static/public/222/bank+marketing.zip"
    _folder = "bank"

    def __init__(self, directory: Directory = None) -> None:
        super().__init__(15, directory)

    @property
    def _filenames(self) -> list[str]:
        return ["bank+marketing.zip", "bank.zip", "bank-full.csv", "bank_full.csv"]

    def _read(self, path: pathlib.Path) -> pd.DataFrame:
        content = read_bytes(path, "bank-full.csv")
        frame = read_csv(content, sep=";" if b";" in content[:100] else ",")
        frame[self.target] = as_bool(frame[self.target], "yes", "no")
        return frame.drop(columns="duration")
