"""How each group of metrics follows from the hardware counters. Events are numbered in hexadecimal."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple


class Form(Enum):
    """What is made of the weighted sum of a metric's events."""

    COUNT = auto()
    RATIO = auto()
    """Of the cycles."""
    TIME = auto()
    """That ratio of the total time."""
    BANDWIDTH = auto()
    """With bytes as the weights, in GiB/s."""
    MISS_RATE = auto()
    """Of the instruction cache's requests."""


class Formula(NamedTuple):
    form: Form
    weights: Mapping[int, float]

    @property
    def requests(self) -> int:
        """Of a miss rate. On every chip, the event for requests is the one before that for misses."""
        return min(self.weights) - 1

    @property
    def events(self) -> set[int]:
        return {*self.weights, self.requests} if self.form is Form.MISS_RATE else set(self.weights)


ICACHE_REQUESTS = 0x54

Group = dict[str, Formula]
_ICACHE = {"icache_miss_rate": Formula(Form.MISS_RATE, {ICACHE_REQUESTS + 1: 1})}


def _pipes(infix: str = "", **events: tuple[int, ...]) -> Group:
    return {
        f"{pipe}{infix}_{form.name.lower()}": Formula(form, dict.fromkeys(own, 1))
        for pipe, own in events.items()
        for form in (Form.TIME, Form.RATIO)
    }


def _each(form: Form, suffix: str = "", **weights: Mapping[int, float]) -> Group:
    return {name + suffix: Formula(form, own) for name, own in weights.items()}


# fmt: off
GROUPS: dict[str, Group] = {
    "PipeUtilization":
        _pipes(vec=(0x8,), mac=(0xA,), scalar=(0x9,), mte1=(0xB,), mte2=(0xC,), mte3=(0xD,)) | _ICACHE,
    "PipeUtilizationExct":
        _pipes(mac=(0x416, 0x417), scalar=(0x9,), mte1=(0x302,), mte2=(0xC,), fixpipe=(0x303,)) | _ICACHE,
    "PipelineExecuteUtilization": _pipes(
        "_exe",
        vec=(0x12C,), mac=(0x49, 0x4A), scalar=(0x9,), mte1=(0x302,), mte2=(0xC,), mte3=(0xD,),
        fixpipe=(0x303,),
    ),
    "ArithmeticUtilization": _each(
        Form.RATIO, "_ratio",
        mac_fp16={0x49: 1}, mac_int8={0x4A: 1}, vec_fp32={0x4B: 1}, vec_fp16={0x4C: 1, 0x4D: 1},
        vec_int32={0x4E: 1}, vec_misc={0x4F: 1},
    ) | _each(
        Form.COUNT, "_fops",
        cube={0x49: 8192, 0x4A: 16384}, vector={0x4B: 64, 0x4C: 128, 0x4D: 64, 0x4E: 64, 0x4F: 32},
    ),
    "ResourceConflictRatio":
        _each(Form.RATIO, "_cflt_ratio", vec_bankgroup={0x64: 1}, vec_bank={0x65: 1}, vec_resc={0x66: 1}),
    "Memory": _each(
        Form.BANDWIDTH, "_bw",
        ub_read={0x15: 128}, ub_write={0x16: 128}, l1_read={0x31: 512}, l1_write={0x32: 128},
        main_mem_read={0x12: 8}, main_mem_write={0x13: 8}, l2_read={0xF: 256}, l2_write={0x10: 256},
    ),
    "MemoryL0": _each(
        Form.BANDWIDTH,
        l0a_read_bw={0x1B: 512}, l0a_write_bw={0x1C: 512}, l0b_read_bw={0x21: 512}, l0b_write_bw={0x22: 256},
        l0c_read_bw={0x27: 256}, l0c_write_bw={0x29: 256},
        l0c_read_bw_cube={0x28: 1024}, l0c_write_bw_cube={0x2A: 1024},
    ),
    "MemoryUB": _each(
        Form.BANDWIDTH,
        ub_read_bw_vector={0x43: 32}, ub_write_bw_vector={0x44: 32},
        ub_read_bw_scalar={0x37: 16}, ub_write_bw_scalar={0x38: 16},
    ),
    "L2Cache": _each(
        Form.COUNT,
        write_cache_hit={0x500: 1}, write_cache_miss_allocate={0x502: 1},
        r0_read_cache_hit={0x504: 1}, r0_read_cache_miss_allocate={0x506: 1},
        r1_read_cache_hit={0x508: 1}, r1_read_cache_miss_allocate={0x50A: 1},
    ),
    "MemoryAccess": _each(
        Form.COUNT, "_datas",
        read_main_memory={0x50D: 1 / 8, 0x50E: 1 / 8}, write_main_memory={0x50C: 1 / 8},
        gm_to_l1={0x32: 1 / 4, 0x206: -1 / 4}, l0c_to_l1={0x206: 1 / 8},
        l0c_to_gm={0x20C: 1 / 8, 0x206: -1 / 8}, gm_to_ub={0x3E: 1 / 8}, ub_to_gm={0x3D: 1 / 8},
    ),
}

# The 310B has other bus widths, and other events for some metrics.
_ON_310B: dict[str, Group] = {
    "PipeUtilizationExct": _pipes(mac=(0x49, 0x4A)),
    "Memory": _each(Form.BANDWIDTH, l1_write_bw={0x32: 256}),
    "MemoryL0": _each(
        Form.BANDWIDTH, l0b_read_bw={0x21: 256}, l0c_read_bw_cube={0x28: 256}, l0c_write_bw_cube={0x2A: 256}
    ),
    "MemoryUB": _each(
        Form.BANDWIDTH,
        ub_read_bw_mte={0x1A5: 16}, ub_write_bw_mte={0x1A6: 16},
        ub_read_bw_vector={0x17F: 32, 0x180: 32}, ub_write_bw_vector={0x191: 32},
    ),
}

# The 950 generation numbers its events anew, and only those of this group are known.
_ON_950: dict[str, Group] = {
    "PipeUtilization": _pipes(
        vec=(0x501,), mac=(0x301,), scalar=(0x1,), mte1=(0x701,), mte2=(0x202,), mte3=(0x203,),
        fixpipe=(0x714,),
    ) | _each(Form.MISS_RATE, icache_miss_rate={0x35: 1}),
}
# fmt: on


def formulas(group: str, events: list[int], is_310b: bool) -> Group:
    """The metrics that these events allow."""
    return _allowed([GROUPS, _ON_310B] if is_310b else [GROUPS], group, events)


def formulas_of_950(group: str, events: list[int]) -> Group:
    return _allowed([_ON_950], group, events)


def _allowed(variants: list[dict[str, Group]], group: str, events: list[int]) -> Group:
    return {
        name: formula
        for variant in variants
        for name, formula in variant.get(group, {}).items()
        if formula.events <= set(events)
    }


def plain_counts(events: list[int], metrics: Group) -> Group:
    """Each event that none of the metrics uses, as a metric of its own."""
    used = {event for formula in metrics.values() for event in formula.events}
    return {f"r{event:x}": Formula(Form.COUNT, {event: 1}) for event in events if event not in used}
