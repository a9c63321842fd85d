"""Whether `1,234` is above a thousand or below two."""

from collections import Counter

import numpy as np

from ..._base.problems import FileError
from .cells import Block
from .form import Holds
from .layout import Layout
from .numbers import COMMA, OTHER_MARK, POINT, could_be_thousands, surely_decimal, trimmed


def decimal_marks(layout: Layout, sample: Block) -> dict[str, str]:
    """By column, since a spreadsheet converts some and leaves others, such as the start times, as text."""
    columns = {name: header for name, header in layout.columns.items() if header.holds is not Holds.TEXT}
    cells = {name: trimmed(sample.cells[name]) for name in columns}
    votes = {
        name: +Counter({mark: int(surely_decimal(cells[name], mark).sum()) for mark in (POINT, COMMA)})
        for name in columns
    }
    of_file = sum(votes.values(), Counter[str]()) or Counter([POINT])

    def mark_of(name: str) -> str:
        if votes[name]:
            return votes[name].most_common(1)[0][0]
        usual = of_file.most_common(1)[0][0]
        doubtful = np.flatnonzero(could_be_thousands(cells[name], OTHER_MARK[usual]))
        if columns[name].holds is Holds.INTEGER or not len(doubtful):
            return usual
        raise FileError(
            layout.path,
            f"line {sample.lines[doubtful[0]]}: {cells[name][doubtful[0]].as_py()!r} in"
            f" {columns[name].text!r} may have a decimal mark or a thousands separator;"
            " save the file with one kind of decimal mark and no thousands separators",
        )

    return {name: mark_of(name) for name in columns}
