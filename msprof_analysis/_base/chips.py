"""The chips behind `platform_version`, and the queue entry (SQE) types of their schedulers."""

from collections.abc import Mapping
from dataclasses import dataclass


def _by_code(*names: str) -> Mapping[str, str]:
    # Keyed by text, as the official tool does it: "007" is not code 7.
    return {str(code): name for code, name in enumerate(names)}


_COMMON = (
    "AI_CORE",
    "AI_CPU",
    "AIV_SQE",
    "PLACE_HOLDER_SQE",
    "EVENT_RECORD_SQE",
    "EVENT_WAIT_SQE",
    "NOTIFY_RECORD_SQE",
    "NOTIFY_WAIT_SQE",
    "WRITE_VALUE_SQE",
)
_HW = _by_code(*_COMMON, "SDMA_SQE", "MAX_SQE")
_STARS = _by_code(
    *_COMMON,
    "VQ6_SQE",
    "TOF_SQE",
    "SDMA_SQE",
    "VPC_SQE",
    "JPEGE_SQE",
    "JPEGD_SQE",
    "DSA_SQE",
    "ROCCE_SQE",
    "PCIE_DMA_SQE",
    "HOST_CPU_SQE",
    "CDQM_SQE",
    "C_CORE_SQE",
)


@dataclass(frozen=True)
class Chip:
    code: int
    name: str
    sqe_types: Mapping[str, str]

    @property
    def has_stars(self) -> bool:
        """Whether its scheduler is STARS, and not the older HWTS."""
        return self.sqe_types == _STARS

    @property
    def is_950_generation(self) -> bool:
        # These number their queue entries differently, but their parser stores names. A number that is left
        # there is decoded with the STARS list, as officially.
        return self.code in (15, 16)


CHIPS = {
    chip.code: chip
    for chip in (
        Chip(0, "Ascend 310", _HW),
        Chip(1, "Ascend 910A", {}),  # An HW chip, but officially none of its codes is decoded.
        Chip(2, "Ascend 610", _HW),
        Chip(3, "Ascend V3_2_0", _HW),
        Chip(4, "Ascend 310P", _HW),
        Chip(5, "Ascend 910B", _STARS),
        Chip(7, "Ascend 310B", _STARS),
        Chip(8, "Ascend V1_1_2", _STARS),
        Chip(9, "Ascend V5_1_0", _HW),
        Chip(11, "Ascend AS31XM1", _STARS),
        Chip(15, "Ascend 950", _STARS),
        Chip(16, "Ascend V6_2_0", _STARS),
    )
}
