"""`*_ascend_pt` folders put together by hand, record by record."""

import json

from fixtures import databases
from fixtures.raw.framework import DEQUEUE_START, ENQUEUE_START, FrameworkWriter

from .support import START_NS, UPTIME_NS, bare_capture, task

MAIN, BACKWARD, LAUNCHER = 11, 12, 13


def ns(ticks):
    """The host's counter of `bare_capture` stands at 1000 at the start, and has 100 MHz."""
    return None if ticks is None else START_NS + (ticks - 1000) * 10


def new_files(release="7.1.0"):
    return FrameworkWriter(MAIN, release)


def queued(files, name, queue_id, enqueue, dequeue, thread=MAIN):
    for event, own, span in ((ENQUEUE_START, thread, enqueue), (DEQUEUE_START, LAUNCHER, dequeue)):
        for step, time in enumerate(span):
            files.mark(event + step, name, own, time, queue_id)


def write_info(wrapper, is_counted=True, drift_ns=0):
    start = {"syscnt_enable": is_counted, "freq": 100, "start_cnt": 1000, "start_monotonic": UPTIME_NS}
    end = {"collectionTimeEnd": START_NS + 10**9 + drift_ns, "MonotonicTimeEnd": UPTIME_NS + 10**9}
    (wrapper / "profiler_info_3.json").write_text(json.dumps({"start_info": start, "end_info": end}))


def wrapper_of(path, files, launches=(), with_capture=True, **info):
    """`launches` are a thread, a start and an end each. Their connection ids count from 0."""
    files.write(path)
    write_info(path, **info)
    if with_capture:
        copy = {"host_task_type": "MEMCPY_ASYNC", "device_task_type": "SDMA_SQE"}
        call = {"struct_type": "launch", "id": "0", "level": "node", "item_id": "kernel"}
        calls = [
            call | {"thread_id": thread, "start": start, "end": end, "connection_id": number}
            for number, (thread, start, end) in enumerate(launches)
        ]
        databases.append_rows(
            bare_capture(path / "PROF_1", [task(**copy)]) / "host", databases.API_DATA, calls
        )
    return path
