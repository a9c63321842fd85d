"""The same kernel under another name: compilers put serial numbers and hashes into names."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from .._base.arrays import Floats
from .measurement import NAME, Measurement

# A hash; a number between separators; or one at the end of a part, unless it is a version.
_VARYING = re.compile(
    r"(?<![A-Za-z0-9])(?=[a-f]*[0-9])[0-9a-f]{8,}(?![A-Za-z0-9])|(?<![A-Za-z0-9])[0-9]+(?![A-Za-z0-9])|(?<![Vv0-9])[0-9]+(?=/|$)"
)
_RENAMING_COST = 0.02
_MOST_CELLS = 10**7


def with_names_of(new: Measurement, base: Measurement) -> Measurement:
    """The base, with its kernels called as the new run calls them."""
    before, after = _by_stem(base), _by_stem(new)
    names: dict[str, str] = {}
    for stem in before.keys() & after.keys():
        if before[stem].keys() != after[stem].keys():
            names |= _matched(before[stem], after[stem])
    if not names:
        return base

    def renamed(kernels: pd.DataFrame, _: list[str]) -> pd.DataFrame:
        return kernels.assign(**{NAME: [names.get(name, name) for name in kernels[NAME]]})

    return replace(
        base.with_kernels(renamed),
        once=[names.get(name, name) for name in base.once],
        last_kernel=base.last_kernel and names.get(base.last_kernel, base.last_kernel),
    )


def _by_stem(run: Measurement) -> dict[str, dict[str, float]]:
    """The logarithm of each name's duration, in the order of the first calls."""
    found: defaultdict[str, dict[str, float]] = defaultdict(dict)
    rows = run.by_name.sort_values("order", kind="stable")
    for name, ns in zip(rows[NAME], np.log(rows["mean_ns"].clip(lower=1)), strict=True):
        found[name if name.startswith("aclnn") else _VARYING.sub("#", name)].setdefault(name, ns)
    return found


def _matched(before: dict[str, float], after: dict[str, float]) -> dict[str, str]:
    """Equal names go together, and the rest by their order; or all by their order, if that fits better."""

    def cost(pairs: dict[str, str]) -> float:
        return sum(
            abs(before[old] - after[own]) + _RENAMING_COST * (old != own) for old, own in pairs.items()
        )

    gone, come = (
        {name: ns for name, ns in own.items() if name not in other}
        for own, other in ((before, after), (after, before))
    )
    by_name = {name: name for name in before if name in after} | _in_order(gone, come)
    by_order = _in_order(before, after)
    pairs = by_order if len(by_order) == len(by_name) and cost(by_order) < cost(by_name) else by_name
    # One that was removed must not be taken for the one that has its number now.
    return {name: f"{name} (of the base)" for name in before if name in after} | pairs


def _in_order(before: dict[str, float], after: dict[str, float]) -> dict[str, str]:
    """Of the longer list, those are left out with which the durations agree best."""
    if len(before) > len(after):
        return {old: own for own, old in _in_order(after, before).items()}
    spare, longer = len(after) - len(before), list(after)
    if len(before) * (spare + 1) > _MOST_CELLS:
        return {}
    durations: Floats = np.array([*after.values()])
    costs = np.zeros((len(before) + 1, spare + 1))
    for place, ns in enumerate(before.values()):
        costs[place + 1] = np.minimum.accumulate(costs[place]) + np.abs(
            durations[place : place + spare + 1] - ns
        )
    pairs = {}
    for place, name in reversed(list(enumerate(before))):
        spare = int(costs[place + 1, : spare + 1].argmin())
        pairs[name] = longer[place + spare]
    return pairs
