"""ProPublica's COMPAS data."""

from __future__ import annotations

import math
import pathlib
from typing import TYPE_CHECKING

from .._checks import check_choice
from .files import read_bytes
from .published import Directory, Published, as_bool, read_csv

if TYPE_CHECKING:
    import pandas as pd

FEATURES = [
    "age",
    "priors_count",
    "juv_fel_count",
    "juv_misd_count",
    "juv_other_count",
    "c_charge_degree",
    "sex",
    "race",
]
# The thirds of the filtered rows by age.
AGES = {"young": (0, 27), "middle": (28, 37), "old": (38, math.inf)}


class COMPAS(Published):
    """Whether a defendant in Broward County, Florida, was charged again within two years.

    The data is ProPublica's ("Machine Bias", 2016). As in the C-SHIFT paper, it is cut to 5,278
    African-American and Caucasian defendants who were screened within 30 days of arrest. Rows come
    in order of screening, without the columns recorded later. `True` is the unfavourable label.
    From row 4,500 on nearly every label is `True`: of those screened too late for two years of
    follow-up, the file keeps only the people who were charged again.

    Parameters
    ----------
    age_group
        One third of the paper's split by age: "young" (up to 27), "middle" or "old" (from 38).
        The sizes that the paper gives match a shift from "old" to "young". By default, everyone.
    risk_score
        Whether to keep `decile_score`, the COMPAS tool's own risk score from 1 to 10.
    directory
        A folder with `compas-scores-two-years.csv`, or the file itself. By default it is
        downloaded.
    """

    sensitive = "race"
    target = "two_year_recid"
    url = (
        "https://raw.githubusercontent.com/propublica/compas-analysis/master/"
        "compas-scores-two-years.csv"
    )
    _folder = "compas"

    def __init__(
        self, age_group: str | None = None, risk_score: bool = False, directory: Directory = None
    ) -> None:
        if age_group is not None:
            check_choice("age_group", age_group, AGES)
        self.age_group = age_group
        self.risk_score = risk_score
        self._features = [*FEATURES, "decile_score"] if risk_score else FEATURES
        super().__init__(len(self._features), directory)

    @property
    def _filenames(self) -> list[str]:
        return ["compas-scores-two-years.csv", "compas_two_years.csv"]

    def _read(self, path: pathlib.Path) -> pd.DataFrame:
        frame = read_csv(read_bytes(path))
        frame[self.target] = as_bool(frame[self.target], 1, 0)
        keep = (
            frame["days_b_screening_arrest"].between(-30, 30)
            & (frame["is_recid"] != -1)
            & (frame["c_charge_degree"] != "O")
            & frame["race"].isin(["African-American", "Caucasian"])
        )
        if self.age_group:
            keep &= frame["age"].between(*AGES[self.age_group])
        frame = frame[keep].sort_values("compas_screening_date", kind="stable")
        return frame[[*self._features, self.target]]
