"""The same kernel under another name: compilers put serial numbers and hashes into names."""

import re
import zlib
from collections import defaultdict

import numpy as np
import pandas as pd

from .._base.arrays import Floats

# A hash; a number between separators; or one at the end of a part, unless it is a version.
_VARYING = re.compile(
    r"(?<![A-Za-z0-9])(?:(?=[A-Fa-f]*[0-9])[0-9A-Fa-f]{8,}|[0-9]+)(?![A-Za-z0-9])|(?<![Vv0-9])[0-9]+(?=/|$)"
)
_RENAMING_COST, _OTHER_WORK, _FAR_BETTER = 0.02, 0.5, 4
_MOST_CELLS = 10**7
_Traits = dict[str, Floats]
"""By name: the logarithms of its duration and its calls, and a number for its shape."""


def renamed(before: pd.DataFrame, after: pd.DataFrame) -> dict[str, str]:
    """What the second run calls the kernels of the first, where that may differ.

    Each has a row for each `op_name`, in the order of the first calls, with its `mean_ns`, its `calls`, and
    its least `input_shapes` if both runs have those.
    """
    old, new = _by_stem(before), _by_stem(after)
    names: dict[str, str] = {}
    for stem in old.keys() & new.keys():
        if old[stem].keys() != new[stem].keys():
            names |= _matched(old[stem], new[stem])
    return names


def _by_stem(kernels: pd.DataFrame) -> dict[str, _Traits]:
    names = kernels["op_name"]
    stems = names.map(lambda name: name if name.startswith("aclnn") else _VARYING.sub("#", name))
    traits = np.column_stack(
        [
            np.log(kernels["mean_ns"].clip(lower=1)),
            np.log(kernels["calls"] / kernels["calls"].groupby(stems).transform("min")),
            [zlib.crc32(ascii(shapes).encode()) for shapes in kernels["input_shapes"]],
        ]
    )
    found: defaultdict[str, _Traits] = defaultdict(dict)
    for stem, name, own in zip(stems, names, traits, strict=True):
        found[stem][name] = own
    return found


def _distance(one: Floats, other: Floats) -> Floats:
    apart = np.abs(one - other)
    distance: Floats = apart[..., 0] + _OTHER_WORK * apart[..., 1:].clip(max=1).sum(axis=-1)
    return distance


def _matched(before: _Traits, after: _Traits) -> dict[str, str]:
    """Equal names go together, and the rest by their order; or all by their order, if that fits better."""

    def cost(pairs: dict[str, str]) -> float:
        return sum(
            float(_distance(before[old], after[own])) + _RENAMING_COST * (old != own)
            for old, own in pairs.items()
        )

    gone, come = (
        {name: traits for name, traits in own.items() if name not in other}
        for own, other in ((before, after), (after, before))
    )
    rest = _in_order(gone, come)
    # Kernels may have changed places too. A slowdown can look a little like that, but not this much.
    by_size = _in_order(*(dict(sorted(own.items(), key=lambda item: item[1][0])) for own in (gone, come)))
    by_name = {name: name for name in before if name in after}
    by_name |= by_size if _FAR_BETTER * cost(by_size) < cost(rest) else rest
    by_order = _in_order(before, after)
    pairs = by_order if len(by_order) == len(by_name) and cost(by_order) < cost(by_name) else by_name
    # One that was removed must not be taken for the one that has its number now.
    return {name: f"{name} (of the base)" for name in before if name in after} | pairs


def _in_order(before: _Traits, after: _Traits) -> dict[str, str]:
    """Of the longer list, those are left out with which the traits agree best."""
    if len(before) > len(after):
        return {old: own for own, old in _in_order(after, before).items()}
    spare, longer = len(after) - len(before), list(after)
    if len(before) * (spare + 1) > _MOST_CELLS:
        return {}
    others: Floats = np.array([*after.values()])
    costs = np.zeros((len(before) + 1, spare + 1))
    for place, traits in enumerate(before.values()):
        distances = _distance(others[place : place + spare + 1], traits)
        costs[place + 1] = np.minimum.accumulate(costs[place]) + distances
    pairs = {}
    for place, name in reversed(list(enumerate(before))):
        spare = int(costs[place + 1, : spare + 1].argmin())
        pairs[name] = longer[place + spare]
    return pairs
