"""The options with which every command that reads a PATH selects a part of it."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .numbers import numbers, numbers_option

if TYPE_CHECKING:
    from .._view import Selection


def _selection(
    run: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Only the runs with such a label, as in 'b*'. Can be repeated."),
    ] = None,
    latest: Annotated[bool, typer.Option("--latest", help="Only the run that began last.")] = False,
    rank: Annotated[list[str] | None, numbers_option("Only these ranks, and their hosts.")] = None,
    device: Annotated[list[str] | None, numbers_option("Only these devices, and their hosts.")] = None,
    step: Annotated[list[str] | None, numbers_option("Only these steps.")] = None,
    start_ms: Annotated[
        float | None, typer.Option(metavar="MS", help="Only from this time on, from the run's time zero.")
    ] = None,
    end_ms: Annotated[float | None, typer.Option(metavar="MS", help="Only up to this time.")] = None,
) -> "Selection":
    from .._view import Selection

    chosen = {"ranks": rank, "devices": device, "steps": step}
    given = {name: numbers(values) for name, values in chosen.items() if values}
    return Selection.of(run or None, latest, **given, start_ms=start_ms, end_ms=end_ms)


def with_selection(command: Callable[..., None]) -> Callable[..., None]:
    """The command with those options in place of its first parameter, which gets their `Selection`."""
    options = inspect.signature(_selection).parameters
    parameters = [*list(inspect.signature(command).parameters.values())[1:], *options.values()]

    @functools.wraps(command)
    def selecting(**arguments: Any) -> None:
        command(_selection(**{name: arguments.pop(name) for name in options}), **arguments)

    selecting.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    selecting.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return selecting
