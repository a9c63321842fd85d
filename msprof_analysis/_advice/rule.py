"""What a rule is: a function from a device to the fault that it finds there, or to None."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

from .._base.arrays import Ints, Mask
from .._replay import Edit
from .subject import Subject

LEAST_SHARE = 0.005


class Hit(NamedTuple):
    text: str
    """The evidence, as a sentence without its full stop."""
    matches: int
    edit: Edit | None = None
    """The fix, for the replay."""
    kernels: Ints | Mask | None = None
    calls: pa.RecordBatch | None = None
    """What matched, on the device or on the host. It gives the place in the program."""
    fix: str | None = None
    risk: str | None = None
    """In place of the rule's."""
    is_bound: bool = False
    """Whether the fix is unlikely to reach the whole gain."""
    share: float | None = None
    """The gain by a formula, for a fix that no edit can express."""
    excludes: tuple[str, ...] = ()
    """The rules whose fixes cannot be made together with this one."""
    absent_rank: tuple[int | None] | None = None
    """The number of the rank that it is about, if that is not in the input."""


class Need(NamedTuple):
    """What a capture must hold for a rule to run."""

    lack: str
    remedy: str
    is_met: Callable[[Subject], bool]


class Rule(NamedTuple):
    id: str
    check: Callable[[Subject], Hit | None]
    """Its docstring is the rule's text in the docs."""
    fix: str
    """Code or settings to paste. Everything else in it is a comment."""
    risk: str
    needs: tuple[Need, ...]
    least_share: float
    is_of_job: bool
    """Whether it is advised also about a rank that is not selected, which the selected ones wait for."""


RULES: list[Rule] = []


def rule(
    *needs: Need, fix: str, risk: str, least_share: float = LEAST_SHARE, is_of_job: bool = False
) -> Callable[[Callable[[Subject], Hit | None]], Callable[[Subject], Hit | None]]:
    """Adds the function to `RULES`, with its name as the id."""

    def register(check: Callable[[Subject], Hit | None]) -> Callable[[Subject], Hit | None]:
        RULES.append(Rule(check.__name__, check, fix, risk, needs, least_share, is_of_job))
        return check

    return register
