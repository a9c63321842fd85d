"""PyTorch records a step as an operator whose name has its number."""

import re

STEP_OPERATOR = "ProfilerStep#([0-9]{1,18})"


def step_number(name: str) -> int | None:
    """None for any other operator."""
    return int(match[1]) if (match := re.fullmatch(STEP_OPERATOR, name)) else None
