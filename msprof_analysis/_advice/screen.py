"""Advice as text for a terminal. The report shows the same sentences."""

from collections.abc import Iterable, Iterator

from .._base.problems import ProblemKind, Severity
from .._base.records import Record, records
from .._base.wording import aligned, counted, duration, fine_percent, listed, percent, printable, shortened
from .._summary import problem_lines, wrapped
from .._view import Identity, RunProblem, has_start_times
from .estimates import gain_of
from .of_run import RunAdvice

CAVEAT = "Gains are estimates by replay. None has been checked against a real capture taken after its fix."
_HEIGHT = 42
_PATH = {"other_ranks": "waiting for other ranks", "host": "the host"}
_WASTEFUL = 0.01


def screen(runs: list[RunAdvice], problems: list[RunProblem], top: int | None) -> str:
    warnings = [*problem_lines([own for own in problems if _is_news(own)], [own.run for own in runs])]
    sections: list[Iterable[str]]
    if len(runs) > 1:
        sections = [
            [f"{len(runs):,} runs. Look into one with --run LABEL or --latest."],
            _run_lines(runs),
            wrapped(CAVEAT) if any(has_start_times(own.run) for own in runs) else [],
        ]
    else:
        [own] = runs
        head, facts, notes = (
            [line for text in texts for line in wrapped(text)]
            for texts in ([headline(own)], fact_lines(own), note_lines(own))
        )
        room = _HEIGHT - len(head) - len(facts) - len(notes) - len(warnings) - 4
        sections = [head, _advice_lines(own, top, room), facts, notes]
    return "\n\n".join(text for lines in (*sections, warnings) if (text := "\n".join(map(printable, lines))))


def _is_news(problem: RunProblem) -> bool:
    """What a capture lacks is told by the rules that it stops, and the profiler's pauses by their own."""
    return problem.severity is not Severity.NOTE and problem.kind is not ProblemKind.PROFILER_OVERHEAD


def headline(advice: RunAdvice) -> str:
    if not has_start_times(advice.run):
        found = counted(len(advice.hints), "hint") if advice.hints else "no hint"
        return (
            f"The counters give {found}. No gain is estimated, since msprof op records no timeline to replay."
        )
    if not advice.main or not advice.main["measured_ns"]:
        return "Without kernels that have start times, nothing can be replayed or advised."
    device, count = advice.main, len(advice.advice)
    time = f"{counted(device['steps'], 'step')} of " * bool(device["steps"]) + duration(device["measured_ns"])
    time += " in all" * (device["steps"] > 1) + f" on {advice.run.label_of(Identity.of(device))}"
    if not count:
        return f"No rule finds a fix that would save 0.5% of {time}."
    if advice.together["gain_ns"] is None:
        return f"{counted(count, 'possible fix')} for {time}, without estimates."
    fixes = "One fix" if count == 1 else f"{count} fixes together"
    return f"{fixes} would save {gain_of(advice.together)} of {time}."


def place_line(advice: RunAdvice, row: Record) -> str:
    found = row["found_on"] if len(advice.devices) > 1 and row["id"] != "late_rank" else []
    return "; ".join(
        filter(None, [*(own and shortened(own, 60) for own in row["place"].values()), listed(found, 3)])
    )


def _in_full(advice: RunAdvice, number: str, row: Record) -> list[str]:
    lines = [f"{number:<3}{row['id']}: {gain_of(row)}", *wrapped(row["evidence"], "   ")]
    lines += wrapped(f"where: {place}", "   ") if (place := place_line(advice, row)) else []
    return [
        *lines,
        *(f"     {line}" for line in row["fix"].splitlines()),
        *wrapped(f"risk: {row['risk']}", "   "),
    ]


def _advice_lines(advice: RunAdvice, top: int | None, room: int) -> Iterator[str]:
    rows = [(f"{number}.", row) for number, row in enumerate(advice.advice, 1)]
    rows += [("-", row) for row in advice.hints]
    room -= len(rows) + 1
    for place, (number, row) in enumerate(rows):
        lines = _in_full(advice, number, row)
        room -= len(lines) - 1
        if place and (room < 0 if top is None else place >= top):
            yield from (f"{own:<3}{rest['id']}: {gain_of(rest)}" for own, rest in rows[place:])
            yield f"   --top {len(rows)} shows these in full"
            return
        yield from lines


def fact_lines(advice: RunAdvice) -> Iterator[str]:
    """The replay, the critical path and the use of the cube unit, on the main device."""
    if not (device := advice.main):
        return
    times = {"replayed": "replayed_ns", "host floor": "host_floor_ns", "device floor": "device_floor_ns"}
    if device["measured_ns"]:
        known = (
            f"{name} {duration(device[key]) if device[key] is not None else 'unknown'}"
            for name, key in times.items()
        )
        yield f"measured {duration(device['measured_ns'])}, {', '.join(known)}"
    if path := device["critical_path"]:
        total = sum(path.values())
        yield "critical path: " + ", ".join(
            f"{_PATH.get(own, own)} {percent(ns / total)}" for own, ns in path.items() if 200 * ns >= total
        )
    if device["flops"] is not None:
        yield _utilisation(device)
    shapes = records(advice.shapes[:2]) if advice.shapes is not None else []
    if shapes := [own for own in shapes if (own["wasted_ns"] or 0) >= _WASTEFUL * device["measured_ns"]]:
        named = (
            f"{own['op_type']} of {shortened(own['input_shapes'] or '', 32)} by {duration(own['wasted_ns'])}"
            for own in shapes
        )
        yield f"farthest from the roofline: {', '.join(named)}"


def _utilisation(device: Record) -> str:
    line = (
        f"{device['flops'] / 1e9:,.4g} GFLOP"
        if device["flops"] < 1e12
        else f"{device['flops'] / 1e12:,.2f} TFLOP"
    )
    if device["mfu"] is not None:
        peak = f"{device['peak_flops_per_s'] / 1e12:,.1f} TFLOP/s"
        line = f"MFU {fine_percent(device['mfu'])}: {line}, at a 16-bit peak of {peak}"
        if device["typed_mfu"] and abs(device["typed_mfu"] / device["mfu"] - 1) > 0.1:
            line += f"; {fine_percent(device['typed_mfu'])} at the peaks of the types used"
    unknown = device["unknown_flops_share"]
    return line + (
        f"; the work of {percent(unknown)} of the cube kernels' time is unknown" if unknown else ""
    )


def note_lines(advice: RunAdvice) -> Iterator[str]:
    yield from advice.notes
    if advice.main and advice.main["flops"] is not None and advice.main["assumed"]:
        yield " ".join(advice.main["assumed"]).replace("name the chip", "name it with --chip")
    for own in advice.not_run:
        yield f"Not checked without {own['lack']} ({own['remedy']}): {', '.join(own['rules'])}."
    if advice.together["gain_ns"]:
        yield CAVEAT


def _run_lines(runs: list[RunAdvice]) -> list[str]:
    rows = [["run", "time", "all fixes", "the largest"]]
    for own in runs:
        time = duration(own.main["measured_ns"]) if own.main and own.main["measured_ns"] else "-"
        gains = (
            [gain_of(own.together), f"{own.advice[0]['id']}: {gain_of(own.advice[0])}"]
            if own.advice
            else ["-", "-" if has_start_times(own.run) else listed(row["id"] for row in own.hints) or "-"]
        )
        rows.append([printable(own.run.label), time, *gains])
    return aligned(rows, right={1})
