"""Which steps of collectives move data, by msprof's rules."""

import numpy as np
import pyarrow as pa

from ..._base import arrays
from ..._base.arrays import Ints, Mask, ints, is_any, matches, span
from ..._view import is_transfer

STEP_COLUMNS = (
    "op_name group_name plane_id is_master step_type transport_type link_type rdma_type "
    "local_rank remote_rank size_bytes"
)
LOCAL = "LOCAL"
_TRANSPORTS = {"ON_CHIP": LOCAL, "HCCS_SW": "HCCS", "UBoE": "UB"}


def transfers_of(steps: pa.RecordBatch) -> tuple[pa.RecordBatch, Mask]:
    """The transfers, each as its first step with a `transport`; and which steps are waits outside them.

    The steps have an `owner`, and are in order of that, their plane and their start.
    """
    firsts, after_payloads, afters = _rdma_runs(steps)
    in_run = np.zeros(len(steps) + 1, np.int64)
    in_run[firsts] += 1
    in_run[afters] -= 1
    is_free = np.cumsum(in_run[:-1]) == 0

    is_copy = is_any(steps["step_type"], "Memcpy", "Reduce_Inline") & is_any(steps["transport_type"], "SDMA")
    is_copy |= is_any(steps["link_type"], "UB", "UBoE") & is_transfer(steps)
    transports = arrays.map_text(steps["link_type"], lambda link: _TRANSPORTS.get(link, link))
    transports = arrays.coalesce(transports, arrays.repeated("SDMA", len(steps)))
    sizes, (_, ends) = ints(steps["size_bytes"], fill=0), span(steps)
    copies = arrays.filter(
        arrays.with_columns(steps, size_bytes=sizes, transport=transports), is_copy & is_free
    )
    sent = np.append(0, np.cumsum(sizes))
    runs = arrays.with_columns(
        arrays.take(steps, firsts),
        size_bytes=sent[after_payloads] - sent[firsts],
        end_ns=ends[afters - 1],
        transport=arrays.repeated("RDMA", len(firsts)),
    )
    transfers = arrays.sort_by(arrays.concat([copies, runs]), "start_ns")
    return transfers, is_any(steps["step_type"], "Notify_Wait") & is_free


def _rdma_runs(steps: pa.RecordBatch) -> tuple[Ints, Ints, Ints]:
    """For each run of payloads: its first row, the row after it, and the row after the steps that close it.

    An RDMA step only starts its transfer. The signals and waits that follow tell when it has arrived.
    """
    is_payload = is_any(steps["rdma_type"], "RDMA_SEND_PAYLOAD")
    # A trace does not have that type.
    is_payload |= (
        arrays.is_null(steps["rdma_type"]) & is_any(steps["transport_type"], "RDMA") & is_transfer(steps)
    )
    owners, planes = arrays.int_columns(steps, ["owner", "plane_id"])
    opens_lane = np.append(True, (np.diff(owners) != 0) | (np.diff(planes) != 0))[: len(steps)]
    continues = is_payload & np.roll(is_payload, 1) & ~opens_lane
    firsts = np.flatnonzero(is_payload & ~continues)
    after_payloads = np.flatnonzero(is_payload & ~np.roll(continues, -1)) + 1
    afters = after_payloads + np.where(matches(steps["op_name"], "(?i)send|receive")[firsts], 2, 4)
    lanes = np.append(np.cumsum(opens_lane), np.zeros(4, np.int64))
    is_closed = lanes[afters - 1] == lanes[firsts]
    firsts, after_payloads, afters = firsts[is_closed], after_payloads[is_closed], afters[is_closed]
    # A payload among the closing steps of the run before it is only a closing step.
    taken_up_to = 0
    for run in range(len(firsts)) if (firsts[1:] < afters[:-1]).any() else ():
        firsts[run] = max(firsts[run], taken_up_to)
        taken_up_to = afters[run] if firsts[run] < after_payloads[run] else taken_up_to
    is_left = firsts < after_payloads
    return firsts[is_left], after_payloads[is_left], afters[is_left]
