"""An update of the parameters that goes over them many times."""

import numpy as np

from ..._base.arrays import ints, matches
from ..._base.index import occurrence
from ..._replay import combined
from ..rule import Hit, rule
from ..subject import Subject
from .fusion import parts_of

_BY_LISTS = "Foreach (?: Cast? Foreach )+"
_BY_PARAMETER = r"( (?: Mul | Add | Sub | Div | Sqrt | Update ){2,12}? ) \1{7,}"
_FUSED = "(?i)^Apply|Fused(Sgd|Adam|Ema)"
# How often an update goes over a tensor as large as the parameters: fused, and at most when it is not.
_SGD_PASSES, _ADAM_PASSES = (5, 11), (7, 21)
_ADAM = "optimizer = torch.optim.AdamW(model.parameters(), lr=lr, fused=True)"
_SGD = "optimizer = torch_npu.optim.NpuFusedSGD(model.parameters(), lr=lr, momentum=momentum)"
_JOINS = "joins the tensors, which saves launches but few passes, and they must not be allocated anew"


@rule(fix=_ADAM, risk=f"it needs a recent torch_npu; the older NpuFusedAdamW {_JOINS}")
def fuse_optimizer(subject: Subject) -> Hit | None:
    """Different `Foreach` kernels in a row; or, in training, one short sequence for each parameter.

    The fused update is taken to move each tensor once. If a fused one runs already, these do something else.
    """
    types = subject.kernels["op_type"]
    found = subject.sequence.find(f"{_BY_LISTS} | {_BY_PARAMETER}" if subject.trains else _BY_LISTS)
    codes = ints(types.indices)[found.kernels]
    # One type alone scales or sums the gradients.
    is_mixed = (np.diff(codes) != 0) & (np.diff(found.numbers) == 0)
    found = found.where(np.isin(found.numbers, found.numbers[1:][is_mixed]))
    if not len(rows := found.kernels) or subject.typed(_FUSED).any():
        return None
    is_adam = matches(types, "Sqrt|Addcdiv|Lerp")[rows].any()
    needed, most = _ADAM_PASSES if is_adam else _SGD_PASSES
    passes = 2 + matches(types, "List|Axpy|Lerp|Addc|^Add$")[rows] + matches(types, "Addc")[rows]
    # A short update has fewer tensors. It cannot do without the passes of one kernel.
    each = int(passes.sum()) / found.total
    ratio = needed / min(each, most) if each > needed + 1 else int(passes.max()) / each
    # The time stays spread over the kernels, so that other edits of them combine with this one.
    launches = subject.without(rows[:0], rows[occurrence(found.numbers) > 0])
    edit = combined([launches, subject.timeline.scaled(subject.nodes(rows), ratio)])
    text = f"The optimizer's update runs as {parts_of(subject, found)}"
    hit = Hit(text, found.total, edit, rows)
    return hit if is_adam else hit._replace(fix=_SGD, risk=f"it {_JOINS}", is_bound=True)
