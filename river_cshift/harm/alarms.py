"""Which findings make a new alarm, and which belong to one that is open."""

from __future__ import annotations

from ..data.batch import Batch
from ..data.encoder import Encoded
from .findings import Finding, Look, OpenAlarm

_SAME_PLACE = 0.15  # of the smaller of two regions, shared with the other


class Alarms:
    """One change gives one alarm, which stays open until all of its harm has gone."""

    def __init__(self) -> None:
        self.open: list[OpenAlarm] = []

    @property
    def findings(self) -> list[Finding]:
        return [finding for alarm in self.open for finding in alarm.findings]

    def follow(self, batch: Batch[Encoded], shape: tuple[int, int], look: Look) -> list[Finding]:
        """Take in rows, close the alarms that they clear, and return the findings that are gone."""
        gone = [finding for finding in self.findings if finding.has_gone(batch, *shape)]
        for alarm in self.open:
            alarm.findings = [finding for finding in alarm.findings if finding not in gone]
        look.cleared += [alarm.row for alarm in self.open if not alarm.findings]
        self.open = [alarm for alarm in self.open if alarm.findings]
        return gone

    def explains(self, finding: Finding) -> bool:
        """Whether a finding over all rows says no more than an open one does."""
        return any(_explains(alarm, f, finding) for alarm in self.open for f in alarm.findings)

    def add(self, finding: Finding, rows: Encoded, row: int, look: Look) -> None:
        """Raise an alarm for a finding, unless it is part of a change that has one."""
        if self.explains(finding):
            return
        alarm = next((a for a in self.open[::-1] if a.row == row or _same(a, finding, rows)), None)
        if alarm is None:
            alarm = OpenAlarm(row, [], (finding.since + row) // 2)
            self.open.append(alarm)
        alarm.findings.append(finding)
        if alarm.row == row:
            look.alarm = True
            look.raised.append(finding)
        else:
            look.joined.append((alarm.row, finding))


def _explains(alarm: OpenAlarm, known: Finding, finding: Finding) -> bool:
    ours, theirs = finding.measure, known.measure
    if finding.region is not None or ours.harm != theirs.harm:
        return False
    if finding.earliest <= alarm.onset and ours.limit is None:
        return True
    # An open harm moves its rate over all rows too. A later change has evidence of its own.
    if finding.change is None:
        return ours.subject == theirs.subject
    return known.region is None and finding.is_no_worse_than(known)


def _same(alarm: OpenAlarm, finding: Finding, rows: Encoded) -> bool:
    """Whether a finding is more of an alarm's change, by when and where it began."""
    inside, measure = finding.inside(rows), finding.measure
    for known in alarm.findings:
        if measure.limit or known.measure.limit:
            continue
        alike, theirs = known.measure.harm == measure.harm, known.inside(rows)
        if alike and known.earliest <= finding.since <= alarm.onset:
            return True
        if known.change is not None:
            theirs = theirs | (known.change.posterior.chances(rows).sum(axis=1) > 0.1)
        touches = (inside & theirs).sum() >= _SAME_PLACE * min(inside.sum(), theirs.sum())
        if known.region is None:
            more = finding.is_no_worse_than(known)
        else:  # What one region's edges leave out shows later, and its onset is hard to tell.
            more = alike and inside.sum() < 2 * theirs.sum()
        if touches and (finding.earliest <= alarm.onset or more):
            return True
    return False
