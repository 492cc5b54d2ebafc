"""Keep a river classifier accurate and fair as data drifts."""

from .active import ActiveCShiftClassifier
from .classifier import CShiftClassifier
from .detector import CShiftDetector
from .events import Event
from .settings import Harm, Regions, Repair

__all__ = [
    "ActiveCShiftClassifier",
    "CShiftClassifier",
    "CShiftDetector",
    "Event",
    "Harm",
    "Regions",
    "Repair",
]
