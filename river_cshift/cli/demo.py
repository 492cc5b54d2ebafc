"""`demo`: both commands on the built-in stream."""

from __future__ import annotations

import datetime as dt
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from ..datasets import Lending
from . import job
from .audit import Audit
from .comparison import Comparison, make_model
from .log import open_log
from .options import AuditOptions, Model, Period, RunOptions

_TRAINING_ROWS, _WARM_UP = 3_000, 5_000
_FIRST_DAY, _DAYS = dt.date(2025, 1, 1), 365


def show(out: Path) -> None:
    dataset = Lending()
    print(
        f"{dataset.n_samples:,} invented loan applications. After row {dataset.drift_at:,}, "
        f"borrowers with\n{dataset.region} stop repaying. C-SHIFT is not told this."
    )
    with tempfile.TemporaryDirectory(prefix="cshift-") as folder:
        file = Path(folder) / "lending.csv"
        write_log(dataset, file)
        shared: dict[str, Any] = {"label": dataset.target, "sensitive": [dataset.sensitive]}
        shared |= {"file": file, "time": "date", "warm_up": _WARM_UP}
        audit = AuditOptions(
            prediction="approved", score="score", period=Period.month, out=out / "audit", **shared
        )
        run = RunOptions(ignore=["approved", "score"], out=out, **shared)

        print("\n1. audit: the logged decisions of a model that no longer learns\n")
        job.show(job.perform(Audit, open_log(audit)), notes=False)
        print("\n2. run: a model that learns every row, and the same model wrapped in C-SHIFT\n")
        job.show(job.perform(Comparison, open_log(run)), notes=False)
    print(f"\nReports: {audit.out / job.PAGE} and {run.out / job.PAGE}")


def write_log(dataset: Lending, file: Path) -> None:
    """Write the stream as a year's CSV, with the decisions of a model trained on earlier rows."""
    model, records = make_model(Model.logistic, []), []
    for x, y in Lending(_TRAINING_ROWS, 0, seed=1):
        del x[dataset.sensitive]
        model.learn_one(x, y)
    rows = list(dataset)
    for row, (x, y) in enumerate(rows):
        shown = {name: value for name, value in x.items() if name != dataset.sensitive}
        date = _FIRST_DAY + dt.timedelta(days=row * _DAYS // len(rows))
        score = model.predict_proba_one(shown)[True]
        records.append(
            {"date": date, **x, "score": score, "approved": score > 0.5, dataset.target: y}
        )
    pd.DataFrame(records).to_csv(file, index=False)
