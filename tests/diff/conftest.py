import itertools

import pytest

from ..inventories import inventory_of
from .runs import rows_of


@pytest.fixture
def written(tmp_path):
    """Writes an inventory of these ranks. They are called a, b and so on, unless a name is given."""
    names = itertools.cycle("abcdefgh")
    return lambda *ranks, name=None: inventory_of(tmp_path / (name or next(names)), *ranks)


@pytest.fixture
def repeated(written):
    """Writes a run of six equal steps."""
    return lambda step, name=None, **options: written(rows_of(*[step] * 6, **options), name=name)
