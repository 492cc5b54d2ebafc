"""Stage 2: regions of the feature space."""

from .linkage import complete_linkage
from .merge import Clusters, merge
from .threshold import choose_threshold

__all__ = ["Clusters", "choose_threshold", "complete_linkage", "merge"]
