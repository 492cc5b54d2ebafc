"""Stage 5: what was found, for people and for programs."""

from .model import Alarm, Change, Estimate, GroupRates, Region, Report, Shift, Step

__all__ = ["Alarm", "Change", "Estimate", "GroupRates", "Region", "Report", "Shift", "Step"]
