"""Archives of any input. See docs/inputs.md."""

from .input import Input, unpacked
from .names import is_archive, without_archive_suffix

__all__ = ["Input", "is_archive", "unpacked", "without_archive_suffix"]
