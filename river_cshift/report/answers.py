"""The seven questions that a page answers first, each in a sentence or two."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ..data.counts import CRITERIA, MIN_COMPARED
from ..harm.regions.boxes import NO_RULE
from .history import bare_model, history, version
from .impact import Impact, ranked_impacts, show_ratio
from .model import HARM, NO_HARM, NOT_ENOUGH_DATA, WARNING, Alarm, Estimate, Region, Report
from .period import Period
from .recent import Latest
from .text import RATE_NAMES
from .verdict import MIN_TESTED
from .wording import count, moment, onset, percent, points, sentence, when

_WIDE_GAP = 0.1  # pointed out even where no impact ratio is low
_NOTABLE_GAP = 0.03  # a smaller change in the gap is within what chance gives 2,000 rows
_NAMED = 2  # further groups


def answer(report: Report, baseline: Report | None = None) -> dict[str, str]:
    """Each question, with its answer."""
    standing = [alarm for alarm in report.alarms if alarm.cleared_at is None]
    standing = standing if report.verdict == HARM else []
    answers = {
        "Is there a problem now?": _problem(report, baseline, standing),
        "For whom?": _whom(report, standing),
        "How large?": _size(report, standing),
        "Since when?": _since(report, standing),
        "What was done?": _done(report),
        "Did it help?": _helped(report, baseline),
        "What next?": _next(report, baseline, standing),
    }
    return {question: " ".join(parts) for question, parts in answers.items()}


def now(report: Report) -> tuple[str, Period | Latest | None]:
    """The latest period, or else the latest rows, with their name."""
    if report.periods:
        return report.periods[-1].name, report.periods[-1]
    latest = report.latest
    return f"the latest {latest.rows if latest else 0:,} rows", latest


def compared(report: Report) -> str:
    """The rates in which the criterion compares groups."""
    names = (RATE_NAMES[name].removesuffix(" rate") for name in CRITERIA[report.criterion])
    return " or ".join(names) + " rate"


def repairs_hurt(report: Report, baseline: Report | None) -> bool:
    """Whether the latest served decisions are surely less accurate than the bare model's."""
    pair = _latest_pair(report, baseline)
    return pair is not None and _direction(pair[0].accuracy.after, pair[1].accuracy.after) < 0


def _in_all(report: Report, baseline: Report | None) -> int:
    """Whether the served decisions since the reference beat the bare model's, as `_direction`."""
    bare = bare_model(report, baseline)
    return _direction(report.accuracy.after, bare.accuracy.after) if bare else 0


def disparity(report: Report) -> str:
    """A wide difference between groups, which raises no alarm if it was always there."""
    scope, low = _low_impacts(report)
    if not low:
        if (report.gap[1] or 0) < _WIDE_GAP:
            return ""
        return (
            f"Groups may differ widely. Since the reference, the gap in {compared(report)} is "
            f"{points(report.gap[1])}. Among small groups, chance can open such a gap."
        )
    worst, sure = low[0], sum(impact.status == "below" for impact in low)
    own, top = (
        f"{percent(group.rates['selection'].after.value)} of “{group.name}”"
        for group in (worst.group, worst.highest)
    )
    return (
        f"Groups {'differ' if sure else 'may differ'} widely. {scope}, the favourable decision "
        f"went to {own} and {top}: an impact ratio of {show_ratio(worst.value)}, which is under "
        f"four fifths{'' if sure else ', though with these few rows that could be chance'}."
        + f" In all, {sure} groups are under it by more than chance explains."
        * (sure > 1)
    )


def _low_impacts(report: Report) -> tuple[str, list[Impact]]:
    """The ratios under four fifths: the latest ones, unless only all rows together are sure."""
    name, latest = now(report)
    scopes = {f"In {name}": latest, "Since the reference": report}
    found = [
        (scope, low)
        for scope, figures in scopes.items()
        if figures and (low := [i for i in ranked_impacts(figures) if i.status != "above"])
    ]
    return min(found, key=lambda each: each[1][0].status != "below", default=("", []))


def _latest_pair(report: Report, baseline: Report | None) -> tuple[Latest, Latest] | None:
    bare = bare_model(report, baseline)
    return (report.latest, bare.latest) if bare and bare.latest and report.latest else None


def _direction(own: Estimate, other: Estimate) -> int:
    """1 or -1 if one rate is above or below another by more than their intervals allow, else 0."""
    if own.value is None or other.value is None:
        return 0
    reach = math.hypot(*(((e.high or 0) - (e.low or 0)) / 2 for e in (own, other)))
    return (own.value > other.value + reach) - (own.value < other.value - reach)


