"""What the runs are called, and whether their names make a grid of variants and sizes."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from .._base.records import Record
from .._sources.archives import without_archive_suffix
from .._view import folder_of, natural_key

_TOKEN = re.compile(r"[^_/@= -]+")
_SIZE = re.compile(r"(?i)(?:bs?|batch|[mnkdhst]|seq|len|size|dim)?[0-9]")
"""Preferred, where both ends of the labels could be the size."""
_LEAST_FILLED = 0.6


def labels_of(runs: Sequence[tuple[PurePath, str]]) -> list[str]:
    """For each run, given by its input and its label there, the parts of the path that differ."""
    inputs = list(dict.fromkeys(path for path, _ in runs))
    plain = [PurePath(without_archive_suffix(str(path).removesuffix(".inventory"))) for path in inputs]
    # The names that change with every capture say least, so they are used last.
    places = next(own for own in ([*map(folder_of, plain)], plain, inputs) if len(set(own)) == len(inputs))
    names, counts = dict(zip(inputs, _differing(places), strict=True)), Counter(path for path, _ in set(runs))
    uses, labels = Counter[str](), []
    for path, own in runs:
        label = names[path] if counts[path] == 1 else own if len(inputs) == 1 else f"{names[path]}/{own}"
        uses[label] += 1
        labels.append(label if uses[label] == 1 else f"{label}#{uses[label]}")
    return labels


def _differing(paths: list[PurePath]) -> list[str]:
    """Of paths that are laid out alike, the folders that differ; of others, the last that tell them apart."""
    parts = [path.parts for path in paths]
    if len(paths) > 1 and len(set(map(len, parts))) == 1:
        columns = [own for own in zip(*parts, strict=True) if len(set(own)) > 1]
        return ["/".join(own) for own in zip(*columns, strict=True)]
    while len(paths) > 1 and len({own[-1] for own in parts}) == 1 and min(map(len, parts)) > 2:
        parts = [own[:-1] for own in parts]
    count = next(count for count in itertools.count(1) if len({own[-count:] for own in parts}) == len(paths))
    return [PurePath(*own[-count:]).as_posix() for own in parts]


def variants_and_sizes(labels: Sequence[str]) -> list[tuple[str, str]] | None:
    """Of labels such as `torch_b8`. A size is the last or the first words, each of which has a digit."""
    for cells in sorted(_splits(labels), key=lambda own: not all(_SIZE.match(size) for _, size in own)):
        variants, sizes = (len(set(own)) for own in zip(*cells, strict=True))
        is_grid = len(cells) >= _LEAST_FILLED * variants * sizes and len(cells) > max(variants, sizes)
        if is_grid and len(set(cells)) == len(cells):
            return cells
    return None


def sizes_of(runs: list[Record]) -> list[str]:
    """From the smallest."""
    return sorted({own["size"] for own in runs}, key=lambda size: (natural_key(PurePath(size)), size))


def _splits(labels: Sequence[str]) -> Iterator[list[tuple[str, str]]]:
    words = [list(_TOKEN.finditer(label)) for label in labels]
    for at_end in (True, False):
        for count in range(min(map(len, words)) - 1, 0, -1):
            sizes = [own[-count:] if at_end else own[:count] for own in words]
            variants = [own[:-count] if at_end else own[count:] for own in words]
            if all(re.search("[0-9]", word[0]) for own in sizes for word in own):
                yield [(_spanned(one), _spanned(other)) for one, other in zip(variants, sizes, strict=True)]


def _spanned(words: list[re.Match[str]]) -> str:
    return words[0].string[words[0].start() : words[-1].end()]
