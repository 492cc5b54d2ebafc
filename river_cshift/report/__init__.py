"""What was found, for people and for programs."""

from .governance import Explanation, Proposal
from .model import Alarm, Change, Cluster, Drift, Estimate, GroupRates, Region, Report, Shift, Step
from .period import Period
from .recent import Bare, ClusterStep, Latest

__all__ = [
    "Alarm",
    "Bare",
    "Change",
    "Cluster",
    "ClusterStep",
    "Drift",
    "Estimate",
    "Explanation",
    "GroupRates",
    "Latest",
    "Period",
    "Proposal",
    "Region",
    "Report",
    "Shift",
    "Step",
]
