"""How a command ends."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..report.model import Report

NO_HARM_FOUND, HARM_FOUND, BAD_INPUT, CRASH = range(4)


class InputError(Exception):
    """Something that the user can put right. Its message holds no individual's row."""


class NoRows(InputError):
    """A file holds no rows."""


@contextlib.contextmanager
def blame_input() -> Iterator[None]:
    """Report a ValueError, such as a setting out of range, as bad input."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


def exit_code(reports: Iterable[Report]) -> int:
    """Any alarm is harm, even a cleared one, until it is accepted. Only what was judged passes."""
    from ..report.model import NOT_ENOUGH_DATA  # late, so that `main` catches a failure to import

    reports = list(reports)
    if any(map(_has_alarm, reports)):
        return HARM_FOUND
    if any(report.verdict == NOT_ENOUGH_DATA for report in reports):
        return BAD_INPUT
    return BAD_INPUT if any(map(_over_a_limit, reports)) else NO_HARM_FOUND


def _has_alarm(report: Report) -> bool:
    kinds = [event.kind for event in report.events if event.kind in ("alarm", "accept")]
    return bool(report.n_alarms) and kinds[-1:] != ["accept"]


def _over_a_limit(report: Report) -> bool:
    """Judged from the rates, because another warning can take this one's place in the summary."""
    # Imported late, so that `--help` is quick.
    import numpy as np

    from ..data.counts import CRITERIA, MIN_COMPARED
    from ..harm.measures import Limit

    limit = Limit(report.limits.get("max_gap"), report.limits.get("min_ratio"))
    for name in CRITERIA[report.criterion]:
        known = [group.rates[name].after for group in report.groups if group.group is not None]
        if limit.is_broken(np.array([rate.value for rate in known if rate.n >= MIN_COMPARED])):
            return True
    return False
