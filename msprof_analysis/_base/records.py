"""Frames as plain values for JSON."""

import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def records(frame: "pd.DataFrame") -> list[dict[str, Any]]:
    """Integers stay exact, and whatever is missing or not finite becomes None."""
    plain = frame.astype(object).where(frame.notna(), None)
    return [{str(name): finite(value) for name, value in row.items()} for row in plain.to_dict("records")]


def finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
