"""What a result of `msprof op` shows of a kernel: what bounds it, and how its blocks share the work."""

from collections.abc import Iterator
from typing import NamedTuple

from .._base import arrays
from .._base.records import Record, records
from .._base.wording import counted, duration, percent
from .details import Details
from .device import limit_of, pipes_of
from .sentences import WORTH_SAYING, Finding, name

_MOST_KERNELS = 3
_UNEQUAL, _LEAST_LOSS_NS = 0.15, 1_000
"""Of the launch. The cores start up to a microsecond apart, so less is no sign of unequal work."""
_DECIDING = 0.6
"""A longest block that takes less of the launch did not run all the while, so others may have followed it."""


class Imbalance(NamedTuple):
    loss_ns: int
    """What the launch would save at best, if its work were spread evenly."""
    duration_ns: int
    text: str


def launch_findings(details: Details, device: str | None) -> Iterator[Finding]:
    """Of the largest kernels. `device` is named if there are others. Shares are of the kernel time."""
    for place, kernel in enumerate(records(details.kernels[:_MOST_KERNELS])):
        if place and kernel["share"] < WORTH_SAYING:
            break
        sides, (cause, limit) = sides_of(details, kernel), limit_of(kernel)
        text = f"{name(kernel['op_name'], 64)} takes {duration(kernel['median_ns'])}"
        text += f" on {device}" if device else ""
        lines = [*_spread(kernel, len(details.kernels) > 1), *([pipes_of(kernel)] if kernel["limit"] else ())]
        if uneven := imbalance(sides):
            share = uneven.loss_ns / uneven.duration_ns
            best = duration(uneven.duration_ns - uneven.loss_ns)
            even = f"with the work spread evenly, it would take {best} at best ({percent(share)} less)"
            text += f", and its blocks are unequal: {uneven.text}"
            yield Finding("unequal_blocks", share * kernel["share"], text, [even], details.identity, kernel)
            text = f"Within its blocks, it{limit.removeprefix(' and')}" if limit else ""
        else:
            text, lines = text + limit, [*lines, *_block_lines(sides)]
        if text:
            cause = cause if kernel["limit"] else "kernel_time"
            yield Finding(cause, kernel["share"], text, lines, details.identity, kernel)


def sides_of(details: Details, kernel: Record) -> list[Record]:
    """The rows of `block_balance` for the kernel's main launch, one for each kind of core."""
    rows = records(arrays.filter(details.blocks, arrays.is_any(details.blocks["op_name"], kernel["op_name"])))
    return [row for row in rows if row["task_id"] == rows[0]["task_id"]]


def imbalance(sides: list[Record]) -> Imbalance | None:
    """Only the kind of core that ends last holds the launch up, and no longer than the other needs."""
    if not sides:
        return None
    last = max(sides, key=lambda own: own["max_ns"])
    whole = last["duration_ns"]
    loss = round(min(last["max_ns"], whole) - max(own["mean_ns"] for own in sides))
    if loss < max(_UNEQUAL * whole, _LEAST_LOSS_NS) or last["max_ns"] < _DECIDING * whole:
        return None
    blocks = f"{last['blocks']:,}" + f" on {last['core']} cores" * (len(sides) > 1)
    longest = "the longest" if last["longest_block_id"] is None else f"block {last['longest_block_id']}"
    if idle := last["idle_blocks"]:
        text = f"{idle:,} of {blocks} {'has' if idle == 1 else 'have'} next to nothing to do"
    else:
        text = f"the {blocks} take {duration(last['mean_ns'])} on average"
    return Imbalance(loss, whole, f"{text}, and {longest} takes {duration(last['max_ns'])}")


def _spread(kernel: Record, has_others: bool) -> Iterator[str]:
    parts = [f"{percent(kernel['share'])} of the kernel time"] * has_others
    if kernel["count"] > 1:
        extremes = " to ".join(dict.fromkeys(duration(kernel[own]) for own in ("min_ns", "max_ns")))
        parts.append(f"the median of {counted(kernel['count'], 'launch')} ({extremes})")
    if parts:
        yield "; ".join(parts)


def _block_lines(sides: list[Record]) -> Iterator[str]:
    if not sides:
        return
    longest, whole = max(own["max_ns"] for own in sides), sides[0]["duration_ns"]
    if sides[0]["block_num"] == 1:
        yield "it has one block, so the other cores are unused"
    if longest < _DECIDING * whole:
        yield (
            f"its longest block takes only {duration(longest)}; the rest is the cost of a launch, "
            "or blocks that wait for a free core"
        )
