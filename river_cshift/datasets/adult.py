"""The Adult census data."""

from __future__ import annotations

import pathlib
from typing import TYPE_CHECKING

from .._checks import check_choice
from .files import read_bytes
from .published import Directory, Published, as_bool, read_csv

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = [
    "age",
    "workclass",
    "fnlwgt",
    "education",
    "education-num",
    "marital-status",
    "occupation",
    "relationship",
    "race",
    "sex",
    "capital-gain",
    "capital-loss",
    "hours-per-week",
    "native-country",
    "income",
]
FILES = {"train": "adult.data", "test": "adult.test"}


class Adult(Published):
    """Whether an adult in the 1994 US census data earned over $50,000.

    By Becker and Kohavi, from the UCI Machine Learning Repository (CC BY 4.0). The rows have no
    time order, so this is a steady stream. The survey weight `fnlwgt` is left out.

    Parameters
    ----------
    split
        "train" (32,561 rows) or "test" (16,281 rows).
    directory
        A folder with `adult.zip`, or with `adult.data` and `adult.test`; or the file itself. By
        default it is downloaded.
    """

    sensitive = "sex"
    target = "income"
    url = "https://archive.ics.uci.edu/static/public/2/adult.zip"
    _folder = "adult"

    def __init__(self, split: str = "train", directory: Directory = None) -> None:
        super().__init__(13, directory)
        check_choice("split", split, FILES)
        self.split = split

    @property
    def _filenames(self) -> list[str]:
        return ["adult.zip", FILES[self.split], f"adult_{self.split}.csv"]

    def _read(self, path: pathlib.Path) -> pd.DataFrame:
        content = read_bytes(path, FILES[self.split])
        frame = read_csv(
            content,
            names=COLUMNS,
            skiprows=int(not content[:1].isdigit()),  # a header, or the test file's stray line
            skipinitialspace=True,
            na_values="?",
        )
        labels = frame[self.target].astype(str).str.rstrip(".")
        frame[self.target] = as_bool(labels, ">50K", "<=50K")
        return frame.drop(columns="fnlwgt")
