"""Why reweighing fails on COMPAS: the direction of the gap, with and without race as a feature."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from river_cshift.batch import CShift

from ..harness import Bench, Cell, summarise
from .protocol import SENSITIVE, every, load

LEAD = "Selection rate: Black less white"
SETTINGS: dict[str, dict[str, Any]] = {
    "no adjustment": {"adjustment": None},
    "reweighing": {},
    "reweighing, `forget=True`": {"forget": True},
}


def direction(dataset: str, seed: int, data: Path) -> list[dict[str, Any]]:
    shift, rows = load(dataset, seed, data), []
    train, batch, test = shift.train, shift.batch, shift.test
    for sees, columns in (("yes", train.X.columns), ("no", train.X.columns.drop(SENSITIVE))):
        for name, settings in SETTINGS.items():
            model = CShift(make_pipeline(StandardScaler(), LogisticRegression()), **settings)
            model.fit(train.X[columns], train.y, sensitive_features=train.X[SENSITIVE])
            groups = batch.X[SENSITIVE]
            model.adapt(batch.X[columns], batch.y, sensitive_features=groups, selected=every(batch))
            said, black = model.predict(test.X[columns]), test.X[SENSITIVE] == 1
            rows.append(
                {"Sees race": sees, "Retraining on all rows": name}
                | {"Accuracy": (said == test.y).mean()}
                | {LEAD: said[black].mean() - said[~black].mean()}
            )
    return rows


def main(bench: Bench) -> None:
    dataset = "Synthetic" if bench.quick else "COMPAS"
    cells = [Cell(direction, dataset=dataset, seed=seed) for seed in bench.seeds(5)]
    results = bench.run("papers-overshoot", cells)
    by = ["Sees race", "Retraining on all rows"]
    bench.table("papers-overshoot", summarise(results, by, {"Accuracy": ".3f", LEAD: ".2f"}))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
