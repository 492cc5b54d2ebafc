"""Evidently's drift report."""

import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.presets import DataDriftPreset

from ..meter import timed


def run(frame: pd.DataFrame, reference: int, numbers: list[str], categories: list[str]) -> float:
    """The CPU seconds for one report that compares all later rows with the `reference` rows."""

    def report(log: pd.DataFrame) -> None:
        columns = DataDefinition(numerical_columns=numbers, categorical_columns=categories)
        past, new = (Dataset.from_pandas(p, columns) for p in (log[:reference], log[reference:]))
        Report([DataDriftPreset()]).run(current_data=new, reference_data=past)

    frame = frame[numbers + categories]
    report(frame[: 2 * reference])  # lazy imports are no part of the time
    return timed(lambda: report(frame))
