"""One rank as the folder that torch_npu's `analyse()` leaves. See docs/convert.md."""

from .write import write_torch_folder

__all__ = ["write_torch_folder"]
