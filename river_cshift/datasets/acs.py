"""Incomes from the American Community Survey."""

from __future__ import annotations

import pathlib
from typing import TYPE_CHECKING

import numpy as np

from .._checks import check_choice
from .files import read_bytes
from .published import Directory, Published, read_csv

if TYPE_CHECKING:
    import pandas as pd

FEATURES = ["AGEP", "COW", "SCHL", "MAR", "OCCP", "POBP", "RELP", "WKHP", "SEX", "RAC1P"]
_STATES = (
    "AL01 AK02 AZ04 AR05 CA06 CO08 CT09 DE10 FL12 GA13 HI15 ID16 IL17 IN18 IA19 KS20 KY21 LA22 "
    "ME23 MD24 MA25 MI26 MN27 MS28 MO29 MT30 NE31 NV32 NH33 NJ34 NM35 NY36 NC37 ND38 OH39 OK40 "
    "OR41 PA42 RI44 SC45 SD46 TN47 TX48 UT49 VT50 VA51 WA53 WV54 WI55 WY56 PR72"
)
FIPS = {entry[:2]: entry[2:] for entry in _STATES.split()}  # the Census Bureau's file numbers


class ACSIncome(Published):
    """Whether a working adult in one US state earned over $50,000 in 2018.

    The data is the US Census Bureau's, and the task is that of Ding et al., "Retiring Adult"
    (2021). All ten features are floats, though most are category codes. `SEX` is 1 for male and
    2 for female; `RAC1P` is race. The rows are shuffled, because the survey's files start with
    residents of group quarters, which would look like drift.

    Parameters
    ----------
    state
        A two-letter code, such as "MO".
    directory
        A folder with the Census Bureau's person file (`csv_pmo.zip` or `psam_p29.csv`) or with
        `acs_income_2018_MO.csv`; or the file itself. By default fairlearn downloads the data.
    seed
        Random seed for the order of the rows.
    """

    sensitive = "SEX"
    target = "PINCP"
    _folder = "acs"

    def __init__(self, state: str, directory: Directory = None, seed: int | None = 0) -> None:
        super().__init__(len(FEATURES), directory)
        self.state = str(state).upper()
        check_choice("state", self.state, FIPS)
        self.seed = seed
        self._order = np.random.SeedSequence(seed)
        self.url = (
            "https://www2.census.gov/programs-surveys/acs/data/pums/2018/1-Year/"
            + self._filenames[0]
        )

    @property
    def _filenames(self) -> list[str]:
        return [
            f"csv_p{self.state.lower()}.zip",
            f"psam_p{FIPS[self.state]}.csv",
            f"acs_income_2018_{self.state}.csv",
        ]

    def _read(self, path: pathlib.Path) -> pd.DataFrame:
        wanted = {*FEATURES, self.target, "PWGTP"}
        frame = read_csv(read_bytes(path), usecols=wanted.__contains__)
        if "PWGTP" in frame:  # the whole survey, of which the task keeps working adults
            frame = frame.query("AGEP > 16 and PINCP > 100 and WKHP > 0 and PWGTP >= 1")
        return self._task(frame)

    def _download(self) -> pd.DataFrame:
        from fairlearn.datasets import fetch_acs_income

        try:
            bunch = fetch_acs_income(states=[self.state], data_home=self._cache)
        except OSError as error:
            raise ConnectionError(
                f"fairlearn could not download ACSIncome ({error}). Fetch {self.url} another way "
                f"and save it as {self._cache / self._filenames[0]}, or pass directory= the "
                "folder that holds it."
            ) from error
        return self._task(bunch.frame)

    def _task(self, frame: pd.DataFrame) -> pd.DataFrame:
        income = frame[self.target]
        if income.isna().any():
            raise ValueError(f"{self.target} has missing values")
        if income.dtype != bool:
            income = income.astype(float)
            income = income > (0 if income.isin([0, 1]).all() else 50_000)  # labels, or dollars
        task = frame[FEATURES].astype(float).assign(**{self.target: income})
        return task.iloc[np.random.default_rng(self._order).permutation(len(task))]