def _worst(standing: list[Alarm]) -> Region:
    return max((alarm.harmful[0] for alarm in standing), key=lambda region: region.harm_score)


def _problem(report: Report, baseline: Report | None, standing: list[Alarm]) -> Iterator[str]:
    if standing:
        still = f"still open {when(report, report.rows)}"
        if len(standing) == 1:
            yield f"Yes. An alarm raised {when(report, standing[0].row)} is {still}."
        else:
            yield f"Yes. {len(standing)} alarms are {still}."
    else:
        yield report.summary
        if report.verdict == NOT_ENOUGH_DATA:
            yield "This is not a pass."
    if report.periods and (last := report.periods[-1]).verdict != report.verdict:
        found = "Harm was open for part of it." if last.verdict == HARM else last.summary
        yield f"For {last.name} alone: {found[0].lower()}{found[1:]}"
    if repairs_hurt(report, baseline):
        yield "The repairs are costing accuracy."
    scope, low = _low_impacts(report)
    if low and low[0].status == "below":
        yield f"{scope}, groups differ widely."


def _last_ended(report: Report) -> Alarm | None:
    ended = [alarm for alarm in report.alarms if alarm.cleared_at is not None]
    return max(ended, key=lambda alarm: alarm.cleared_at or 0, default=None)


def _people(region: Region) -> str:
    who = f"“{region.group}”" if region.group else "everyone"
    if region.rule == "all rows":
        return f"{who}, across all kinds of case"
    where = "a small cluster" if region.rule == NO_RULE else f"the region “{region.rule}”"
    return f"{who} in {where} ({percent(region.share)} of rows)"


def _figures(region: Region) -> str:
    there = "" if region.rule == "all rows" else ", in that region"
    finding = str(region.finding).removesuffix(f" where {region.rule}")
    if region.harm == "limit" and region.evidence:  # its sentence has no figures
        rates = [percent(change.after.value) for change in region.evidence.values()]
        finding += f" ({' against '.join(rates[:2])})"
    return f"{there}: {finding}."


def _whom(report: Report, standing: list[Alarm]) -> Iterator[str]:
    if standing:
        worst, regions = _worst(standing), [r for alarm in standing for r in alarm.harmful]
        yield sentence(_people(worst))
        groups = list(dict.fromkeys(r.group for r in regions if r.group not in (None, worst.group)))
        if len(regions) > 1:
            named = " and ".join(f"“{group}”" for group in groups[:_NAMED])
            yield f"See {count(len(regions) - 1, 'more finding')} below" + (
                f", on {named}{' and others' * (len(groups) > _NAMED)}." if groups else "."
            )
        return
    if low := _low_impacts(report)[1]:
        ratio, sure = show_ratio(low[0].value), low[0].status == "below"
        yield (
            f"No open alarm names anyone, but “{low[0].group.name}” gets the favourable decision "
            f"at {ratio} of the highest rate{'' if sure else ', which could be chance'}."
        )
    else:
        unknown = report.verdict == NOT_ENOUGH_DATA
        yield "It is not known." if unknown else "No open alarm names anyone."
    if ended := _last_ended(report):
        yield f"The last harm was to {_people(ended.harmful[0])}."


def _size(report: Report, standing: list[Alarm]) -> Iterator[str]:
    if standing:
        yield f"At the alarm{_figures(_worst(standing))}"
    elif ended := _last_ended(report):
        yield f"At that past alarm{_figures(ended.harmful[0])}"
    name, accuracy = now(report)[0], report.latest.accuracy.after if report.latest else None
    if report.periods:
        # Labels come late, so the latest period may have none yet.
        labelled = [p for p in report.periods if p.accuracy.n >= MIN_COMPARED]
        last = (labelled or report.periods)[-1]
        if last is not report.periods[-1]:
            yield f"{name} has too few labels so far."
        name, accuracy = last.name, last.accuracy
    if accuracy is None or accuracy.value is None:
        yield "There are too few recent labels to tell the accuracy."
        return
    was = report.accuracy.before.value
    against = "" if was is None else f", against {percent(was)} in the reference"
    yield f"In {name}, overall accuracy is {accuracy}{against}."


