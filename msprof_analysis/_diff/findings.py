"""The sentences with which the explanation of two runs begins."""

from collections import defaultdict
from collections.abc import Iterator
from math import ceil

from .._base.records import Record
from .._base.wording import counted, duration, listed, percent, shortened
from .change import (
    ADDED,
    FASTER,
    IDLE,
    OVERLAP,
    REMOVED,
    REPLACED,
    SLOWER,
    TRANSFER,
    WAITING,
    Amount,
    Change,
)
from .explanation import Explanation
from .noise import ENOUGH_SAMPLES, TOTAL_SHIFT

_HOST_BOUND, _MOSTLY_IDLE = 0.15, 0.25
_OTHER_PACE, _OTHER_BALANCE = 0.25, 0.1
_MOST, _NEARLY_ALL = 0.5, 0.9
_GROUPS = {
    SLOWER: "kernels that got slower",
    FASTER: "kernels that got faster",
    ADDED: "added kernels",
    REMOVED: "removed kernels",
    REPLACED: "replaced kernels",
    OVERLAP: "how far kernels run side by side",
    TRANSFER: "communication",
    WAITING: "communication",
    IDLE: "idle time",
}
_PAUSES = (_GROUPS[WAITING], _GROUPS[IDLE])


def signed(ns: float) -> str:
    return f"+{duration(ns)}" if ns > 0 else duration(ns)


def signed_range(changes: list[int]) -> str:
    return " to ".join(dict.fromkeys([signed(min(changes)), signed(max(changes))]))


def losses(labels: list[str]) -> Iterator[str]:
    """It comes first, since what a capture has lost looks just like work that was saved."""
    if labels:
        runs = f"{'runs' if labels[1:] else 'run'} {listed((shortened(own, 40) for own in labels), 3)}"
        yield f"Kernels or records of the {runs} are lost, so a difference may come from that."


def findings(
    explanation: Explanation, of_means: Explanation | None, runs: list[Record], where: str
) -> list[str]:
    on = f" on {where}" if where else ""
    step, noun = explanation.step, runs[1]["unit"]
    beyond = [own for own in explanation.changes if not own.is_noise]
    paces = [own["period_ns"] for own in runs] if all(own["period_ns"] for own in runs) else []
    has_other_pace = bool(paces) and max(paces) - min(paces) > abs(step.delta_ns) + _OTHER_PACE * max(paces)
    sentences = list(_of_means(of_means, explanation, noun, on)) if of_means else []
    is_unsure = any(not own["has_start_times"] and own["count"] < ENOUGH_SAMPLES for own in runs)
    is_unsure &= step.is_noise and abs(step.delta_ns) > TOTAL_SHIFT * step.before_ns
    if (
        explanation.has_same_work
        and explanation.has_same_times
        and not (of_means or has_other_pace or is_unsure)
    ):
        subject = "The device's work" if any(own.kind == IDLE for own in beyond) else "The program"
        work = _same_work(runs[1], noun)
        sentences.append(f"{subject} did not change{on}, as far as the captures show: {work}.")
    subject = "The run" if noun == "run" else f"The median {noun}" if of_means else f"A {noun}"
    sentences.append(_step(step, runs, subject + on * (not sentences)))
    if is_unsure:
        sentences.append("So few launches cannot tell; profile more with msprof op --launch-count.")
    host_bound = [] if explanation.has_same_times or paces else list(_host_bound(explanation, runs))
    if beyond or (step.delta_ns and not of_means):
        sentences += _causes(explanation, beyond, noun, bool(host_bound))
    if beyond and beyond[0].cause == "ranks" and beyond[0].delta_ns > 0 and explanation.has_same_work:
        sentences.append("The cause may lie on another rank; `summary` names one that is waited for.")
    if any(own.kind in (ADDED, REMOVED) and (own.count or 0) % 1 for own in beyond):
        sentences.append("A call that only some steps lack may be a lost record, and no change.")
    if not (hidden := explanation.hidden).is_noise:
        old, new = duration(hidden.before_ns), duration(hidden.after_ns)
        sentences.append(f"The communication that compute hides goes from {old} to {new}.")
    is_paused = paces and min(1 - own["step_ns"] / own["period_ns"] for own in runs) >= _MOSTLY_IDLE
    if has_other_pace or is_paused:
        every = " and ".join(dict.fromkeys(map(duration, paces)))
        sentences.append(f"The pauses between calls are left out. With them, a call begins every {every}.")
    return [*sentences, *_blocks(runs), *_other_work(explanation, runs, noun), *host_bound]


def _blocks(runs: list[Record]) -> Iterator[str]:
    before, after = (own["balance_ratio"] for own in runs)
    if before and after and abs(after - before) >= _OTHER_BALANCE:
        yield (
            f"The blocks of the largest kernel are {'more' if after > before else 'less'} even: on average "
            f"they take {percent(after)} of the longest one's time, against {percent(before)}."
        )


def _of_means(means: Explanation, medians: Explanation, noun: str, on: str) -> Iterator[str]:
    def key(change: Change) -> tuple[object, ...]:
        return change.cause, change.input_shapes, *change.before, *change.after

    seen, step = {key(own): own.delta_ns for own in medians.parts}, means.step
    cause = max(means.parts, key=lambda own: abs(own.delta_ns - seen.get(key(own), 0)))
    yield (
        f"Some {noun}s{on} changed unlike the rest: the mean goes from {duration(step.before_ns)} to "
        f"{duration(step.after_ns)}, with {cause.text(noun)} ({signed(cause.delta_ns)})."
    )


