import itertools

import pytest

from ..inventories import inventory_of
from .runs import rows_of


@pytest.fixture
def make(tmp_path):
    numbers = itertools.count()

    def inventory(*steps, marked=True, columns=None, **tables):
        rows = rows_of(*steps, **columns or {})
        return inventory_of(
            tmp_path / f"run{next(numbers)}", **(rows if marked else {"ops": rows["ops"]}) | tables
        )

    return inventory
