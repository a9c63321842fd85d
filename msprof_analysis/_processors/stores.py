"""Reading another table of the same profile."""

from collections.abc import Iterator

import pyarrow as pa

from .._base import arrays
from .._sources.store import Store
from .._tables.model import Table
from .context import Context
from .registry import recipe_for


def rows_of(context: Context, store: Store, table: Table) -> Iterator[pa.RecordBatch]:
    """What it drops is for its own unit to count."""
    if recipe := recipe_for(store, table.name):
        for folder in store.folders(recipe.origin):
            for batch in filter(len, recipe.produce(context.elsewhere(store, folder, table))):
                own_device = {"device_id": arrays.repeated(folder.device_id, len(batch))}
                yield arrays.batch_of(**own_device | arrays.columns_of(batch))
