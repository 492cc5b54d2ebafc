"""NannyML's estimate of accuracy without labels (CBPE)."""

import nannyml
import pandas as pd

from ..meter import timed


def run(frame: pd.DataFrame, reference: int, chunk_size: int) -> float:
    """The CPU seconds to fit on the `reference` rows and estimate each later chunk."""

    def estimate(log: pd.DataFrame) -> None:
        estimator = nannyml.CBPE(
            metrics=["accuracy"],
            y_pred_proba="score",
            y_pred="decision",
            y_true="label",
            problem_type="classification_binary",
            chunk_size=chunk_size,
        )
        estimator.fit(log[:reference]).estimate(log[reference:].drop(columns="label"))

    estimate(frame[: 2 * reference])  # lazy imports are no part of the time
    return timed(lambda: estimate(frame))
