"""Decodes the binary files in `data/` to the tables that Huawei's parser would write. See docs/inputs.md."""

from .store import RawStore

__all__ = ["RawStore"]
