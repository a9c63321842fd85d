"""Which findings a run has, and their order."""

from .._base.arrays import ints, is_any
from .._base.records import records
from .._base.wording import duration, percent
from .._view import REPETITION, has_start_times
from .cluster import cluster_findings, lacking_kernels
from .device import IDLE_CAUSES, device_findings
from .gather import Evidence
from .launches import launch_findings
from .sentences import Finding, name

_LEADING_SHARE = 0.03
_SYMPTOMS = ("exposed_communication", "waiting_kernels")


def findings(evidence: Evidence) -> list[Finding]:
    if evidence.without_kernels and not evidence.details:
        return [*cluster_findings(evidence, "the run")[0], lacking_kernels(evidence)]
    if evidence.details and not has_start_times(evidence.run):
        device = evidence.run.label_of(evidence.details.identity) if len(evidence.devices) > 1 else None
        return list(launch_findings(evidence.details, device)) or [_without_window(evidence)]
    if not evidence.details or not ints(evidence.devices["window_ns"], fill=0).sum():
        return [_without_window(evidence)]
    whole = _whole(evidence)
    weighted = sorted(device_findings(evidence, whole), key=lambda pair: -pair[0])
    if partial := {own.participant.identity for own in evidence.without_kernels if own.participant.kernels}:
        weighted = [
            own for own in weighted if own[1].cause not in IDLE_CAUSES or own[1].device not in partial
        ]
        weighted.insert(0, (1.0, lacking_kernels(evidence)))
    idle = max((weight for weight, own in weighted if own.cause in IDLE_CAUSES), default=0)
    symptom = max((weight for weight, own in weighted if own.cause in _SYMPTOMS), default=0)
    causes, bubble = cluster_findings(evidence, whole)
    # A cause goes before its symptom, unless it explains little of that.
    least = max(_LEADING_SHARE, idle, (symptom - (bubble.share if bubble else 0)) / 4)
    if bubble:
        weighted = [own for own in weighted if own[1].cause not in _SYMPTOMS or own[0] > 2 * bubble.share]
        weighted = sorted([*weighted, (bubble.share, bubble)], key=lambda pair: -pair[0])
    causes.sort(key=lambda own: -own.share)
    others = [own for _, own in weighted]
    leading, lesser = ([own for own in causes if (own.share >= least) == leads] for leads in (True, False))
    return [*leading, *others[:1], *lesser, *others[1:]] or [_without_window(evidence)]


def _whole(evidence: Evidence) -> str:
    steps = evidence.steps
    in_steps = ints(steps["window_ns"])[~is_any(steps["kind"], REPETITION)].sum()
    is_step = in_steps >= 0.9 * ints(evidence.devices["window_ns"], fill=0).sum()
    return "the selected time" if evidence.run.window else "the step" if is_step else "the run"


def _without_window(evidence: Evidence) -> Finding:
    if evidence.details and evidence.devices["window_ns"].null_count:
        for top in records(evidence.details.kernels[:1]):
            text = (
                f"{name(top['op_name'], 64)} takes {duration(top['total_ns'])}, {percent(top['share'])} of "
                "the kernel time; without start times, idle time and overlap cannot be told"
            )
            return Finding("kernel_time", 0.0, text, [], evidence.details.identity, top)
    where = "The capture" if evidence.run.selection.is_all_time else "The selected time"
    return Finding(
        "no_work", 0.0, f"{where} shows no kernel and no collective, so there is nothing to explain", []
    )
