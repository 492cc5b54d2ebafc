"""Converting what version 0.1.0 saved. No old class is kept: its pickles are read as plain data."""

from .objects import convert

__all__ = ["convert"]
