"""Fairness-drift tracks, on which any river classifier can be compared with C-SHIFT."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from river import compose
from river.metrics import Accuracy

from river_cshift import CShiftClassifier, datasets, evaluate, metrics

from . import streams
from .harness import Bench, Cell, summarise

SENSITIVE = "group"


@dataclass(frozen=True)
class Track:
    """Named streams of numeric features, in which the sensitive attribute is called `group`."""

    name: str
    streams: dict[str, Callable[[int], streams.Rows]]

    def rows(self, stream: str, seed: int) -> streams.Rows:
        return self.streams[stream](seed)

    def score(self, model: Any, stream: str, seed: int) -> dict[str, Any]:
        """Test, then train, a clone of `model` on one stream."""
        measures = {
            "accuracy": Accuracy(),
            "gap": metrics.DemographicParityDifference(),
            "odds": metrics.EqualizedOddsDifference(),
        }
        result = evaluate.progressive_val_score(
            self.rows(stream, seed),
            model.clone(),
            list(measures.values()),
            sensitive=SENSITIVE,
            progress=False,
        )
        scores = dict(zip(measures, result.values.values(), strict=True))
        return {"stream": stream, **scores, "learned": result.n_learned / result.n_rows}

    def run(self, model: Any, seed: int = 0) -> Iterator[dict[str, Any]]:
        """One result a stream."""
        return (self.score(model, stream, seed) for stream in self.streams)


def _prepared(rows: Any, sensitive: str) -> streams.Rows:
    renamed = [({SENSITIVE if k == sensitive else k: v for k, v in x.items()}, y) for x, y in rows]
    return streams.one_hot(renamed, SENSITIVE)


def synthetic_track(n: int = 10_000) -> Track:
    """Generated streams that shift after `n` rows and go on for as many. It needs no data."""

    def generated(kind: Any) -> Callable[[int], streams.Rows]:
        def rows(seed: int) -> streams.Rows:
            dataset = kind(n_before=n, n_after=n, seed=seed)
            return _prepared(dataset, dataset.sensitive)

        return rows

    kinds = datasets.Lending, datasets.RotatedGaussians, datasets.Loans
    return Track("synthetic", {kind.__name__: generated(kind) for kind in kinds})


def real_track(data: Path) -> Track:
    """A shift between states, and the bank stream in time order."""
    return Track(
        "real",
        {
            "MO → NJ": lambda seed: _prepared(streams.shift("MO → NJ", data, seed), "SEX"),
            "Bank": lambda seed: _prepared(streams.load("Bank", data), "marital"),
        },
    )


def _score(track: str, stream: str, model: str, seed: int, n: int, data: Path) -> dict[str, Any]:
    inner = streams.new_model(model.split()[-1], seed)
    wrapped = "C-SHIFT" in model
    learner = CShiftClassifier(inner, SENSITIVE, seed=seed) if wrapped else None
    own = real_track(data) if track == "real" else synthetic_track(n)
    return own.score(learner or compose.Discard(SENSITIVE) | inner, stream, seed)


def main(bench: Bench) -> None:
    n = 1_500 if bench.quick else 10_000
    tracks = [synthetic_track(n), *([] if bench.quick else [real_track(bench.data)])]
    models = ("logistic", "C-SHIFT on logistic", "tree", "C-SHIFT on tree")
    cells = [
        Cell(_score, track=track.name, stream=stream, model=model, seed=seed, n=n)
        for track in tracks
        for stream, model, seed in itertools.product(track.streams, models, bench.seeds(3))
    ]
    specs = {"accuracy": ".3f", "gap": ".3f", "odds": ".3f", "learned": ".0%"}
    table = summarise(bench.run("tracks", cells), ["stream", "model"], specs)
    names = {"gap": "parity gap", "odds": "equalised odds", "learned": "rows learned"}
    bench.table("tracks", table.rename(columns=names))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
