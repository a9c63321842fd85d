"""The figures of `msprof --analyze`, in its own files and in torch_npu's. See docs/convert.md."""

from .json_files import write_by_step
from .tables import write_step_tables
from .write import steps_of, write_analyze

__all__ = ["steps_of", "write_analyze", "write_by_step", "write_step_tables"]
