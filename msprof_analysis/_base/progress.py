"""How long work tells how far it is."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Is called with the share of the work that is done, from 0 to 1."""
