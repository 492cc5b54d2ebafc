"""The rates that raised an alarm."""

from __future__ import annotations

import numpy as np

from ..data.counts import MIN_COMPARED, Array
from ..data.groups import group_name
from ..data.schema import Schema
from ..harm.findings import Finding
from ..harm.measures import EVERYONE, matched
from .model import Change
from .rates import proportions

_RIVALS = 3  # groups shown beside one that is under a limit


def evidence(finding: Finding, name: str, accuracy: Change, schema: Schema) -> dict[str, Change]:
    """The finding's own rate, which is called `name`, for its group and those it was held to."""
    measure = finding.measure

    def change(group: int, others: bool = False, past: Array = finding.before) -> Change:
        sides = matched(past, finding.after), finding.after
        rates = (measure.rates(counts, others) for counts in sides)
        return Change(*(proportions(value[[group]], n[[group]])[0] for value, n in rates))

    def title(group: int) -> str:
        return f"{name}, {group_name(schema.groups.values[group], schema.names)}"

    if measure.group == EVERYONE:
        own = accuracy if measure.rate == "accuracy" else change(EVERYONE)
        found = {f"{name}, everyone": own}
    else:
        found = {title(measure.group): (own := change(measure.group))}
    if measure.limit is not None:
        value, n = (part[1:-1] for part in measure.rates(finding.after))
        highest = [int(g) + 1 for g in np.argsort(-value) if n[g] >= MIN_COMPARED]
        found |= {title(group): change(group) for group in highest[:_RIVALS]}
    elif measure.between_groups:
        found[f"{name}, the other groups"] = change(measure.group, others=True)
    elif not np.array_equal(finding.standard, finding.before):  # the region has no past
        held = change(measure.group, past=finding.standard).before
        found[f"{name}, against the whole reference"] = Change(held, own.after)
    return found
