"""How much longer one side is. Only a number of repetitions may explain a difference in calls."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._comparing import Unit
from .measurement import NAME, ON_AI_CPU, PART, Measurement

_FEWEST_REPETITIONS = 5


class Scale(NamedTuple):
    length: float = 1.0
    """The repetitions in the new side's figures, over those in the base's."""
    repetitions: float = 1.0
    """Those in the base's."""


def scale_of(base: Measurement, new: Measurement, scale_counts: bool = True) -> Scale:
    if base.steps and new.steps and base.unit is new.unit is Unit.MARKED:
        return Scale()
    if not scale_counts:  # Inferred steps are a kind of scaling too.
        return Scale((base.units if base.steps else 1) / (new.units if new.steps else 1), np.inf)
    before, after = _calls(base).align(_calls(new), join="inner")
    counting = before.index.isin(
        set(base.once) & set(new.once) if base.once and new.once else base.once + new.once
    )
    if not (base.once or new.once or base.has_layers or new.has_layers):
        # Loops that run one after the other show by all growing alike.
        counting = ((before > 1) | (after > 1)).to_numpy()
        ratios = (after / before)[counting]
        counting = counting & (
            ratios.nunique() == 1
            and min(before[counting].min(), after[counting].min()) >= _FEWEST_REPETITIONS
        )
    # A kernel that comes every few repetitions makes one repetition of them all.
    is_regrouped = (
        not counting.any() and base.unit is new.unit is Unit.REPETITION and bool(base.steps and new.steps)
    )
    if not (counting := before.index.isin(base.once + new.once) if is_regrouped else counting).any():
        return Scale()
    length = float(np.sort((after / before)[counting].to_numpy())[(counting.sum() - 1) // 2])
    if is_regrouped and abs(np.log(length * new.units / base.units)) >= abs(np.log(new.units / base.units)):
        return Scale()
    # Between steps, a ratio near 1 is that of a lost call.
    is_same_step = base.steps and new.steps and 2 / 3 < length < 3 / 2
    return Scale() if is_same_step else Scale(length, float(before[counting].median()))


def _calls(run: Measurement) -> "pd.Series[float]":
    return run.by_name[run.by_name[PART].isin(("", ON_AI_CPU))].groupby(NAME)["calls"].sum()
