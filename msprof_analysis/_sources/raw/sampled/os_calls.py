"""System calls as `perf trace` prints them, and pthread calls as `ltrace` does."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.problems import ProblemKind
from ...._tables import reasons
from ..settings import require
from ..slices import stream_path
from ..workspace import Workspace
from .line_fields import SECOND_NS, exact, in_ns, integer, word
from .lines import TextStream, read_text, skip

_TABLE = "os_runtime_calls"
_MILLISECOND_NS = 10**6
_NAME = word("name", r"[\w.@]+")
_PERF_THREAD = rf"(?:{word('command', '.*?')}/{integer('thread')}\s+)??"
_PERF_CALL = rf"\s*\(\s*{exact('duration')}\s*ms\):\s*{_PERF_THREAD}(?:\.\.\. \[continued\]: )?{_NAME}\(.*"
_LTRACE_HEAD = rf"\[pid\s+{integer('thread')}\]\s+{exact('time')}\s+"

# Where other threads' lines come between a call's entry and its return, only the second has its duration.
SYSTEM = TextStream(
    "host_syscall",
    _TABLE,
    {"call": exact("time") + _PERF_CALL, "open": exact("time") + r"\s*\(\s*\):.*", "under way": r"\?\s*\(.*"},
)
PTHREAD = TextStream(
    "host_pthreadcall",
    _TABLE,
    {
        "call": rf"{_LTRACE_HEAD}(?:\S*?->|[^\s(]+\s+)?{_NAME}[(\s].*<{exact('duration')}>",
        "open": rf"{_LTRACE_HEAD}(?:.*\.\.\.>|\+\+\+ .*|--- .*)",
    },
)

# The parser keeps the system calls that can block or take long: those with one of these in their name.
_SLOW = re.compile(
    "accept|acct|alarm|bind|bpf|brk|chroot|connect|copy_file_range|creat|dup|fallocate|fcntl|flock|fork|futex"
    "|ioctl|ioperm|iopl|kill|listen|membarrier|mlock|mmap|mount|move_pages|mprotect|mq_notify|mq_timedreceive"
    "|mq_receive|mremap|msgctl|msgget|msgrcv|msgsnd|munmap|nanosleep|nfsservctl|open|pause|pipe|pivot_root"
    "|poll|prctl|ptrace|read|reboot|recv|sched_yield|seccomp|select|semctl|semget|semop|semtimedop|send|shmat"
    "|shmctl|shmdt|shmget|shutdown|sigaction|rt_sigqueueinfo|tgsigqueueinfo|sigsuspend|socket|splice|swapoff"
    "|swapon|sync|tee|truncate|unshare|uselib|vhangup|wait|write|_sysctl"
)


def calls(raw: Workspace) -> pa.RecordBatch:
    return arrays.concat(
        [
            _calls(raw, PTHREAD, SECOND_NS, lambda name: name != "pthread_once"),
            _calls(raw, SYSTEM, _MILLISECOND_NS, lambda name: bool(_SLOW.search(name))),
        ]
    )


def _calls(raw: Workspace, stream: TextStream, unit_ns: int, wanted: Callable[[str], bool]) -> pa.RecordBatch:
    # The parser subtracts these times in doubles, so its own are off by up to 16 ns.
    require(raw.folder.info, "pid")
    pid, text = raw.folder.info.count("pid"), read_text(raw, stream)
    lines = text.forms["call"]
    kept = lines[np.array(list(map(wanted, text.words)), np.bool_)[lines.name]]
    skip(raw, stream, reasons.NOT_SELECTED, len(lines) - len(kept))
    skip(raw, stream, reasons.NO_VALUE, sum(map(len, text.forms.values())) - len(lines))

    # The tracer has its own clock. As officially, its first line is taken to be at the collection start.
    firsts = (own[:1] for own in (lines, text.forms["open"]) if len(own))
    line, zero = min(((own.line[0], in_ns(own, "time", unit_ns)[0]) for own in firsts), default=(0, 0))
    if len(kept) and (text.lost < line).any():
        message = "its first lines are lost, so its times are too early by an unknown amount"
        raw.warn(ProblemKind.SUSPECT_VALUES, stream_path(raw, stream.kind), message, len(kept))
    start = in_ns(kept, "time", unit_ns) - zero + raw.folder.wall_clock.monotonic_start_ns

    words = arrays.strings(text.words)
    command = arrays.repeated("", len(kept))
    if stream is SYSTEM:
        command = arrays.map_text(arrays.text(words, arrays.from_numpy(kept.command)), lambda own: own or "*")
    return arrays.batch_of(
        runtime_comm=command,
        runtime_pid=np.full(len(kept), pid),
        runtime_tid=np.where(kept.thread == arrays.MISSING, pid, kept.thread),
        runtime_api_name=arrays.text(words, arrays.from_numpy(kept.name)),
        runtime_trans_start=start,
        runtime_trans_end=start + in_ns(kept, "duration", unit_ns),
    )
