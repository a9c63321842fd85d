"""What the files of a text export show to be missing from each other."""

from ...._base import arrays
from ...._base.problems import FileError, ProblemKind, warning
from ...._base.wording import duration
from ...._sources.text_export import StepTimeStore, stored
from ...context import Context

_STEP_TIMES = stored(StepTimeStore)
# Kernels can overlap, so their sum is never less than the compute, but for the few without a description.
_LEAST_SHARE = 0.9


def check_kernel_time(context: Context, kernel_ns: int) -> None:
    """Warns if the profiler counted more compute. A file that is cut between two rows shows nothing else."""
    for store in (own for own in context.profile.stores if isinstance(own, StepTimeStore)):
        try:
            steps = context.elsewhere(store, context.folder, context.table).load(_STEP_TIMES)
        except FileError:
            continue  # Its own table will fail, and say why.
        stated = int(arrays.ints(steps["compute_ns"], fill=0).sum(dtype=float))
        if kernel_ns < _LEAST_SHARE * stated:
            message = (
                f"has only {duration(kernel_ns)} of the {duration(stated)} of compute in "
                f"{store.location.name}; the time of the missing kernels counts as free"
            )
            context.ledger.problems.append(
                warning(ProblemKind.MISSING_KERNELS, context.store.location, message)
            )
