"""Pictures of a report, as matplotlib axes.

Each function draws on `ax`, or on a new pyplot figure if there is none, and returns the axes.
"""

from .canvas import svg as svg
from .comparison import trade_off
from .months import periods
from .regions import clusters, harm_map
from .stream import timeline

__all__ = ["clusters", "harm_map", "periods", "timeline", "trade_off"]
