"""Samples of the links that have a stream of their own."""

from ..table import on_chips
from . import layouts
from .plain import copied

TABLES = [
    copied("PcieOriginalData", layouts.PCIE, on_chips(0, 1, 2, 3, 4, 5, 15, 16)),
    copied("UBBwData", layouts.UB, on_chips(15, 16)),
]
