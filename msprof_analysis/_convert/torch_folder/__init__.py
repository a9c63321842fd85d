"""One rank as the folder that torch_npu's `analyse()` leaves. docs/convert-torch.md has the rules."""

from .write import write_torch_folder

__all__ = ["write_torch_folder"]
