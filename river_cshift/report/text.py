"""A report as plain text."""

from __future__ import annotations

import textwrap

from .model import HARM, GroupRates, Region, Report

RATE_NAMES = {
    "selection": "selection rate",
    "accuracy": "accuracy",
    "true_positive": "true positive rate",
    "false_positive": "false positive rate",
    "recall": "recall",
    "precision": "precision",
}
_MAX_GROUPS = 8


def render(report: Report) -> str:
    lines = _wrap(report.summary)
    standing = [alarm for alarm in report.alarms if alarm.cleared_at is None]
    lasting = [region for alarm in standing[::-1] for region in alarm.harmful]
    harmful = report.harmful or (lasting if report.verdict == HARM else ())
    for number, region in enumerate(harmful[:5], 1):
        lines += _region(number, region)
    if len(harmful) > 5:
        lines.append(f"... and {len(harmful) - 5} more regions")
    for shift in report.shifts:
        lines += _wrap(f"{shift.kind.capitalize()} shift: {shift.detail}")
    if not report.harmful and report.rows > report.warm_up:
        lines.append("All rows, reference → since:")
        lines.append(f"   accuracy: {report.accuracy}")
        lines += _groups(report.groups, None)
    for change in report.changes[:3] if not report.harmful else ():
        lines += _wrap(f"Changed: {change}") if not change.fault else []
    for note in (*report.notes, *report.corrections):
        lines += _wrap(note)
    return "\n".join(map(printable, lines))


def printable(text: str) -> str:
    """Text from the data must not be able to move the cursor or start a line of its own."""
    return "".join(c if c.isprintable() else " " for c in text)


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(text, 92, subsequent_indent="   ")


def _region(number: int, region: Region) -> list[str]:
    return [
        f"{number}. {region.rule}",
        f"   {region.rows:,} rows ({region.share:.0%}), HarmScore {region.harm_score:.2f} "
        f"(accuracy {region.accuracy_harm:z.2f}, fairness {region.fairness_harm:z.2f})",
        f"   accuracy: {region.accuracy}",
        *_groups(region.groups, region.group if region.harm == "accuracy" else None),
    ]


def _groups(groups: tuple[GroupRates, ...], accuracy_of: str | None) -> list[str]:
    largest = sorted(groups, key=lambda g: (g.name != accuracy_of, -g.rows))[:_MAX_GROUPS]
    lines = [
        f"   {RATE_NAMES[name]}, {group.name}: {change}"
        for group in groups
        if group in largest
        for name, change in group.rates.items()
        if name != "accuracy" or group.name == accuracy_of
    ]
    hidden = len(groups) - len(largest)
    return [*lines, f"   ... and {hidden} smaller groups"] if hidden else lines
