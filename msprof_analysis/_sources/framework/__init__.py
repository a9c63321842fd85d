"""Decodes the `FRAMEWORK/` folder that torch_npu leaves beside a capture. See docs/inputs.md."""

from .store import COLLECTIONS, OPERATORS, PASSAGES, POOL_EVENTS, PYTHON_CALLS, FrameworkStore

__all__ = ["COLLECTIONS", "OPERATORS", "PASSAGES", "POOL_EVENTS", "PYTHON_CALLS", "FrameworkStore"]
