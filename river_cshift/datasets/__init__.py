"""Streams with a sensitive attribute, and ways to plant a known drift in any stream."""

from .acs import ACSIncome
from .adult import Adult
from .bank import Bank
from .compas import COMPAS
from .gaussians import RotatedGaussians
from .inject import Drifted, Truth
from .lending import Lending
from .loans import Loans
from .nypd import NYPD
from .regions import Ball, Box, Region
from .sampling import random_ball, random_box
from .shifts import (
    ConceptShift,
    CorrelationShift,
    CovariateShift,
    DemographicShift,
    LabelShift,
    LocalShift,
    Shift,
    SubpopulationShift,
)

__all__ = [
    "COMPAS",
    "NYPD",
    "ACSIncome",
    "Adult",
    "Ball",
    "Bank",
    "Box",
    "ConceptShift",
    "CorrelationShift",
    "CovariateShift",
    "DemographicShift",
    "Drifted",
    "LabelShift",
    "Lending",
    "Loans",
    "LocalShift",
    "Region",
    "RotatedGaussians",
    "Shift",
    "SubpopulationShift",
    "Truth",
    "random_ball",
    "random_box",
]
