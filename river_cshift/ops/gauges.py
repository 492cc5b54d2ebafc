"""Reports as Prometheus gauges."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from typing import Any

from ..report.model import HARM, NO_HARM, NOT_ENOUGH_DATA, WARNING, Report

_GAUGES = {
    "verdict": ("1 for the present verdict and 0 for the others.", "verdict"),
    "rows": ("Rows examined.",),
    "alarms": ("Alarms raised.",),
    "accuracy": ("Accuracy in the latest step of the timeline.",),
    "gap": ("The gap between groups in the latest step of the timeline.", "criterion"),
    "selection_rate": ("A group's share of favourable decisions since the reference.", "group"),
    "impact_ratio": ("A group's selection rate over the highest group's.", "group"),
    "labels": ("Labels, by what became of them.", "state"),
    "published_timestamp_seconds": ("When the report was published.",),
}


class Gauges:
    """Serves the latest published report of each model to Prometheus.

    A scrape reads only reports, which never change, so it cannot disturb a model that is learning
    in another thread. A figure that is undefined is NaN. Needs the `prometheus` extra.

    Parameters
    ----------
    registry
        A `prometheus_client.CollectorRegistry`. By default, the client's global one.
    """

    def __init__(self, registry: Any = None) -> None:
        try:
            import prometheus_client
        except ImportError:
            raise ImportError("Gauges needs: pip install 'river-cshift[prometheus]'") from None
        self._latest: dict[str, tuple[Report, float]] = {}
        (prometheus_client.REGISTRY if registry is None else registry).register(self)

    def publish(self, report: Report, name: str = "default") -> None:
        """Serve `report` from now on, with `name` as its `model` label."""
        if not isinstance(report, Report):
            raise TypeError(f"publish takes a model's report, got {type(report).__name__}")
        self._latest[str(name)] = report, time.time()

    def collect(self) -> list[Any]:
        """The gauges. The registry calls this at each scrape."""
        from prometheus_client.core import GaugeMetricFamily

        families = {
            name: GaugeMetricFamily(f"cshift_{name}", text, labels=["model", *labels])
            for name, (text, *labels) in _GAUGES.items()
        }
        for model, (report, moment) in self._latest.copy().items():
            families["published_timestamp_seconds"].add_metric([model], moment)
            for name, value, *labels in _samples(report):
                families[name].add_metric([model, *labels], math.nan if value is None else value)
        return list(families.values())


def _samples(report: Report) -> Iterator[tuple[Any, ...]]:
    for verdict in (HARM, WARNING, NO_HARM, NOT_ENOUGH_DATA):
        yield "verdict", float(report.verdict == verdict), verdict
    yield "rows", report.rows
    yield "alarms", report.n_alarms
    step = report.timeline[-1] if report.timeline else None
    yield "accuracy", step and step.accuracy
    yield "gap", step and step.gap, report.criterion
    for group in report.groups:
        yield "selection_rate", group.rates["selection"].after.value, group.name
        yield "impact_ratio", group.impact_ratio, group.name
    for state, count in report.labels.items():
        yield "labels", count, state