def _since(report: Report, standing: list[Alarm]) -> Iterator[str]:
    if standing:
        first, worst = min(standing, key=lambda alarm: alarm.start), _worst(standing)
        own = next(alarm for alarm in standing if alarm.harmful[0] is worst)
        yield f"Since about {onset(report, own)}."
        if first is not own:
            yield f"The oldest open harm dates from about {onset(report, first)}."
    elif last := _last_ended(report):
        yield (
            f"The last harm ran from about {onset(report, last)} to "
            f"{moment(report, last.cleared_at or 0)}."
        )
        if any(last.row in event.evidence.get("alarm_rows", ()) for event in report.events):
            yield "It was then accepted as normal, and was not shown to have gone."
        if report.n_alarms > 1:
            yield f"There were {report.n_alarms:,} alarms in all."
    elif report.rows > report.warm_up:
        yield f"No alarm from {moment(report, report.warm_up)} to {moment(report, report.rows)}."
    else:
        yield "Testing has not begun: the rows so far are the reference."


def _done(report: Report) -> Iterator[str]:
    accepted = [event for event in report.events if event.kind == "accept"]
    if accepted:
        yield f"The state {when(report, accepted[-1].row)} was accepted as normal."
    if "learned" not in report.labels:
        yield f"{'No repair' if accepted else 'Nothing'}: decisions are watched here, not changed."
        return
    changes = [entry.last for entry in history(report) if "version" in entry.last.evidence]
    if changes:
        times = "once," if version(report) == 1 else f"{version(report):,} times, last"
        yield f"What is served has changed {times} {when(report, changes[-1].row)}."
    n = len(report.corrections)
    yield f"{count(n, 'correction') if n else 'No correction'} {'are' if n > 1 else 'is'} in force."
    if report.labels["learned"]:
        yield f"The model has learned {count(report.labels['learned'], 'row')}."


def _helped(report: Report, baseline: Report | None) -> Iterator[str]:
    if (model := bare_model(report, baseline)) is None:
        repaired = report.corrections or version(report)
        yield "It is not known." if repaired else "There is no repair to judge."
        return
    first = next((e.row for e in report.events if e.evidence.get("version") == 1), 0)
    fresh = baseline is None and report.rows - first < MIN_TESTED
    if fresh or (pair := _latest_pair(report, baseline)) is None:
        yield "It is too early to tell."
        return
    (served, bare), figures = pair, []
    own, other = served.accuracy.after, bare.accuracy.after
    accuracy, gap = _direction(own, other), 0
    if own.value is not None and other.value is not None:
        figures.append(
            f"accuracy is {percent(own.value, 1)} as served and {percent(other.value, 1)} for the "
            "bare model"
        )
    if served.gap is not None and bare.gap is not None:
        gap = (served.gap < bare.gap - _NOTABLE_GAP) - (served.gap > bare.gap + _NOTABLE_GAP)
        figures.append(f"the gap is {100 * served.gap:.1f} against {points(bare.gap)}")
    if not figures:
        yield "There are too few recent labels to tell."
        return
    # A gap has no interval here, so on its own it never makes a plain yes or no.
    in_all = _in_all(report, baseline)
    lead = {1: "Yes", -1: "No", 0: {1: "Earlier, yes", -1: "No", 0: "Not clearly"}[in_all]}
    yield lead[accuracy] + (", for accuracy." if gap and gap != accuracy else ".")
    yield sentence(f"in the latest {served.rows:,} rows, {'; '.join(figures)}")
    if in_all and in_all != accuracy:
        own, other = report.accuracy.after, model.accuracy.after
        yield (
            f"Since the reference, accuracy is {percent(own.value, 1)} against "
            f"{percent(other.value, 1)}."
        )


def _next(report: Report, baseline: Report | None, standing: list[Alarm]) -> Iterator[str]:
    steps = []
    if faults := [change.name for change in report.changes if change.fault]:
        steps.append(f"Check the feed of “{faults[0]}”.")
    if any("waiting for approval" in note for note in report.notes):
        steps.append("Approve or reject the repair that is waiting.")
    if repairs_hurt(report, baseline) or _in_all(report, baseline) < 0:
        steps.append("Review the repairs: roll back, or serve the bare model.")
    if standing and _worst(standing).harm == "limit":
        steps.append("Review why that group is below the limit, and correct the decisions.")
    elif standing:
        steps.append("Find the cause. Then fix the model, or accept the change as normal.")
    elif report.verdict == NOT_ENOUGH_DATA:
        steps.append("Supply what is missing, and look again.")
    elif report.verdict == WARNING:
        steps.append("Look into the warning, and check again soon.")
    if not standing and disparity(report):
        steps.append("Review the difference between groups.")
    if report.verdict == NO_HARM and (
        report.latest is None or report.latest.accuracy.after.n < MIN_COMPARED
    ):
        steps.append("Bring in labels, so that accuracy can be checked.")
    yield from steps or ["Keep monitoring."]
