"""A piece of work that can be sent to another process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from .._base.progress import Progress

T = TypeVar("T")


@dataclass(frozen=True)
class Task(Generic[T]):
    """It may be run again after its worker has died, so it must not mind what it left behind."""

    name: str
    """For messages."""
    call: Callable[[Progress], T]
    """It is pickled, and so is its result. Keep both small."""
    seconds: float
    """A rough estimate, for one core."""
    memory_bytes: int
    """The same, of its peak."""


class Lost(NamedTuple):
    """In place of the result of a task that no worker could finish."""

    reason: str


class Listener(Protocol):
    """Is told of tasks by their positions, in the thread that runs them."""

    def advanced(self, position: int, share: float) -> None: ...
    def finished(self, position: int, result: Any) -> None: ...
