"""What the profiled process used of the host: its cores, memory, disks and network."""

import numpy as np
import pyarrow as pa

from ...._base import arrays
from ...._base.index import NO_ROW, occurrence
from ...._base.problems import FileError, ProblemKind
from ...._base.wording import counted
from ...._tables import reasons
from ...metadata import Record
from ..columns import Array, Columns, concat, named, run_starts, take
from ..settings import require
from ..slices import stream_path
from ..workspace import Workspace
from .line_fields import MORE, SECOND_NS, exact, in_ns, integer, real, spaced, unread, word
from .lines import TextStream, read_text, skip
from .snapshots import TIME_LINE, line_after_time, pairs

_AFTER_NAME = spaced(*[r"[^\s)]+"] * 11, integer("user"), integer("system"), unread(23), integer("core"))
# A thread's name may hold spaces and brackets. The pattern for one without brackets is 20 times as fast.
_THREADS = tuple(spaced(integer("key"), name, _AFTER_NAME) + MORE for name in (r"\([^)]*\)", r"\(.*\)"))
_CARD = word("key", r"\S+") + r":\s*" + spaced(integer("rx"), unread(7), integer("tx"))
_DISK_RATES = spaced(
    r"\S+",
    r"\d+",
    unread(2),
    real("read"),
    word("read_unit", r"\S+"),
    real("write"),
    word("write_unit", r"\S+"),
)
_DISK_USAGE = rf".*unavailable.*|\s+{spaced(unread(2), real('usage'))}(?:\s.*)?|(?:\s+\S+){{0,2}}"

CPU = TextStream(
    "host_cpu",
    "host_cpu",
    {"member": _THREADS, "time": TIME_LINE, "uptime": spaced(exact("uptime"), r"[\d.]+")},
)
MEMORY = TextStream(
    "host_mem", "host_memory", {"sample": spaced(integer("time"), r"\d+", integer("pages"), *[r"\d+"] * 5)}
)
DISK = TextStream(
    "host_disk",
    "host_disk",
    {
        "sample": f"{_DISK_RATES}(?:{_DISK_USAGE})",
        "garbled": spaced(r"\S+", r"\d+", unread(6)) + MORE,
        "start": spaced("start_time", integer("time")),
        "heading": ".*DISK READ.*",
    },
)
NETWORK = TextStream(
    "host_network",
    "host_network",
    {"member": _CARD + MORE, "time": TIME_LINE, "heading": r"(?:Inter-|face )\|.*"},
)

_AVERAGE = np.iinfo(np.int64).max
"""In place of a core's number, so that it sorts last."""
_PAGE_KB = 4  # As officially: the capture does not tell the size of a page.
_UNIT_KB = {"B/s": 2**-10, "M/s": 2**10, "G/s": 2**20}
_MBIT_BYTES = 125_000


def _positive(record: Record, key: str) -> int:
    require(record, key)
    if not (count := record.count(key)):
        raise FileError(record.path, f"{key} is 0")
    return count


def _usage(times: Array, later: Array, percent: Array, **more: Array | pa.Array) -> pa.RecordBatch:
    """Rows for the intervals that end at the samples `later`."""
    return arrays.batch_of(start_time=times[later - 1], end_time=times[later], usage=percent.round(6), **more)


def cpu(raw: Workspace) -> pa.RecordBatch:
    # The parser reads each slice of the host's usage and calls alone, and gives no rows here if a thread's
    # name has a space.
    hertz, cores = (float(_positive(raw.folder.info, key)) for key in ("sysClockFreq", "cpuNums"))
    text = read_text(raw, CPU)
    uptime_rows = line_after_time(text, "uptime")
    uptime = take(in_ns(text.forms["uptime"], "uptime"), uptime_rows)
    text.forms["time"] = text.forms["time"].plus(uptime=uptime)
    samples, before, now = pairs(raw, CPU, text, usable=uptime_rows != NO_ROW)
    elapsed = np.diff(samples.uptime, prepend=samples.uptime[:1]) * hertz / SECOND_NS
    ticks = np.minimum(now.user + now.system - before.user - before.system, elapsed[now.sample])
    # Ticks fall only where a new thread has the id of one that ended.
    busy = Columns(sample=now.sample, core=now.core, ticks=ticks)[(ticks >= 0) & (elapsed[now.sample] > 0)]
    ends = np.flatnonzero(elapsed > 0)
    skip(raw, CPU, reasons.NO_INTERVAL, len(samples) - len(ends))

    all_ticks = np.bincount(busy.sample, busy.ticks, len(samples))[ends]
    rows = concat([busy, Columns(sample=ends, core=np.full(len(ends), _AVERAGE), ticks=all_ticks / cores)])
    rows = rows.sorted_by(rows.sample, rows.core)
    is_first = run_starts(rows.sample, rows.core)
    percent = 100 * np.bincount(np.cumsum(is_first) - 1, rows.ticks) / elapsed[rows.sample[is_first]]
    rows = rows[is_first].plus(percent=percent)
    # Threads that moved to a core bring the ticks that they spent on others.
    is_overfull = (percent > 100) & (rows.core != _AVERAGE)
    skip(raw, CPU, reasons.INVALID_SAMPLE, is_overfull.sum())
    rows = rows[~is_overfull]
    names = named(rows.core, lambda core: "Avg" if core == _AVERAGE else str(core))
    return _usage(samples.time, rows.sample, rows.percent, cpu_no=names)


