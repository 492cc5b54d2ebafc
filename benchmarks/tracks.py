"""Fairness-drift tracks, on which any river classifier can be compared with C-SHIFT."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from river import compose
from river.metrics import Accuracy

from river_cshift import CShiftClassifier, datasets, evaluate, metrics

from . import models, streams
from . import strategies as st
from .harness import Bench, Cell
from .scoreboard import scoreboard

SENSITIVE = "group"


@dataclass(frozen=True)
class Track:
    """Named streams of numbers and categories, whose sensitive attribute is called `group`."""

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


def _renamed(rows: Any, sensitive: str) -> streams.Rows:
    return [({SENSITIVE if k == sensitive else k: v for k, v in x.items()}, y) for x, y in rows]


def synthetic_track(n: int = 10_000) -> Track:
    """Generated streams that shift after `n` rows and go on for as many. It needs no data."""

    def generated(kind: Any) -> Callable[[int], streams.Rows]:
        def rows(seed: int) -> streams.Rows:
            dataset = kind(n_before=n, n_after=n, seed=seed)
            return _renamed(dataset, dataset.sensitive)

        return rows

    kinds = datasets.Lending, datasets.RotatedGaussians, datasets.Loans
    return Track("synthetic", {kind.__name__: generated(kind) for kind in kinds})


def real_track(data: Path) -> Track:
    """The repair benchmarks' streams: real shifts in time order, and shifts between states."""

    def shared(name: str) -> Callable[[int], streams.Rows]:
        return lambda seed: _renamed(
            streams.named(name, seed, data).rows, streams.sensitive_of(name)
        )

    return Track("real", {name: shared(name) for name in (*streams.IN_TIME_ORDER, *streams.PAIRS)})


def _score(track: str, stream: str, strategy: str, seed: int, n: int, data: Path) -> dict[str, Any]:
    model = models.new(models.VOWPAL if strategy == st.VOWPAL else models.ENCODED)
    if strategy == st.OURS:
        model = CShiftClassifier(model, SENSITIVE, seed=seed)
    else:
        model = compose.Discard(SENSITIVE) | model
    return (real_track(data) if track == "real" else synthetic_track(n)).score(model, stream, seed)


def main(bench: Bench) -> None:
    n = 1_500 if bench.quick else 10_000
    tracks = [*([] if bench.quick else [real_track(bench.data)]), synthetic_track(n)]
    cells = [
        Cell(_score, track=track.name, stream=stream, strategy=strategy, seed=seed, n=n)
        for track in tracks
        for stream in track.streams
        for seed in bench.seeds(streams.n_seeds(stream))
        for strategy in st.available((st.EVERY_ROW, st.VOWPAL, st.OURS), bench.quick)
    ]
    results = bench.run("tracks", cells)
    bench.table("tracks", scoreboard(results, "accuracy", "gap", "odds", "learned"))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
