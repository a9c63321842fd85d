"""The tables that people read, as rows of text. The first row is the header."""

from collections.abc import Iterator
from dataclasses import replace

from .._base.records import Record
from .._base.wording import counted, duration, listed, percent, shortened
from .change import KERNEL_KINDS, REPLACED, Amount, Change
from .explanation import Explanation
from .findings import signed, signed_range
from .labels import sizes_of
from .noise import LEAST_SHARE, TOTAL_SHIFT

Table = list[list[str]]

_MOST_CHANGES, _MOST_NAMED = 10, 3
_DIFFERENCES = {
    "input_shapes": "shapes",
    "input_data_types": "types",
    "input_formats": "formats",
    "task_type": "runs on",
    "block_num": "blocks",
    "frequency_mhz": "MHz",
    "beside_collectives": "beside a collective",
    "busiest_pipe": "busiest pipe",
}


def _without_empty_columns(table: Table) -> Table:
    used = [column for column in range(len(table[0])) if any(row[column] for row in table[1:])]
    return [[row[column] for column in used] for row in table]


def run_table(runs: list[Record]) -> Table:
    units = list(dict.fromkeys(own["unit"] for own in runs if own["unit"]))
    noun = units[0] if len(units) == 1 else "time"
    has_parts = any(own["step_ns"] != own["compute_ns"] for own in runs)
    has_collectives = any(own["exposed_communication_ns"] for own in runs)

    def cells(run: Record) -> list[str]:
        if run["step_ns"] is None:
            return [run["label"], "no data", *[""] * 9]
        parts = [
            run[name] if has_parts else None for name in ("compute_ns", "exposed_communication_ns", "free_ns")
        ]
        parts[1] = parts[1] if has_collectives else None
        return [
            run["label"],
            duration(run["step_ns"]),
            "" if run["spread"] is None else f"{run['spread']:.1%}",
            "" if run["ratio"] is None else f"{run['ratio']:.2f}x",
            f"{run['count']:,}" if len(units) == 1 else counted(run["count"], run["unit"]),
            f"{run['kernels']:,g}",
            *("" if ns is None else duration(ns) for ns in (*parts, run["period_ns"])),
            f"{run['limit']} {percent(run['limit_ratio'])}" if run["limit"] else "",
        ]

    header = ["run", "whole run" if noun == "run" else noun, "spread", "ratio", "measured", "kernels"]
    header += ["compute", "exposed comm", "free", "begins every", "busiest pipe"]
    return _without_empty_columns([header, *map(cells, runs)])


def grid_table(runs: list[Record]) -> Table:
    """Variants by sizes, with each one's ratio to the first of its size."""
    sizes = sizes_of(runs)
    rows: dict[str, dict[str, str]] = {own["variant"]: dict.fromkeys(sizes, "") for own in runs}
    for run in runs:
        ratio = "" if run["ratio_at_size"] is None else f" {run['ratio_at_size']:5.2f}x"
        rows[run["variant"]][run["size"]] = (
            "no data" if run["step_ns"] is None else duration(run["step_ns"]) + ratio
        )
    return [["variant", *sizes], *([variant, *cells.values()] for variant, cells in rows.items())]


def shown_changes(explanation: Explanation, noun: str, width: int) -> list[tuple[str, Amount]]:
    """The largest changes, and the rest in a few sums, each with its text. They still add up."""
    least_ns = LEAST_SHARE * max(explanation.step.before_ns, 1)
    changes = explanation.changes
    shown = [
        own
        for own in changes
        if own.kind == REPLACED
        or not own.is_noise
        or (not own.is_of_kernels and abs(own.delta_ns) > least_ns)
    ]
    shown = shown[:_MOST_CHANGES]
    taken = set(map(id, shown))
    rest = [own for own in explanation.parts if id(own) not in taken]
    further = [own for own in rest if not own.is_noise]
    kernels = "other kernels" if any(own.is_of_kernels for own in shown) else "kernels"
    sums = {
        counted(len(further), "smaller change"): replace(Amount.of(further), noise_ns=0),
        kernels: Amount.of([own for own in rest if own.is_noise and own.is_of_kernels], TOTAL_SHIFT),
        "the rest": replace(
            Amount.of([own for own in rest if own.is_noise and not own.is_of_kernels]), least_ns=least_ns
        ),
    }
    return [
        *((own.text(noun, width), own) for own in shown),
        *(own for own in sums.items() if own[1].delta_ns),
    ]


def change_table(explanation: Explanation, noun: str, width: int) -> Iterator[tuple[list[str], str]]:
    """Each row with what there is to add about it."""
    yield [f"change in {'the' if noun == 'run' else 'a'} {noun}", "before", "after", "change", ""], ""
    for text, own in [*shown_changes(explanation, noun, width), ("total", explanation.step)]:
        times = [duration(own.before_ns), duration(own.after_ns), signed(own.delta_ns)]
        yield (
            [text, *times, "noise" if own.is_noise and own.delta_ns else ""],
            remarks(own, width) if isinstance(own, Change) else "",
        )


def remarks(change: Change, width: int) -> str:
    parts = [
        f"{_DIFFERENCES[name]} {shortened(old, width)} -> {shortened(new, width)}"
        for name, (old, new) in change.differences.items()
    ]
    if change.input_shapes and "input_shapes" not in change.differences:
        parts.insert(0, f"shapes {shortened(change.input_shapes, width)}")
    if max(len(change.before), len(change.after)) > 2:
        parts.append(
            " -> ".join(shortened(", ".join(own), 2 * width) for own in (change.before, change.after))
        )
    return "; ".join([*parts, *([f"mostly in {shortened(change.place, width)}"] if change.place else [])])


def roll_up_lines(explanation: Explanation) -> Iterator[str]:
    kernels = explanation.total(*KERNEL_KINDS)
    if kernels.is_noise and all(own.is_noise for own in explanation.parts if own.is_of_kernels):
        return
    for by, rows in explanation.roll_ups.items():
        large = [own for own in rows if 10 * abs(own["delta_ns"]) > abs(rows[0]["delta_ns"])]
        changes = [own["delta_ns"] for own in large if own["name"]]
        if by == "layer" and len(changes) > _MOST_NAMED and min(changes) * max(changes) > 0:
            yield f"by layer: {signed_range(changes)} in each of {len(changes):,} layers"
        elif changes:
            named = (f"{_name(by, own['name'])} {signed(own['delta_ns'])}" for own in large)
            yield f"by {by}: {listed(named, _MOST_NAMED)}"


def _name(by: str, name: str | None) -> str:
    if name is None:
        return f"outside the {by}s"
    return (
        f"layer {name}"
        if by == "layer"
        else shortened(name.rpartition("/")[2] if by == "module" else name, 32)
    )
