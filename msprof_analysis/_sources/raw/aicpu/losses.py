"""What shows that records of the AI CPU or of its groups are lost, where their files look whole."""

from contextlib import suppress

import numpy as np

from ...._base.index import NO_ROW
from ...._base.problems import FileError, ProblemKind
from ...._base.wording import counted
from ...._tables import reasons
from ...store import Loss
from .. import layouts
from ..columns import Columns
from ..slices import collected_bytes, has_noted_end, slices_of, stream_path
from ..workspace import Workspace
from .groups import members
from .queued import queued


def after_last_report(raw: Workspace) -> Columns:
    """The tasks without a description that follow the last one, and all described tasks of their stream."""
    runs, descriptions, _, undescribed = raw.once(queued)
    latest = np.full(2**16, descriptions.time.max(initial=0))
    np.maximum.at(latest, runs.stream, runs.start)
    return undescribed[undescribed.start > latest[undescribed.stream]]


def ends_whole(raw: Workspace) -> bool:
    kind = layouts.AI_CPU.kind
    return has_noted_end(raw, kind) and (last := slices_of(raw, kind)[-1]).size >= collected_bytes(last)


def _describes_steps(raw: Workspace) -> bool:
    with suppress(FileError):
        return raw.folder.level in ("level1", "level2", "level3")
    return False


def report_left_out(raw: Workspace) -> None:
    runs, descriptions, _, undescribed = raw.once(queued)
    unlisted = int((~np.isin(descriptions.stream, raw.once(members).stream)).sum())
    unused = len(descriptions) - len(np.unique(runs.record[runs.record != NO_ROW]))
    raw.lose(Loss("comm_steps", reasons.NO_DESCRIPTION, len(undescribed)))
    raw.lose(Loss("comm_steps", reasons.NO_DEVICE_RECORD, unused - unlisted))
    raw.lose(Loss("comm_steps", reasons.NO_MATCHING_OP, unlisted))
    of_groups, of_reports = (
        stream_path(raw.host, layouts.MC2_COMM_INFO.kind),
        stream_path(raw, layouts.AI_CPU.kind),
    )
    late = len(after_last_report(raw))
    bare = len(runs) if not len(descriptions) and _describes_steps(raw) else 0
    for count, path, message in (
        (
            unlisted,
            of_groups,
            "missing or incomplete, so no collective is known for {} that the AI CPU queued",
        ),
        (late, of_reports, "ends before {} that the AI CPU queued, so collectives are missing or too short"),
        (bare, of_reports, "missing or incomplete, so collectives are guessed from the logs of {}"),
    ):
        if count:
            raw.warn(ProblemKind.LOST_RECORDS, path, message.format(counted(count, "step")), count)
