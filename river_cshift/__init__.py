"""Keep a river classifier accurate and fair as data drifts."""

from .detector import CShiftDetector
from .events import Event
from .settings import Harm, Regions, Repair

__all__ = ["CShiftDetector", "Event", "Harm", "Regions", "Repair"]
