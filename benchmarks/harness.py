"""What every benchmark shares: its command line, its cells, and its tables and pictures.

A benchmark is a module that ends like this:

    def main(bench: Bench) -> None:
        cells = [Cell(score, model=m, seed=s) for m in MODELS for s in bench.seeds(5)]
        results = bench.run("models", cells)
        bench.table("models", summarise(results, ["model"], {"accuracy": ".3f"}))

    if __name__ == "__main__":
        main(Bench.from_command_line(__doc__))
"""

from __future__ import annotations

import argparse
import hashlib
import inspect
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image
from threadpoolctl import threadpool_limits
from tqdm import tqdm

CHECKOUT = Path(__file__).resolve().parents[1]


class Cell:
    """One unit of work: a function and its keyword arguments, which must be JSON values.

    The function returns a dict of measurements, or a list of them. Each becomes a row of results,
    after the arguments. A function with a `data` parameter is also given the data folder.
    """

    def __init__(self, function: Callable[..., Any], /, **arguments: Any) -> None:
        self.function = function
        self.arguments = arguments

    @property
    def key(self) -> str:
        text = json.dumps([self.function.__qualname__, self.arguments], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:20]

    def compute(self, data: Path, file: Path) -> None:
        """Save the cell's rows to `file`, which an interruption cannot leave half written."""
        extra = {"data": data} if "data" in inspect.signature(self.function).parameters else {}
        with threadpool_limits(1):  # so that times do not depend on the number of jobs
            result = self.function(**self.arguments, **extra)
        measured = [result] if isinstance(result, Mapping) else result
        rows = [{**self.arguments, **row} for row in measured]
        partial = file.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps(rows, default=lambda value: value.item()))
        partial.replace(file)


@dataclass(frozen=True)
class Bench:
    """One run of a benchmark, whose files go under `root`."""

    root: Path
    data: Path
    quick: bool = False
    jobs: int = 1
    fresh: bool = False
    render: bool = False

    @classmethod
    def from_command_line(cls, about: str | None, argv: Sequence[str] | None = None) -> Bench:
        """Read the options that all benchmarks take."""
        data = os.environ.get("CSHIFT_DATA", CHECKOUT.parent / "shared" / "data")
        parser = argparse.ArgumentParser(description=about)
        add, mode = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
        add("--data", type=Path, default=data, metavar="DIR", help="the folder of real data sets")
        add("--jobs", type=int, default=-1, metavar="N", help="processes (default: one a core)")
        add("--fresh", action="store_true", help="discard the cells that earlier runs finished")
        mode("--quick", action="store_true", help="a small run, written to a temporary folder")
        mode("--render", action="store_true", help="only redraw from the saved results")
        options = parser.parse_args(argv)
        root = Path(tempfile.mkdtemp(prefix="cshift-benchmark-")) if options.quick else CHECKOUT
        return cls(root, **vars(options))

    @property
    def has_data(self) -> bool:
        """Whether the data folder exists. A quick run should do without it."""
        return self.data.is_dir()

    def seeds(self, n: int) -> range:
        """The seeds of a result that is averaged over `n` of them; one in a quick run."""
        return range(1 if self.quick else n)

    def run(self, name: str, cells: Iterable[Cell]) -> pd.DataFrame:
        """Compute the unfinished cells, save all rows as NAME.csv, and read that file back."""
        results = self._path("benchmarks/results", f"{name}.csv")
        if not self.render:
            files = [(c, self._path(f"benchmarks/.cache/{name}", f"{c.key}.json")) for c in cells]
            if self.fresh:
                for _, file in files:
                    file.unlink(missing_ok=True)
            todo = [(cell, file) for cell, file in files if not file.exists()]
            finished = joblib.Parallel(self.jobs, return_as="generator_unordered")(
                joblib.delayed(cell.compute)(self.data, file) for cell, file in todo
            )
            for _ in tqdm(finished, name, len(files), initial=len(files) - len(todo), unit="cell"):
                pass
            rows = [row for _, file in files for row in json.loads(file.read_text())]
            pd.DataFrame(rows).to_csv(results, index=False, float_format="%.6g")
        # Only an empty field is missing: "None" and "NA" can be names.
        return pd.read_csv(results, keep_default_na=False, na_values=[""])

    def table(self, name: str, frame: pd.DataFrame) -> None:
        """Save and print a Markdown table, for a page to include."""
        lines = [list(frame.columns), ["---"] * frame.shape[1], *frame.fillna("").to_numpy()]
        text = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
        file = self._path("docs/results/tables", f"{name}.txt")
        file.write_text(text, encoding="utf-8")
        print(f"{file}\n{text}")

    def figure(self, name: str, figure: Figure) -> None:
        """Save a picture, with a palette to keep the file small."""
        file = self._path("docs/results/img", f"{name}.png")
        figure.savefig(file, dpi=100, bbox_inches="tight")
        with Image.open(file) as image:
            small = image.convert("RGB").quantize(255, Image.Quantize.FASTOCTREE)
        small.save(file, optimize=True)
        print(file)

    def _path(self, folder: str, name: str) -> Path:
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        return self.root / folder / name


def mean_sd(values: pd.Series, spec: str = ".3f") -> str:
    """The mean and standard deviation of the values that are not missing.

    >>> mean_sd(pd.Series([0.5, 0.7, None])), mean_sd(pd.Series([0.25]), ".0%")
    ('0.600 ± 0.141', '25%')
    """
    values = values.dropna()
    if len(values) < 2:
        return f"{values.mean():{spec}}" if len(values) else "n/a"
    return f"{values.mean():{spec}} ± {values.std():{spec}}"


def median_delay(delay: pd.Series) -> float:
    """The median delay, counting a miss as never."""
    return float(np.quantile(delay.fillna(np.inf), 0.5, method="higher"))


def caught(delay: pd.Series) -> str:
    """The share of runs that alarm, and their median delay with its quartiles.

    >>> caught(pd.Series([100, 200, 1_500, None]))
    '75%, 1,500 (200–never)'
    """
    quartiles = np.quantile(delay.fillna(np.inf), [0.5, 0.25, 0.75], method="higher")
    middle, low, high = (f"{q:,.0f}" if np.isfinite(q) else "never" for q in quartiles)
    share = f"{delay.notna().mean():.0%}"
    return share if middle == "never" else f"{share}, {middle} ({low}–{high})"


def summarise(results: pd.DataFrame, by: Sequence[str], specs: Mapping[str, str]) -> pd.DataFrame:
    """A row for each value of the `by` columns, with mean ± sd of each column in `specs`."""
    groups = results.groupby(list(by), sort=False, dropna=False)
    columns = {name: groups[name].agg(mean_sd, spec) for name, spec in specs.items()}
    return pd.DataFrame(columns).reset_index()
