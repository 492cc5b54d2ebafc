"""MCGrad, which corrects a frozen model's score by boosting."""

import pandas as pd
from mcgrad.methods import MCGrad


def run(
    frame: pd.DataFrame, refit: int, numbers: list[str], categories: list[str]
) -> list[list[float]]:
    """Each run's scores from row `refit` on, refitted to the labels so far at that interval."""
    columns = {
        "prediction_column_name": "score",
        "numerical_feature_column_names": numbers,
        "categorical_feature_column_names": categories,
    }

    def corrected(log: pd.DataFrame) -> list[float]:
        scores = []
        for start in range(refit, len(log), refit):
            past, model = log[:start], MCGrad()
            model.fit(past[past.labelled], label_column_name="label", **columns)
            scores += model.predict(log[start : start + refit], **columns).tolist()
        return scores

    return [corrected(log) for _, log in frame.groupby("run")]
