"""The variants of each chip, with their cores and memory. No capture says which one it ran on."""

import re
from typing import NamedTuple

from ..errors import UsageError

CUBE_RATE = 8192
"""FLOPs of a cube core in a cycle, on 16-bit operands."""


class Variant(NamedTuple):
    name: str
    chip: str
    """As in `CHIPS`."""
    cube_cores: int
    vector_cores: int | None
    """None where a core is both."""
    mhz: int
    l2_bytes: int
    memory_bytes_per_s: float | None


# Names, cube and vector cores, MHz, L2 in MiB, memory in GB/s. An x stands for any character.
_BY_CHIP: dict[str, list[tuple[str, int, int | None, int, int, float | None]]] = {
    "Ascend 910B": [
        ("910B1 910_9391 910_9392", 24, 48, 1850, 192, 1600),
        ("910B2 910B2C 910_9381 910_9382", 24, 48, 1800, 192, 1600),
        ("910B3 910_9372", 20, 40, 1800, 192, 1600),
        # The runtime lists 1500 MHz for these, but real ones run faster.
        ("910B4", 20, 40, 1650, 96, 800),
        ("910B4-1 910_9362 910_9363", 20, 40, 1650, 168, 1600),
    ],
    "Ascend 910A": [
        ("910A", 32, None, 1000, 32, None),
        ("910ProA", 32, None, 1100, 32, None),
        ("910PremiumA", 32, None, 1220, 32, None),
        ("910B-gen1", 30, None, 900, 32, None),
        ("910ProB", 30, None, 1150, 32, None),
    ],
    "Ascend 310P": [
        ("310P1", 10, None, 1060, 16, 204),
        ("310P3", 8, None, 1060, 16, 204),
        ("310P5", 8, None, 800, 16, 204),
        ("310P7", 8, None, 550, 16, 204),
    ],
    "Ascend 310B": [("310B1 310B2 310B3", 1, 1, 1224, 4, 51.2), ("310B4", 1, 1, 500, 4, 25.6)],
    "Ascend 950": [
        ("950PR_957x", 28, 56, 1650, 128, 1600),
        ("950PR_958x", 32, 64, 1650, 128, 1600),
        ("950PR_959x 950PR_95Ax", 36, 72, 1800, 128, 1600),
        ("950DT_957x", 28, 56, 1650, 128, 4000),
        ("950DT_958x", 32, 64, 1650, 128, 4000),
        ("950DT_959x 950DT_95Ax", 36, 72, 1800, 128, 4000),
    ],
}
VARIANTS = [
    Variant(name, chip, cube_cores, vector_cores, mhz, l2 * 2**20, memory and memory * 1e9)
    for chip, rows in _BY_CHIP.items()
    for names, cube_cores, vector_cores, mhz, l2, memory in rows
    for name in names.split()
]


def variant_named(name: str) -> Variant:
    for variant in VARIANTS if isinstance(name, str) else ():
        if re.fullmatch(_plain(variant.name).replace("x", "."), _plain(name)):
            return variant
    raise UsageError(f"unknown chip {name!r:.60}; the choices are: {', '.join(own.name for own in VARIANTS)}")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower()).removeprefix("ascend")


def variants_like(chip: str | None, cube_cores: int | None, mhz: float | None) -> list[Variant]:
    """Those that fit what is known. A frequency that none of them has says nothing."""
    fitting = [own for own in VARIANTS if chip in (None, own.chip) and cube_cores in (None, own.cube_cores)]
    return [own for own in fitting if mhz and abs(own.mhz - mhz) < 0.01 * mhz] or fitting
