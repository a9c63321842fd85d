"""What makes runs hard to compare."""

from collections import defaultdict
from collections.abc import Iterator

from .._base.records import Record
from .._base.wording import listed, shared_notes, shortened
from .findings import signed, signed_range
from .noise import ENOUGH_SAMPLES, TOTAL_SHIFT, noise_of_medians
from .study import Study
from .subjects import Figures

_FAR_MORE = 1.5


def notes(study: Study) -> Iterator[str]:
    measured = [own for own in study.figures if "step_ns" in own.row]
    yield from _setups(measured)
    yield from _units(measured)
    yield from _calls([own.row for own in measured if own.row["period_ns"] is not None])
    if (
        not study.explanation
        and len(names := {own.main_kernel for own in measured}) == 1
        and (name := names.pop())
    ):
        yield f"{shortened(name, 48)} takes most of the time in every run; --ignore leaves out a cache flush"
    if study.explanation:
        yield from _of_two(study, study.explanation.step.is_noise, *(own.row for own in measured))
    yield from shared_notes({own.row["label"]: own.notes for own in study.figures}, most=3)


def _setups(runs: list[Figures]) -> Iterator[str]:
    for name in dict.fromkeys(name for own in runs for name in own.setup):
        labels = defaultdict(list)
        for own in runs:
            labels[own.setup.get(name)].append(own.row["label"])
        values = [f"{value} in {listed(own, 2)}" for value, own in labels.items() if value]
        if len(values) > 1:
            yield f"the {name} {'differ' if name == 'counters' else 'differs'}: {'; '.join(values[:4])}"


def _units(runs: list[Figures]) -> Iterator[str]:
    labels = defaultdict(list)
    for own in runs:
        labels[own.row["unit"]].append(own.row["label"])
    if "run" in labels:
        which = "" if len(labels) == 1 else f"{listed(labels['run'], 3)}: "
        yield f"{which}measured as a whole, with any warm-up, for lack of steps that can be compared"
    if "call" in labels and "step" in labels:
        yield f"{listed(labels['step'], 3)}: a step includes idle time, unlike a call of the others"


def _calls(runs: list[Record]) -> Iterator[str]:
    """Nothing shows where one call ends, if it repeats its kernels."""
    runs = sorted(runs, key=lambda own: own["count"])
    if runs and runs[-1]["count"] >= _FAR_MORE * runs[0]["count"]:
        few, many = (f"{own['count']:,} in {own['label']}" for own in (runs[0], runs[-1]))
        yield f"the number of calls differs: {few}, {many}; a call that repeats its kernels counts as several"


def _of_two(study: Study, is_noise: bool, before: Record, after: Record) -> Iterator[str]:
    noun = after["unit"]
    if before["count"] != after["count"] and noun == "step":
        yield f"the number of measured steps differs: {before['count']:,} and {after['count']:,}"
    if min(before["count"], after["count"]) < ENOUGH_SAMPLES:
        yield f"with fewer than {ENOUGH_SAMPLES} samples, the noise is assumed to be that of real reruns"
    elif is_noise and _is_steady(before, after):
        yield "the difference is steady, but reruns can differ as much; run both again to be sure"
    if len(study.devices) > 1:
        yield _other_devices(study.devices, study.where)


def _is_steady(before: Record, after: Record) -> bool:
    apart = abs(after["step_ns"] - before["step_ns"])
    return bool(apart > max(noise_of_medians(before, after), TOTAL_SHIFT / 2 * before["step_ns"]))


def _other_devices(devices: list[Record], where: str) -> str:
    changes = [own["after_ns"] - own["before_ns"] for own in devices]
    each = signed_range(changes)
    note = (
        f"{where} is shown, since it waits least; on the {len(devices):,} devices the step changes by {each}"
    )
    others = {own["name"]: own for own in devices if own["name"] != where}
    name = max(
        others, key=lambda own: abs(others[own]["after_compute_ns"] - others[own]["before_compute_ns"])
    )
    before, after = others[name]["before_compute_ns"], others[name]["after_compute_ns"]
    if abs(after - before) > TOTAL_SHIFT * max(before, after):
        note += f", and the compute of {name} by {signed(after - before)}"
    return f"{note}; --rank or --device shows another"
