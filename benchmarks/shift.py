"""Real shifts with every label at hand: what is gained, and how few rows need to be learned."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from . import models, streams
from . import strategies as st
from .harness import Bench, Cell
from .scoreboard import scoreboard

RIVALS = (
    *(st.EVERY_ROW, st.EVERY_ROW_REWEIGHED, st.FROZEN, st.RETRAINING),
    *(st.ENTROPY, st.VOWPAL, st.REFITTED),
)
# Each table's model and streams. The plain model reads category codes as numbers, as the paper's.
TABLES = {
    "time": (models.ENCODED, streams.IN_TIME_ORDER),
    "states": (models.ENCODED, streams.PAIRS),
    "paper": (models.PLAIN, streams.PAIRS[:1]),
}


def compare(table: str, stream: str, seed: int, quick: bool, data: Path) -> list[dict[str, Any]]:
    own, (model, _) = streams.named(stream, seed, data), TABLES[table]
    if table == "paper":
        names = [st.EVERY_ROW, st.FROZEN, st.PUBLISHED, st.OURS]
    else:
        names = [*st.available(RIVALS, quick), st.PUBLISHED, st.UNWEIGHED, st.OURS]
    runs = {name: st.play(name, own, seed, model=model) for name in names}
    n, warm_up = len(own.rows), streams.DEFAULT_WARM_UP
    same_size = (runs[st.OURS].learned * n - warm_up) / (n - warm_up)
    for name in (st.RANDOM, st.RANDOM_REWEIGHED):
        runs[name] = st.play(name, own, seed, same_size, model)
    return [{"strategy": name, **served.scores()} for name, served in runs.items()]


def main(bench: Bench) -> None:
    cells = [
        Cell(compare, table=table, stream=stream, seed=seed, quick=bench.quick)
        for table, (_, names) in TABLES.items()
        for stream in ([streams.GENERATED] if bench.quick else names)
        for seed in bench.seeds(streams.n_seeds(stream))
    ]
    measures = "accuracy", "lead", "gap", "odds", "learned", "learned_of_scored"
    for table, results in bench.run("shift", cells).groupby("table", sort=False):
        bench.table(f"shift-{table}", scoreboard(results, *measures))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
