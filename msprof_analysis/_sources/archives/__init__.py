"""Archives of any input. docs/archives.md has the rules."""

from .input import Input, unpacked
from .names import is_archive, without_archive_suffix

__all__ = ["Input", "is_archive", "unpacked", "without_archive_suffix"]
