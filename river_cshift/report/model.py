"""What a report holds: counts and rates, never an individual's row."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..data.values import Row
from ..events import Event
from .period import Period
from .recent import Bare, ClusterStep, Latest

HARM, WARNING, NO_HARM, NOT_ENOUGH_DATA = "harm", "warning", "no harm found", "not enough data"


@dataclass(frozen=True)
class Estimate:
    """A rate with its 95% interval, from `n` rows. It is None when they are fewer than five."""

    value: float | None
    low: float | None
    high: float | None
    n: int

    def __str__(self) -> str:
        if self.value is None:
            return "undefined"
        return f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%})"


@dataclass(frozen=True)
class Index(Estimate):
    """An estimate that is not written as a percentage."""

    def __str__(self) -> str:
        if self.value is None:
            return "undefined"
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


@dataclass(frozen=True)
class Change:
    """A rate in the reference and afterwards."""

    before: Estimate
    after: Estimate

    def __str__(self) -> str:
        return f"{self.before} → {self.after}"


@dataclass(frozen=True)
class GroupRates:
    """One group's figures.

    Attributes
    ----------
    group
        The sensitive attribute's value, a tuple of values, or None for the unknown group.
    name
        The group in words, such as `"sex = F"`.
    rows_before, rows
        Its rows in the reference, and afterwards.
    rates
        `"selection"` and `"accuracy"`, and `"true_positive"` and `"false_positive"` if the
        criterion uses them. A period has all of these, and `"precision"`.
    impact_ratio
        Its selection rate after the reference, over the highest of the groups with 30 rows or more.
    impact_interval
        That ratio's 95% interval.
    """

    group: Any
    name: str
    rows_before: int
    rows: int
    rates: dict[str, Change]
    impact_ratio: float | None
    impact_interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Region:
    """A part of the feature space.

    Attributes
    ----------
    rule
        The region in the user's own features and units. A rule that starts with "roughly"
        describes a cluster or a ball; `contains` is always exact.
    harm_score
        The sum of `accuracy_harm` and `fairness_harm`. It ranks regions, from 1 down to -1, and is
        near 0 where there is no evidence of a change.
    rows, share
        How many of the examined rows it holds, and what share of them.
    position
        Its centre on the report's `axes`, or None if it holds too few rows to show.
    harm
        For a region behind an alarm: `"accuracy"`, `"fairness"`, `"limit"` or `"selection"`.
    finding
        That harm in words, as the rest of a sentence.
    group
        The name of the group that the harm concerns, if it concerns one.
    p_value
        The chance of so strong a finding within `horizon` steady rows, after allowing for every
        region, group and onset.
    evidence
        The rates behind that finding, by name: in the reference, and from the harm's start.
    """

    rule: str
    harm_score: float
    accuracy_harm: float
    fairness_harm: float
    rows: int
    share: float
    accuracy: Change
    groups: tuple[GroupRates, ...] = field(repr=False)
    position: tuple[float, float] | None = field(repr=False)
    harm: str | None
    group: str | None
    p_value: float | None
    _contains: Callable[[Row], bool] = field(repr=False, compare=False, hash=False)
    finding: str | None = field(default=None, repr=False)
    evidence: dict[str, Change] | None = field(default=None, repr=False)

    def __hash__(self) -> int:
        return hash((self.rule, self.harm_score, self.rows))

    def contains(self, x: Row) -> bool:
        """Whether a row lies in this region."""
        return self._contains(x)

    def __str__(self) -> str:
        return self.rule


@dataclass(frozen=True)
class Cluster:
    """A cluster of the live cluster model.

    Attributes
    ----------
    id
        Stays the same for as long as the cluster lasts. A merged cluster has its older part's.
    size, share
        Its rows, of which older ones count less, and their share of all.
    centre
        Each number's mean, in its own units, and each category's most common value.
    age
        The rows since it appeared.
    harm_score
        As for a `Region`, over the last 2,000 rows.
    rule
        Roughly where it lies.
    """

    id: int
    size: int
    share: float
    centre: dict[Any, Any] = field(repr=False)
    age: int
    harm_score: float
    rule: str
    _contains: Callable[[Row], bool] = field(repr=False, compare=False)

    def contains(self, x: Row) -> bool:
        """Whether this is the cluster nearest to a row."""
        return self._contains(x)


@dataclass(frozen=True)
class Drift:
    """A change that is not, or not yet, harm.

    Attributes
    ----------
    kind
        `"input"`, `"score"` or `"selection"`.
    name
        The feature, or else the kind.
    detail
        What has changed, in a sentence.
    effect
        About what share of the decisions it bears on.
    fault
        Whether an input that matters has become stuck, missing or out of range.
    """

    kind: str
    name: str
    detail: str
    effect: float
    fault: bool = False

    def __str__(self) -> str:
        return self.detail


@dataclass(frozen=True)
class Shift:
    """A kind of shift that the evidence points to.

    `kind` is `"covariate"`, `"label"`, `"concept"`, `"demographic"` or `"correlation"`.
    `size` is about what share of the rows would have to change to undo it.
    """

    kind: str
    detail: str
    size: float | None = None


@dataclass(frozen=True)
class Alarm:
    """An alarm, with the regions as they were over the `rows` rows before it.

    `since` is the estimated start of the harm: an ISO 8601 time if times were given, and otherwise
    a row's number.
    """

    row: int
    rows: int
    summary: str
    harmful: tuple[Region, ...]
    regions: tuple[Region, ...] = field(repr=False)
    axes: tuple[str, str] = field(repr=False)
    shifts: tuple[Shift, ...]
    cleared_at: int | None = None
    since: int | str | None = None

    @property
    def start(self) -> int:
        """The number of the row at which the harm is estimated to have begun."""
        return self.row - self.rows + 1


@dataclass(frozen=True)
class Step:
    """A stretch of the stream that ends at `row`. A figure is None where rows are too few."""

    row: int
    labels: int
    accuracy: float | None
    gap: float | None
    _counts: Any = field(default=None, repr=False, compare=False)  # for pooling steps in a plot


@dataclass(frozen=True, repr=False)
class Report:
    """What is known at the end of the last chunk.

    Attributes
    ----------
    verdict
        `"harm"` (an alarm has been raised and its harm has not cleared), `"warning"`,
        `"no harm found"` or `"not enough data"`.
    summary
        The verdict in plain words.
    notes
        What could not be checked, and why.
    rows, warm_up
        The rows seen, and how many of them made the first reference.
    criterion, limits
        The fairness criterion, and `max_gap` and `min_ratio` if they are set.
    regions
        All regions of the last chunk, worst first.
    harmful
        The regions behind the alarm that the last chunk raised, worst first.
    shifts
        The kinds of shift behind that alarm.
    axes
        The names of the two axes on which regions have their `position`.
    alarms, n_alarms
        The first alarm, the latest 19 and all that are open; and how many there have been.
    changes
        Shifts in the inputs, the scores and the selection rate of the latest rows, by their effect.
    accuracy, groups, gap
        Over all rows: in the first reference, and since. `gap` is by `criterion`.
    attributes
        With several sensitive attributes, each one's own groups.
    timeline
        Accuracy and gap along the stream, in at most 128 steps.
    events
        The latest events.
    labels
        Counts of labels: `received`, `waiting`, `expired`, `repeated` and `unmatched` and, from a
        classifier, rows `learned`.
    corrections
        From a classifier: the corrections in force, in words.
    settings
        The settings, as text.
    periods
        From a detector that has a `period`: each one's figures and verdict, oldest first.
    favourable, favourable_decision
        The favourable label and the favourable decision, as the user writes them.
    latest, bare
        The figures of the latest rows; and, from a classifier, those without its corrections.
    cluster_history
        The cluster model along the stream, in at most 48 steps.
    dates
        If times were given, the date of each row that the report mentions.
    """

    verdict: str
    summary: str
    notes: tuple[str, ...]
    rows: int
    warm_up: int
    criterion: str
    limits: dict[str, float]
    regions: tuple[Region, ...]
    harmful: tuple[Region, ...]
    shifts: tuple[Shift, ...]
    axes: tuple[str, str]
    alarms: tuple[Alarm, ...]
    n_alarms: int
    accuracy: Change
    gap: tuple[float | None, float | None]
    groups: tuple[GroupRates, ...]
    attributes: dict[str, tuple[GroupRates, ...]]
    timeline: tuple[Step, ...]
    events: tuple[Event, ...]
    labels: dict[str, int]
    corrections: tuple[str, ...]
    settings: dict[str, str]
    changes: tuple[Drift, ...] = ()
    periods: tuple[Period, ...] = ()
    favourable: str = "True"
    favourable_decision: str = "True"
    latest: Latest | None = None
    bare: Bare | None = None
    cluster_history: tuple[ClusterStep, ...] = ()
    dates: dict[int, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        from .text import render

        return render(self)

    def _repr_html_(self) -> str:
        from .html import fragment

        return fragment(self)

    def to_html(self, path: Any = None, **kwargs: Any) -> str:
        """The report as one self-contained page, also written to `path` if that is given."""
        from .html import page

        return page(self, path, **kwargs)

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON values."""
        return dict(plain(self))

    def to_json(self, **kwargs: Any) -> str:
        """The report as JSON. Keywords go to `json.dumps`."""
        return json.dumps(self.to_dict(), allow_nan=False, **kwargs)

    def to_csv(self, folder: Any) -> None:
        """Write the tables of periods, groups, inputs and alarms into a folder."""
        from .tables import write_tables

        write_tables(self, Path(folder))

    def to_frame(self) -> Any:
        """The regions as a pandas data frame, worst first."""
        import pandas as pd

        columns = ["rule", "harm", "harm_score", "accuracy_harm", "fairness_harm", "rows", "share"]
        records = []
        for region in self.regions:
            record = {name: getattr(region, name) for name in [*columns, "p_value"]}
            changes = {"accuracy": region.accuracy}
            changes |= {f"selection[{g.name}]": g.rates["selection"] for g in region.groups}
            for name, change in changes.items():
                record |= {
                    f"{name}_before": change.before.value,
                    f"{name}_after": change.after.value,
                }
            records.append(record)
        return pd.DataFrame(records, columns=None if records else columns)


def plain(value: Any) -> Any:
    """A report, or a part of one, as JSON values."""
    if dataclasses.is_dataclass(value):
        names = (f.name for f in dataclasses.fields(value) if not f.name.startswith("_"))
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else str(value)
