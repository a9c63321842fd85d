"""How long work tells how far it is, and what it comes across."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Is called with the share of the work that is done, from 0 to 1."""

Warn = Callable[[str], None]
