"""Whether an output would replace files of the input. Ours look like those, so their names cannot tell."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from .._view import StoredInventory


def replaces_input(output: Path, inventory: StoredInventory) -> bool:
    output = _real(output)
    given = [inventory.path, inventory.input or inventory.path]
    if any(os.path.exists(own) and _real(own).is_relative_to(output) for own in given):
        return True
    # What has been written since, such as an earlier conversion, is no source of its profiles.
    exported = math.inf if inventory.scratch else min(map(os.path.getmtime, _files(inventory.path)))
    if not any(os.lstat(own).st_mtime <= exported for own in _files(output)):
        return False
    is_known = inventory.input and not inventory.is_unpacked
    inputs = given[1:] if is_known else _likely_inputs(inventory, output)
    places = (_real(place) for own in inputs for place in (own, *_links(own)))
    return any(place.is_relative_to(output) or output.is_relative_to(place) for place in places)


def _likely_inputs(inventory: StoredInventory, output: Path) -> Iterator[Path]:
    """The manifest has only the input's name. It may lie beside the inventory, or around or in the output."""
    manifest = inventory.manifest
    name = Path(manifest.input).name
    near = (own for own in (*output.parents, output, *output.rglob("*")) if own.name == name and own.is_dir())
    for place in (inventory.place.parent / manifest.input, *near):
        if any(os.path.exists(place / own.path) for own in manifest.profiles):
            yield place


def _files(place: Path) -> Iterator[Path]:
    """Those that hold something."""
    return (own for own in (place, *_within(place)) if os.path.isfile(own) and os.path.getsize(own))


def _links(place: Path) -> Iterator[Path]:
    return filter(os.path.islink, _within(place))


def _within(place: Path) -> Iterator[Path]:
    return (Path(root, name) for root, folders, files in os.walk(place) for name in (*folders, *files))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
