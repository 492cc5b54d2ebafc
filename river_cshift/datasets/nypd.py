"""The New York Police Department's records of stops."""

from __future__ import annotations

import io
import pathlib
from typing import TYPE_CHECKING

from .._checks import check_choice, check_count
from .files import read_bytes
from .published import Directory, Published, read_csv

if TYPE_CHECKING:
    import pandas as pd

SITE = "https://www.nyc.gov/assets/nypd/downloads/excel/analysis_and_planning/stop-question-frisk/"
FILE_2017 = "csi-2947-2019-sqf-cy2017-updated1-9-2020.xlsx"
LABELS = {"arrested": "SUSPECT_ARRESTED_FLAG", "frisked": "FRISKED_FLAG"}

# Each with the range outside which a value is a placeholder.
NUMBERS = {
    "age": ("SUSPECT_REPORTED_AGE", 1, 100),
    "observed_minutes": ("OBSERVED_DURATION_MINUTES", 0, 24 * 60),
}
# Each with the start of a spelling and its value: the endings vary between years. Anything else
# has slipped in from another column.
CATEGORIES = {
    "race": (
        "SUSPECT_RACE_DESCRIPTION",
        {
            "BLACK HISP": "Black Hispanic",
            "WHITE HISP": "White Hispanic",
            "BLACK": "Black",
            "WHITE": "White",
            "ASIAN": "Asian or Pacific Islander",
            "AMER": "American Indian or Alaska Native",
            "MIDDLE": "Middle Eastern or Southwest Asian",
        },
    ),
    "sex": ("SUSPECT_SEX", {"MALE": "male", "FEMALE": "female"}),
    "borough": (
        "STOP_LOCATION_BORO_NAME",
        {
            "BRONX": "Bronx",
            "BROOKLYN": "Brooklyn",
            "MANHATTAN": "Manhattan",
            "QUEENS": "Queens",
            "STATEN": "Staten Island",
        },
    ),
    "initiated_by": (
        "STOP_WAS_INITIATED",
        {"BASED ON RADIO": "radio", "BASED ON SELF": "officer", "BASED ON C/W": "witness"},
    ),
}
FLAGS = {
    "in_uniform": "OFFICER_IN_UNIFORM_FLAG",
    "others_stopped": "OTHER_PERSON_STOPPED_FLAG",
    "violent_crime": "BACKROUND_CIRCUMSTANCES_VIOLENT_CRIME_FLAG",
    "known_to_carry_weapon": "BACKROUND_CIRCUMSTANCES_SUSPECT_KNOWN_TO_CARRY_WEAPON_FLAG",
    "casing": "SUSPECTS_ACTIONS_CASING_FLAG",
    "concealed_weapon": "SUSPECTS_ACTIONS_CONCEALED_POSSESSION_WEAPON_FLAG",
    "fits_description": "SUSPECTS_ACTIONS_DECRIPTION_FLAG",
    "drug_transaction": "SUSPECTS_ACTIONS_DRUG_TRANSACTIONS_FLAG",
    "crime_pattern": "SUSPECTS_ACTIONS_IDENTIFY_CRIME_PATTERN_FLAG",
    "lookout": "SUSPECTS_ACTIONS_LOOKOUT_FLAG",
    "near_scene": "SUSPECTS_ACTIONS_PROXIMITY_TO_SCENE_FLAG",
    "other_action": "SUSPECTS_ACTIONS_OTHER_FLAG",
}


class NYPD(Published):
    """Whether a person stopped by the New York police was arrested, or frisked.

    One year of the NYPD's Stop, Question and Frisk data, in time order. The features are those
    known when the stop began, under short names and with one spelling in every year. `True` is
    the unfavourable label, and records what an officer did, not what the person had done.

    Parameters
    ----------
    year
        2017 or later. Earlier years used another form.
    label
        "arrested" or "frisked".
    directory
        A folder with the NYPD's workbook, such as `sqf-2021.xlsx`, or with the same table as
        `sqf-2021.csv`; or the file itself. By default it is downloaded.
    """

    sensitive = "race"
    _folder = "nypd"

    def __init__(self, year: int, label: str = "arrested", directory: Directory = None) -> None:
        super().__init__(len(NUMBERS) + len(CATEGORIES) + len(FLAGS) + 2, directory)
        check_count("year", year, 2017, 2100)
        self.year = year
        check_choice("label", label, LABELS)
        self.label = self.target = label
        self.url = SITE + self._filenames[0]

    @property
    def _filenames(self) -> list[str]:
        names = [f"sqf-{self.year}.xlsx", f"sqf-{self.year}.csv", f"sqf_{self.year}.csv"]
        return [FILE_2017, *names] if self.year == 2017 else names

    def _read(self, path: pathlib.Path) -> pd.DataFrame:
        import pandas as pd

        content = read_bytes(path)
        if ".xlsx" in path.suffixes:
            raw = pd.read_excel(io.BytesIO(content), dtype=str, engine="openpyxl")
        else:
            raw = read_csv(content, dtype=str)
        raw = raw.fillna("").rename(columns=lambda name: str(name).upper().replace(" ", "_"))
        raw = raw[raw[LABELS[self.label]].isin(["Y", "N"])]

        day, time = _moments(raw)
        frame = pd.DataFrame({"hour": time.dt.seconds // 3600})
        for name, (column, low, high) in NUMBERS.items():
            values = pd.to_numeric(raw[column], errors="coerce").astype(float)
            frame[name] = values.where(values.between(low, high))
        for name, (column, spellings) in CATEGORIES.items():
            start = raw[column].str.upper().str.extract(f"^({'|'.join(spellings)})", expand=False)
            frame[name] = start.map(spellings)
        crime = raw["SUSPECTED_CRIME_DESCRIPTION"].str.strip().str.lower()
        frame["suspected_crime"] = crime.mask(crime.isin(["", "(null)"]))
        for name, column in {**FLAGS, self.target: LABELS[self.label]}.items():
            frame[name] = raw[column] == "Y"  # a box left unticked is published as "(null)"
        moment = day + time.fillna(pd.Timedelta(0))
        return frame.astype({"hour": float}).loc[moment.sort_values(kind="stable").index]


def _moments(raw: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Each stop's day and time of day, which come in one column or in two."""
    import pandas as pd

    columns = raw.filter(regex="STOP_FRISK_(DATE|TIME)")
    if not len(columns.columns):
        raise KeyError("STOP_FRISK_DATE")
    day = pd.to_datetime(columns.iloc[:, 0].str.split().str[0], format="mixed", errors="coerce")
    time = columns.iloc[:, -1].str.extract(r"(\d+:\d\d:\d\d)$", expand=False)
    return day, pd.to_timedelta(time)
