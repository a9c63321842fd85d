"""An inventory in the formats of Huawei's tools and of trace viewers."""

from .api import Conversion, convert

__all__ = ["Conversion", "convert"]