def memory(raw: Workspace) -> pa.RecordBatch:
    total_kb = _positive(raw.folder.info, "memoryTotal")
    samples = read_text(raw, MEMORY).forms["sample"]
    skip(raw, MEMORY, reasons.NO_INTERVAL, len(samples[:1]))
    return _usage(samples.time, np.arange(1, len(samples)), samples.pages[1:] * _PAGE_KB / total_kb * 100)


def disk(raw: Workspace) -> pa.RecordBatch:
    require(raw.folder.settings, "host_disk_freq")
    period_ns = SECOND_NS / raw.folder.settings.frequency("host_disk_freq")
    text = read_text(raw, DISK)
    samples, garbled, starts = (text.forms[name] for name in ("sample", "garbled", "start"))
    skip(raw, DISK, reasons.MALFORMED_LINE, len(garbled), "rates that are no numbers")
    if not len(starts):
        skip(raw, DISK, reasons.DAMAGED_RECORD, len(samples), "no start_time line, so nothing has a time")
        samples = samples[:0]
    # Only its place tells a sample's time, so a garbled one keeps its place. A slice may have its own start.
    places = concat(lines.only("line slice") for lines in (samples, garbled))
    places = places.sorted_by(places.line)
    start_rows = np.searchsorted(starts.slice, places.slice).clip(max=len(starts) - 1)
    rows = np.searchsorted(places.line, samples.line)
    start, number = starts.time[start_rows[rows]], occurrence(start_rows)[rows]
    if shifted := int((np.searchsorted(text.lost, samples.line) > 0).sum()):
        message = f"{counted(shifted, 'sample')} after lost ones, so their times may be too early"
        raw.warn(ProblemKind.SUSPECT_VALUES, stream_path(raw, DISK.kind), message, shifted)
    unit_kb = np.array([_UNIT_KB.get(unit, 1) for unit in text.words], np.float64)
    return arrays.batch_of(
        start_time=start + np.rint(number * period_ns),
        end_time=start + np.rint((number + 1) * period_ns),
        disk_read=samples.read * unit_kb[samples.read_unit],
        disk_write=samples.write * unit_kb[samples.write_unit],
        usage=np.nan_to_num(samples.usage),
    )


def _card_speeds(info: Record) -> dict[str | None, int]:
    """In Mbit/s, or -1 for a card that does not tell."""
    require(info, "netCard")
    cards = info.values["netCard"]
    if not isinstance(cards, list):
        raise FileError(info.path, "netCard is no list")
    entries = (info.entry("netCard", position) for position in range(len(cards)))
    return {card.text("netCardName"): card.integer("speed") for card in entries}


def network(raw: Workspace) -> pa.RecordBatch:
    # The parser subtracts these times in doubles, so its intervals are off by up to 3 in 10 million.
    speeds = _card_speeds(raw.folder.info)
    text = read_text(raw, NETWORK)
    samples, before, now = pairs(raw, NETWORK, text)
    speed = np.array([speeds.get(name, -1) for name in text.words], np.float64)[now.key]
    cards = Columns(sample=now.sample, rx=now.rx - before.rx, tx=now.tx - before.tx, speed=speed)
    cards = cards[(cards.speed >= 0) & (cards.rx >= 0) & (cards.tx >= 0)]
    seconds = np.diff(samples.time, prepend=samples.time[:1]) / SECOND_NS
    ends = np.flatnonzero((np.bincount(cards.sample, minlength=len(samples)) > 0) & (seconds > 0))
    skip(raw, NETWORK, reasons.NO_INTERVAL, len(samples) - len(ends))
    rate: Array = np.bincount(cards.sample, cards.rx + cards.tx)[ends] / seconds[ends]
    capacity = np.bincount(cards.sample, cards.speed)[ends] * _MBIT_BYTES
    return _usage(samples.time, ends, 100 * arrays.share_of(rate, capacity), speed=rate / 2**10)
