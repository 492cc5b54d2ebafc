"""Old alarms: as they were reported, and as findings that are followed until they clear."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...data.batch import Batch
from ...data.counts import CRITERIA
from ...data.encoder import Encoded
from ...harm.buckets import Buckets
from ...harm.findings import Finding, OpenAlarm
from ...harm.measures import Limit, Measure, tally
from ...report.model import Alarm, Region
from ...report.text import RATE_NAMES
from .regions import RecodedRegion, region_of

_SURE = 3.0  # standard errors, as when the alarm was raised


@dataclass(eq=False, kw_only=True)
class ConvertedFinding(Finding):
    """A harm whose tallies were not saved. It has gone once its level is surely below `halfway`."""

    halfway: float
    later: Buckets = field(default_factory=Buckets)

    def has_gone(self, batch: Batch[Encoded], n_classes: int, n_groups: int) -> bool:
        counts = tally(batch[self.inside(batch.features)], n_classes, n_groups)
        self.later.add(counts, 0, len(batch))
        level, spread = self.measure.level(self.later.windows())
        return bool((level + _SURE * np.sqrt(spread) < self.halfway).any())


def open_alarms(old: Any, monitor: Any, shape: tuple[int, int]) -> list[OpenAlarm]:
    """What an old monitor still followed, for a new one that has seen its rows."""
    rows, found = monitor.state().history, defaultdict[int, list[Finding]](list)
    counts = tally(rows, *shape)
    common: dict[str, Any] = {"nats": 0.0, "before": counts, "after": counts, "standard": counts}
    for harm in old.standing:
        was, region = harm.finding, region_of(harm.finding.shape)
        since = max(harm.row - int(was.length), 0)
        found[harm.row].append(
            ConvertedFinding(
                measure=Measure(was.rate, int(was.group), between_groups=harm.contrast),
                region=region and RecodedRegion(region, monitor.encoder),  # type: ignore[arg-type]
                since=since,
                earliest=since,
                halfway=float(harm.halfway),
                **common,
            )
        )
    for name, limit in old.limits.items():
        if row := limit.breached_at:
            measure = Measure(name, limit=Limit(limit.max_gap, limit.min_ratio))
            level, spread = (part[1:-1] for part in measure.levels(counts))
            worst = int((level / np.sqrt(spread)).argmax()) + 1
            measure = dataclasses.replace(measure, group=worst)
            found[row].append(Finding(measure, None, since=row, earliest=row, **common))
    return [OpenAlarm(row, found[row], onset=row) for row in sorted(found)]


def alarms_in_words(alarms: Iterable[Alarm], criterion: str) -> list[Alarm]:
    return [
        dataclasses.replace(
            alarm,
            harmful=regions_in_words(alarm.harmful, criterion),
            regions=regions_in_words(alarm.regions, criterion),
            since=max(alarm.row - alarm.rows, 0) + 1,
        )
        for alarm in alarms
    ]


def regions_in_words(regions: Iterable[Region], criterion: str) -> tuple[Region, ...]:
    """The regions, each with the `finding` that its alarm's summary had."""
    return tuple(
        dataclasses.replace(region, finding=_finding(region, criterion)) if region.harm else region
        for region in regions
    )


def _finding(region: Region, criterion: str) -> str:
    where = "" if region.rule == "all rows" else f" where {region.rule}"
    rates = " or ".join(RATE_NAMES[name] for name in CRITERIA[criterion])
    if region.harm == "limit":
        return f"the {rates} of {region.group} is below other groups' by more than the limit"
    if region.harm == "fairness":
        return f"the gap in {rates} between groups has widened{where}"
    named = (group.rates["accuracy"] for group in region.groups if group.name == region.group)
    change, whom = next(named, region.accuracy), f" for {region.group}" if region.group else ""
    if change.before.value is None or change.after.value is None:
        return f"accuracy{whom} is low{where}"
    return f"accuracy{whom} fell from {change.before.value:.0%} to {change.after.value:.0%}{where}"
