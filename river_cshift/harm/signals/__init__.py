"""What is watched in each region. A new signal implements the protocol of `base`."""

from .base import Signal
from .decisions import DecisionSignal
from .errors import TRANSITIONS, ErrorSignal
from .gaps import GapSignal

__all__ = ["TRANSITIONS", "DecisionSignal", "ErrorSignal", "GapSignal", "Signal"]
