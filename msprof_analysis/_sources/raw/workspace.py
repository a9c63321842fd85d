"""What each step of the decoder gets: a folder, the results of other steps, and a place for findings."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from ..._base.problems import Problem, ProblemKind, warning
from ..discovery import Capture
from ..folder import Folder
from ..in_memory import Cache
from ..store import Findings, Loss
from .spill import Spill

T = TypeVar("T")

_FIRST_DRIVER_WITH_FLIPS = 467473


@dataclass(frozen=True)
class Workspace:
    capture: Capture
    folder: Folder
    _cache: Cache
    _spill: Spill | None = None
    """Only a large profile has one."""
    _reports: dict[tuple[Problem | None, Loss | None], None] = field(default_factory=dict)

    def at(self, folder: Folder) -> "Workspace":
        return replace(self, folder=folder)

    @property
    def host(self) -> "Workspace":
        return self.at(self.capture.host_side)

    @property
    def has_flips(self) -> bool:
        """Whether the driver reports where task ids wrap around."""
        info = self.folder.info
        return bool(info.text("drvVersion")) and info.integer("drvVersion") >= _FIRST_DRIVER_WITH_FLIPS

    def once(self, step: Callable[["Workspace"], T]) -> T:
        """The result of a step on this folder. Its findings pass to everything that is built on it."""

        def run() -> tuple[T, Workspace]:
            own = replace(self, _reports={})
            return self.keep(step(own)), own

        result, own = self._cache.get((self.folder.path, step), run)
        self._reports.update(own._reports)
        return result

    def keep(self, value: T) -> T:
        """For arrays that are held while other work goes on. They must not be changed afterwards."""
        return self._spill.moved(value) if self._spill else value

    def evict(self) -> None:
        """Call it now and then during long work on arrays that are kept."""
        if self._spill:
            self._spill.evict()

    @contextmanager
    def meanwhile(self, step: Callable[["Workspace"], object]) -> Iterator[None]:
        """Work out a step on another thread. Its result, or its error, is for a later `once` to get."""
        with ThreadPoolExecutor(1, "decode") as thread:
            thread.submit(replace(self, _reports={}).once, step)
            yield

    def warn(self, kind: ProblemKind, file: Path, message: str, count: int | None = None) -> None:
        self._reports[warning(kind, file, message, count), None] = None

    def lose(self, loss: Loss, file: Path | None = None, message: str = "") -> None:
        """Count records that give no row. Without a file, that is routine and no problem."""
        if loss.rows:
            self._reports[loss.as_problem(file, message) if file else None, loss] = None

    @property
    def findings(self) -> Findings:
        return Findings([p for p, _ in self._reports if p], [loss for _, loss in self._reports if loss])
