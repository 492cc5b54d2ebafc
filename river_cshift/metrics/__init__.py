"""Streaming fairness metrics. Each is NaN, and prints as "undefined", while data is lacking."""

from .base import FairnessMetric
from .entropy import GeneralizedEntropyIndex, TheilIndex
from .errors import (
    AccuracyDifference,
    AverageOddsDifference,
    ConditionalUseAccuracyDifference,
    EqualizedOddsDifference,
    EqualizedOddsDistance,
    EqualOpportunityDifference,
    TreatmentEqualityDifference,
)
from .parity import (
    DemographicParityDifference,
    DemographicParityDistance,
    DemographicParityRatio,
    DisparateImpact,
)

__all__ = [
    "AccuracyDifference",
    "AverageOddsDifference",
    "ConditionalUseAccuracyDifference",
    "DemographicParityDifference",
    "DemographicParityDistance",
    "DemographicParityRatio",
    "DisparateImpact",
    "EqualOpportunityDifference",
    "EqualizedOddsDifference",
    "EqualizedOddsDistance",
    "FairnessMetric",
    "GeneralizedEntropyIndex",
    "TheilIndex",
    "TreatmentEqualityDifference",
]
