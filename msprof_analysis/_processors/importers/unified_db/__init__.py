"""The inventory's tables from the unified db. See docs/inputs.md.

Besides the ids and names that the page lists, the db has no place for: the sign of a lost start log; the
shapes of a collective's AI CPU kernel; the `item` of a call; a collective's model and a step's estimated
duration; a marker's payload; the bus master's rates in `ddr`; the average in `host_cpu`; the process of a
system call; the interval of a core's sample; and most details of `ub`, `ccu_missions` and `dpu_tasks`. It
does not tell the AI CPU's steps from the host's. OVERLAP_ANALYSIS follows from the rest, and is not read.
"""

from collections.abc import Mapping

from ...context import Recipe
from . import communication as _communication
from . import host as _host
from . import memory as _memory
from . import ops as _ops
from . import pmu as _pmu
from . import system as _system
from . import tasks as _tasks

RECIPES: Mapping[str, Recipe] = {
    recipe.table.name: recipe
    for domain in (_tasks, _ops, _pmu, _communication, _host, _memory, _system)
    for recipe in domain.RECIPES
}
