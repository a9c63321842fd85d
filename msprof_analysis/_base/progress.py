"""How long work tells how far it is, and what it comes across."""

import threading
from collections.abc import Callable, Sequence

Progress = Callable[[float], None]
"""Is called with the share of the work that is done, from 0 to 1."""

Warn = Callable[[str], None]


class Meter:
    """Turns the progress of parts, which have these weights, into that of the whole. It never goes back."""

    def __init__(self, weights: Sequence[float], progress: Progress | None) -> None:
        self._progress = progress
        # Whole numbers, so that their sum ends at exactly 1.
        scale = 2**40 / (sum(weights) or 1)
        self._weights = [int(weight * scale) + 1 for weight in weights]
        self._done_by_part = [0] * len(weights)
        self._done, self._total = 0, sum(self._weights)
        self._lock = threading.Lock()

    def update(self, part: int, share: float) -> None:
        if self._progress:
            with self._lock:
                gain = max(int(share * self._weights[part]) - self._done_by_part[part], 0)
                self._done_by_part[part] += gain
                self._done += gain
                self._progress(self._done / self._total)
