"""The stream `aicpu`, sorted by the kind of report. Times are counts of the device's clock."""

import numpy as np

from ..._base.problems import ProblemKind
from ..._base.wording import counted
from ..parsed import HOW_TO_PARSE
from . import layouts
from .columns import Columns, concat
from .skipped import report_unknown
from .slices import as_columns, record_blocks, stream_path
from .table import on_chips
from .workspace import Workspace

# Phases of kernels, preprocessing and the data queue. No table has them, whatever its source.
_UNUSED_TYPES = (0, 1, 3)
_OF_COLLECTIVES = [layouts.AI_CPU_PAYLOADS[name][0] for name in ("op", "flip", "bound", "step")]
WITH_AI_CPU_COLLECTIVES = on_chips(4, 5, 15, 16)


def reports(raw: Workspace) -> dict[str, Columns]:
    """By the names in `layouts.AI_CPU_PAYLOADS`, in the order of the files."""
    parts: dict[str, list[Columns]] = {name: [] for name in layouts.AI_CPU_PAYLOADS}
    types = []
    for block, _ in record_blocks(raw, layouts.AI_CPU):
        types.append(block["type"].copy())
        for name, (code, layout) in layouts.AI_CPU_PAYLOADS.items():
            own = block.view(layout)[types[-1] == code]
            if name == "step":  # They come in pairs, and one without a group is padding.
                own = own["pair"][own["pair"]["group"] != 0]
            parts[name].append(as_columns(own))
    known = [*_UNUSED_TYPES, *(code for code, _ in layouts.AI_CPU_PAYLOADS.values())]
    report_unknown(raw, layouts.AI_CPU, "type", codes := np.concatenate(types), known)
    if (count := int(np.isin(codes, _OF_COLLECTIVES).sum())) and not WITH_AI_CPU_COLLECTIVES(raw):
        message = (
            f"{counted(count, 'record')} of collectives (types 10 to 13) not decoded on this chip; "
            f"Huawei's parser reads them: {HOW_TO_PARSE}"
        )
        raw.warn(ProblemKind.NOT_READ, stream_path(raw, layouts.AI_CPU.kind), message, count)
    return {name: concat(parts.pop(name)) for name in layouts.AI_CPU_PAYLOADS}