def _same_work(run: Record, noun: str) -> str:
    counts = {own: round(run[f"{own}s"]) for own in ("kernel", "collective")}
    work = " and ".join(counted(count, own).removeprefix("1 ") for own, count in counts.items() if count)
    return (
        f"{'it' if noun == 'run' else f'a {noun}'} has the same {work}, and kernel time is within the noise"
    )


def _step(step: Amount, runs: list[Record], subject: str) -> str:
    before, after = (shortened(own["label"], 40) for own in runs)
    subject += f" takes {duration(step.after_ns)}"
    if not step.delta_ns:
        return f"{subject} in both."
    ratio = step.after_ns / step.before_ns if step.before_ns else 0
    size = f"{ratio:.3g} times as long" if ratio >= 2 else f"{ratio - 1:+.1%}" if step.before_ns else ""
    size = "" if size[1:] == "0.0%" else size
    change = ", ".join(filter(None, [signed(step.delta_ns), size, "within the noise" * step.is_noise]))
    return f"{subject} in {after}, against {duration(step.before_ns)} in {before} ({change})."


def _causes(explanation: Explanation, beyond: list[Change], noun: str, is_host_bound: bool) -> Iterator[str]:
    step, groups = explanation.step, defaultdict[str, int](int)
    for own in explanation.changes:
        groups[_group(own)] += own.delta_ns
    largest = sorted(groups.items(), key=lambda item: -abs(item[1]))
    if not beyond and step.is_noise:
        if _share(largest[0][1], step) >= _NEARLY_ALL and largest[0][0] in _PAUSES:
            yield f"Nearly all of that is {largest[0][0]}, which varies as much between reruns."
        return
    lines = [(own.text(noun), own.delta_ns) for own in beyond[:1]]
    is_of_kernels = largest[0][0] not in _PAUSES
    for text, ns in [] if step.is_noise or (is_host_bound and is_of_kernels) else [*lines, largest[0]]:
        if _MOST < (share := _share(ns, step)) <= 2 - _NEARLY_ALL:
            yield f"{'Nearly all' if share >= _NEARLY_ALL else 'Most'} of that: {text} ({signed(ns)})."
            return
    # Parts that cancel out, or many of a size.
    if beyond and abs(beyond[0].delta_ns) >= _MOST * abs(largest[0][1]):
        parts = [(own.text(noun), own.delta_ns) for own in beyond[:2]]
    else:
        parts = [own for own in largest[:3] if own[1]]
    texts = [f"{text} ({signed(ns)})" for text, ns in parts]
    yield f"The largest change{'s' * (len(texts) > 1)}: {'; '.join(texts)}."


def _share(ns: int, step: Amount) -> float:
    return ns / step.delta_ns if step.delta_ns else 0


def _group(change: Change) -> str:
    if "input_shapes" in change.differences:
        return "kernels with other shapes"
    if change.kind in (SLOWER, FASTER) and change.is_noise:
        return "small changes of many kernels"
    return _GROUPS[change.kind]


def _other_work(explanation: Explanation, runs: list[Record], noun: str) -> Iterator[str]:
    if explanation.has_same_work:
        return
    counts = {
        "kernels": [own["kernels"] for own in runs],
        "collectives": [own["collectives"] for own in runs],
    }
    if all(layers for layers, _ in explanation.layers):
        counts |= zip(
            ("layers", "passes through them"), map(list, zip(*explanation.layers, strict=True)), strict=True
        )
    facts = [
        f"{name} {old:,.0f} -> {new:,.0f}" for name, (old, new) in counts.items() if abs(old - new) > 0.5
    ]
    before, after = explanation.collectives
    facts += ["collectives of other types or sizes"] * (before != after and before.total() == after.total())
    if unseen := [own for own in explanation.changes if own.kind == REPLACED and own.is_noise]:
        more = f", and {counted(len(unseen) - 1, 'other replacement')}" if unseen[1:] else ""
        facts.append(f"{unseen[0].text(noun)}{more}, at the same speed within the noise")
    if reshaped := sum(own.count or 0 for own in explanation.parts if "input_shapes" in own.differences):
        facts.append(
            f"other shapes in {counted(ceil(reshaped), 'kernel')}, so the work may be of another size"
        )
    if facts:
        yield f"In {'the' if noun == 'run' else 'a'} {noun}: {listed(facts)}."


def _host_bound(explanation: Explanation, runs: list[Record]) -> Iterator[str]:
    """A kernel's gain is not the step's, if the device then only waits longer."""
    idle, noun = explanation.total(IDLE), runs[0]["unit"]
    free = [
        ns / max(own["step_ns"], 1) for ns, own in zip((idle.before_ns, idle.after_ns), runs, strict=True)
    ]
    waits = {
        own["label"]: ns / max(own["step_ns"], 1)
        for ns, own in zip(explanation.host_ns, runs, strict=True)
        if ns is not None
    }
    shares = " and ".join(dict.fromkeys(map(percent, waits.values() or free)))
    if waits and min(*free, *waits.values()) >= _HOST_BOUND:
        subject = "Both runs are" if len(waits) == 2 else f"{shortened(next(iter(waits)), 40)} is"
        yield (
            f"{subject} bound by the host: the device waits for launches for {shares} of the {noun}. "
            f"So kernel changes do not explain the {noun}; what the host has to launch does."
        )
    elif not waits and min(free) >= _MOSTLY_IDLE:
        yield (
            f"The device idles for {shares} of the {noun}. "
            f"If it is bound by the host, kernel changes do not explain the {noun}."
        )
