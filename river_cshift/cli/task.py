"""What `audit` and `run` have in common: a model that is fed a log, batch by batch."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import Any, ClassVar

import pandas as pd

from ..events import Event
from ..report.model import Report
from ..settings import Harm
from .feed import Feed

_CHUNK_SIZES, _LOOKS = (250, 10_000), 200
_WARM_UPS = (100, 10_000)


class Task(abc.ABC):
    """A command's whole state, which is saved so that the command can resume."""

    title: ClassVar[str]
    batch_cells: ClassVar[int]
    model: Any

    def __init__(self, log: Feed) -> None:
        self.label, self.prediction = log.label, log.prediction
        self.inputs = [*log.features, *log.sensitive]

    @abc.abstractmethod
    def feed(self, batch: pd.DataFrame) -> None:
        """Take the next rows."""

    def subscribe(self, subscriber: Callable[[Event], object]) -> None:
        self.model.subscribe(subscriber)

    def flush(self) -> None:
        self.model.flush()

    def baseline(self) -> Report | None:
        """A report to show beside the model's."""
        return None

    def findings(self) -> list[str]:
        """Sentences to add to the report."""
        return []

    def table(self) -> list[str]:
        """Lines to print under the verdict."""
        return []


def shared_settings(log: Feed, max_gap: float | None = None) -> dict[str, Any]:
    """The arguments that the detector and both classifiers take."""
    options = log.options
    chunk_size = _clip(round(log.rows // _LOOKS, -3), _CHUNK_SIZES)
    return {
        "sensitive": log.sensitive[0] if len(log.sensitive) == 1 else tuple(log.sensitive) or None,
        "chunk_size": options.chunk_size or chunk_size,
        "warm_up": log.warm_up or _clip(log.rows // 5, _WARM_UPS),
        "harm": Harm(
            options.criterion.value,
            options.false_alarm_rate,
            horizon=log.file_rows,  # so that the rate holds for all rows of all tenants together
            max_gap=max_gap,
            min_ratio=options.min_ratio,
        ),
        "seed": options.seed,
    }


def _clip(value: int, span: tuple[int, int]) -> int:
    return min(max(value, span[0]), span[1])
