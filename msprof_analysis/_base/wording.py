"""Small pieces of the messages and tables that people read."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

_BOUNDARIES = [re.compile(own) for own in (r"[\s_/;:]+", r"[\s_/;:.,-]+|(?<=[a-z0-9])(?=[A-Z])")]
"""Between the parts of a name; and between their words."""


def printable(text: str) -> str:
    """Escape control characters, so that text from a capture cannot drive a terminal or fake a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith(('ch', 'x')) else 's'}"


def listed(names: Iterable[str], most: int = 5) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def shared_notes(by_run: Mapping[str, Iterable[str]], most: int = 5) -> list[str]:
    """Each note once, after the runs that it is about unless that is all."""
    runs: dict[str, list[str]] = {}
    for label, notes in by_run.items():
        for note in dict.fromkeys(notes):
            runs.setdefault(note, []).append(label)
    return [note if len(of) == len(by_run) else f"{listed(of, most)}: {note}" for note, of in runs.items()]


def cause(error: OSError) -> str:
    """The reason alone, without the errno and the path that `str` adds."""
    return error.strerror or str(error)


def aligned(rows: Sequence[Sequence[str]], right: Collection[int] = (), widest: int = 200) -> list[str]:
    """The rows as lines. Columns in `right` are aligned to the right; a cell beyond `widest` sticks out."""
    from rich.cells import cell_len  # A Chinese character is two cells wide.

    widths = [
        max((n for n in map(cell_len, column) if n <= widest), default=0)
        for column in zip(*rows, strict=True)
    ]

    def padded(index: int, cell: str) -> str:
        padding = " " * (widths[index] - cell_len(cell))
        return padding + cell if index in right else cell + padding

    return ["  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows]


def shortened(text: str, width: int) -> str:
    """Names and paths differ at both ends, so parts of the middle go. A word is cut as a last resort."""
    if len(text) <= width:
        return text
    room = width - 3
    for boundary in _BOUNDARIES:
        heads, tails = (
            [0, *(cut.end() for cut in boundary.finditer(end) if cut.end() < len(end))]
            for end in (text[: room + 1], text[-room - 1 :])
        )
        # The last part of a kernel's name is its type, so it is kept even if it takes more than half.
        lengths = [room + 1 - cut for cut in tails[1:]]
        tail = max((own for own in lengths if own <= room // 2), default=min(lengths, default=0))
        head = max(own for own in heads if own <= room - tail)
        if tail and (head or tail > room // 2):
            return f"{text[:head]}...{text[-tail:]}"
    return f"{text[: room // 2]}...{text[-((room + 1) // 2) :]}"


def ranges(numbers: Iterable[int]) -> str:
    """Such as "0-3, 7"."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return listed((str(first) if first == last else f"{first}-{last}" for first, last in runs), most=8)


def _scaled(value: float, units: Sequence[str], step: int) -> str:
    """Three digits, in the largest unit that leaves one before the point."""
    power = next(
        (power for power in range(len(units)) if abs(value) < 0.9995 * step ** (power + 1)), len(units) - 1
    )
    value /= step**power
    decimals = 0 if not power or abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{value:,.{decimals}f} {units[power]}"


def duration(ns: float) -> str:
    return _scaled(ns, ("ns", "us", "ms", "s"), 1000) if ns else "0"


def size(count: float) -> str:
    return _scaled(count, ("B", "KiB", "MiB", "GiB", "TiB"), 1024)


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def fine_percent(share: float) -> str:
    """With two digits also below 10%."""
    return f"{share:.1%}" if share < 0.0995 else f"{share:.0%}"
