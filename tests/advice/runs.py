"""Small runs written by hand. Times are in microseconds."""

from ..inventories import at, kernel

US = 1_000


def launched(name, launch_end, start, duration, number, **columns):
    """The rows of a kernel and of its launch, which takes 1 us."""
    names = {"op_type": name.rpartition("_")[2], "connection_id": number, "task_id": number}
    call = at((launch_end - 1) * US, launch_end * US, name="launch", level="node", thread_id=1)
    del call["duration_ns"]
    return kernel(start * US, (start + duration) * US, name, **names | columns), call | {
        "connection_id": number
    }


def eager(names, host_us=20, kernel_us=10, sync_after=(), **columns):
    """One stream, by the textbook rule: a kernel starts 5 us after its launch, or when the last has ended."""
    ops, calls, now, free = [], [], 100, 0
    for number, name in enumerate(names):
        now += host_us(number) if callable(host_us) else host_us
        start, duration = max(now + 5, free), kernel_us(number) if callable(kernel_us) else kernel_us
        own = {key: value[number] for key, value in columns.items()}
        op, call = launched(name, now, start, duration, number, **own)
        ops.append(op)
        calls.append(call)
        free = start + duration
        if number in sync_after:
            sync = {"name": "aclrtSynchronizeStream", "level": "acl", "thread_id": 1}
            calls.append(sync | {"start_ns": now * US, "end_ns": free * US})
            now = free
    return {"ops": ops, "api_calls": calls}


def distinct(count):
    """Names that never repeat, so that no steps are inferred."""
    return [f"k{number}x" for number in range(count)]


def ids(result):
    return [advice["id"] for advice in result.to_dict()["advice"]]
