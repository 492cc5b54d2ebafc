"""What was found, for people and for programs."""

from .governance import Explanation, Proposal
from .model import Alarm, Change, Cluster, Drift, Estimate, GroupRates, Region, Report, Shift, Step
from .period import Period

__all__ = [
    "Alarm",
    "Change",
    "Cluster",
    "Drift",
    "Estimate",
    "Explanation",
    "GroupRates",
    "Period",
    "Proposal",
    "Region",
    "Report",
    "Shift",
    "Step",
]
