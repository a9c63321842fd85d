"""An inventory in the formats of Huawei's tools and of trace viewers."""

from .api import convert

__all__ = ["convert"]
