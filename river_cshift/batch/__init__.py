"""C-SHIFT for scikit-learn models: on batches, and inside a stream."""

from .adapter import SklearnClassifier
from .distance import Performance, performance, performance_distance
from .estimator import CShift

__all__ = ["CShift", "Performance", "SklearnClassifier", "performance", "performance_distance"]
