"""The same kernel under another name: compilers put serial numbers and hashes into names."""

import re
import zlib
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from .._base.arrays import Floats
from .measurement import DETAILS, NAME, Measurement, common_details

# A hash; a number between separators; or one at the end of a part, unless it is a version.
_VARYING = re.compile(
    r"(?<![A-Za-z0-9])(?:(?=[A-Fa-f]*[0-9])[0-9A-Fa-f]{8,}|[0-9]+)(?![A-Za-z0-9])|(?<![Vv0-9])[0-9]+(?=/|$)"
)
_RENAMING_COST, _OTHER_WORK, _FAR_BETTER = 0.02, 0.5, 4
_MOST_CELLS = 10**7
_Traits = dict[str, Floats]
"""By name: the logarithms of its duration and its calls, and a number for its shape."""


def with_names_of(new: Measurement, base: Measurement) -> Measurement:
    """The base, with its kernels called as the new run calls them."""
    before, after = (_by_stem(run, bool(common_details(base, new))) for run in (base, new))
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


def _by_stem(run: Measurement, has_shapes: bool) -> dict[str, _Traits]:
    """In the order of the first calls."""
    shapes = run.by_shape.groupby(NAME)[DETAILS[0]].min().to_dict() if has_shapes else {}
    rows = run.by_name.sort_values("order", kind="stable").drop_duplicates(NAME)
    stems = rows[NAME].map(lambda name: name if name.startswith("aclnn") else _VARYING.sub("#", name))
    traits = np.column_stack(
        [
            np.log(rows["mean_ns"].clip(lower=1)),
            np.log(rows["calls"] / rows["calls"].groupby(stems).transform("min")),
            [zlib.crc32(ascii(shapes.get(name)).encode()) for name in rows[NAME]],
        ]
    )
    found: defaultdict[str, _Traits] = defaultdict(dict)
    for stem, name, own in zip(stems, rows[NAME], traits, strict=True):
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
