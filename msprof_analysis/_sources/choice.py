"""Which stores a profile is read from. See docs/inputs.md."""

import itertools
import pkgutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from .._base.problems import FileError, Problem, ProblemKind, Severity, failure, warning
from .._base.wording import listed
from .discovery import Capture
from .exports import stem_of, unread_beside
from .formats import FORMATS, FRAMEWORK_FILES, PARSED, Format
from .parsed import ParsedStore
from .store import Facts, Store, StoreKey

_NO_FRAMEWORK = "the framework's steps, operators and memory are missing"


@dataclass(frozen=True)
class Choice:
    capture: Capture
    stores: tuple[Store, ...]
    """The main store, and then those that may have tables which it lacks, the best first."""
    facts: Facts
    problems: list[Problem]


def candidates(capture: Capture, source: str) -> Iterator[Store]:
    """Yields the stores that could be the main one, the best first."""
    wanted = [format for format in FORMATS if source in ("auto", format.source)]
    stores = _stores(capture, (format for format in wanted if format.has_tasks))
    if first := next(stores, None):
        yield from itertools.chain([first], stores)
    elif not any(export.format.has_tasks for export in capture.exports):
        # The framework's files are read beside any store, so they come last.
        yield from _stores(capture, (f for f in wanted if f.is_minor and not f.has_tasks))
        yield from _stores(
            capture, (f for f in wanted if f.always and not f.has_tasks and not capture.folders)
        )


def _is_there(capture: Capture, format: Format) -> bool:
    if format.pattern:
        return any(export.format == format for export in capture.exports)
    return bool(capture.framework if format.of_framework else capture.folders)


def _stores(capture: Capture, formats: Iterable[Format]) -> Iterator[Store]:
    for format in formats:
        if _is_there(capture, format):
            yield from pkgutil.resolve_name(f"{__package__}.{format.store}").find(format, capture)


def choose(
    capture: Capture, source: str, damaged: Mapping[StoreKey, Problem], mixed: bool
) -> Choice | list[Problem]:
    """Returns the capture's stores, or why it has none.

    The main one is the first that is whole; else the one with the most tasks. `damaged` has those that
    failed. Unless `mixed`, the only others are those of the framework's tables.
    """
    passed_over: list[tuple[Store, Problem]] = []
    readable: list[tuple[Store, Facts, int]] = []
    unreadable: set[StoreKey] = set()
    for store in candidates(capture, source):
        try:
            readable.append((store, store.facts(), len(passed_over)))
            flaw = damaged.get(store.key) or store.gap()
        except FileError as error:
            flaw = error.as_failure()
            unreadable.add(store.key)
        store.release()
        if not flaw:
            readable = readable[-1:]
            break
        passed_over.append((store, flaw))
    if not readable:
        return [failure(flaw.file, flaw.message) for _, flaw in passed_over] or _without_rows(capture, source)
    main, facts, position = (
        readable[0] if len(readable) == 1 else max(readable, key=lambda found: found[0].devices_with_tasks())
    )
    winner = f"{main.source} ({main.location.name})" if main.format.pattern else main.source
    problems, reported = [], unreadable & {passed.key for passed, _ in passed_over[:position]}
    for passed, why in passed_over[:position]:
        message = f"{why.message}; the {passed.source} source was passed over for {winner}"
        if passed.format.always and passed.key in unreadable and not capture.framework:
            message += f", and {_NO_FRAMEWORK}"
        # Within a capture all exports are of one run. Files that someone has collected need not be.
        is_stale = not capture.folders and passed.format == main.format
        problems.append(
            warning(
                ProblemKind.STALE_EXPORT if is_stale else ProblemKind.PASSED_OVER,
                why.file,
                message,
                1 if is_stale else None,
            )
        )
    told = {main.location, *(passed.location for passed, _ in passed_over[:position])}
    same_kind = [
        e.path
        for e in capture.exports
        if not capture.folders
        and (e.format == main.format if e.format.is_minor else e.format.store == main.format.store)
    ]
    if ignored := [path.name for path in same_kind if path not in told]:
        message = f"read as the newest usable export in its folder, in place of {listed(ignored)}"
        problems.append(warning(ProblemKind.NOT_READ, main.location, message))
    may_lack_tables = bool(capture.folders) and not (main.has_whole_capture and not flaw)
    formats = [
        f
        for f in FORMATS
        if f.always
        or (mixed and not f.is_derived and (f.of_framework or may_lack_tables))
        or (f.completes(main.format) and source in ("auto", f.source))
    ]
    formats.sort(key=lambda format: format.source != source)
    lesser = (_lesser(capture, f, main.format, reported, problems) for f in formats if f != main.format)
    stores = (main, *filter(None, lesser))
    problems += _of_text_export(capture, stores) if main.format.is_text else ()
    return Choice(capture, stores, _with_device(facts, stores), problems)


def _of_text_export(capture: Capture, stores: tuple[Store, ...]) -> Iterator[Problem]:
    main, *others = stores
    for store in (store for store in others if store.format.is_minor):
        read = store.inputs(None)
        for path in (export.path for export in capture.exports if export.format == store.format):
            # Those of one name are exports of the same capture.
            if path not in read and path.parent == read[0].parent and stem_of(path) != stem_of(read[0]):
                yield warning(ProblemKind.NOT_READ, path, f"{read[0].name} is read in its place")
    if main.format.is_minor and not main.format.has_tasks:
        message = "no kernel_details.csv, op_summary or trace is beside it, so the kernels are unknown"
        yield warning(ProblemKind.NOT_MEASURED, main.location, message)
    if unread := unread_beside(capture.exports):
        message = f"no table takes the rows of {listed((path.name for path in unread), most=20)}"
        yield Problem(Severity.NOTE, ProblemKind.NOT_READ, message, file=str(unread[0].parent))


def _with_device(facts: Facts, stores: tuple[Store, ...]) -> Facts:
    """Most CSVs do not name their device, but the files beside them do. A trace may also have more."""
    main, *others = stores
    known = facts.device_ranks.keys() - {None}
    for store in others if facts.device_ranks else ():
        if store.format.completes(main.format) and (not known or store.source == "trace"):
            with suppress(FileError):  # Its tables will fail, and say why.
                devices = store.facts().device_ranks
                store.release()
                adds = None not in devices and (devices.keys() > known if known else len(devices) == 1)
                if adds and (facts.first_task_ns is None or store.has_start(facts.first_task_ns)):
                    return replace(facts, device_ranks=devices)
    return facts


def _lesser(
    capture: Capture, format: Format, main: Format, reported: set[StoreKey], problems: list[Problem]
) -> Store | None:
    """Returns the newest store of a format. It is opened only where its loss is a problem."""
    for store in (store for store in _stores(capture, [format]) if store.key not in reported):
        try:
            if format.always:
                store.facts()
            elif format.is_minor and main.is_text:
                store.facts()
                store.release()
        except FileError as error:
            if format.is_minor:
                # Without its steps, a run would be judged by its kernels alone.
                kind = ProblemKind.LOST_RECORDS if format.has_steps else ProblemKind.NOT_READ
                problems.append(error.as_warning(kind, "the file is not read"))
                continue
            is_replaced = capture.framework and store.location != capture.framework
            outcome = f"{FRAMEWORK_FILES}/ is read in its place" if is_replaced else _NO_FRAMEWORK
            problems.append(error.as_warning(ProblemKind.NOT_COLLECTED, outcome))
        else:
            return store
    return None


def _without_rows(capture: Capture, source: str) -> Choice | list[Problem]:
    if capture.folders and source in ("auto", PARSED.source):  # Its metadata still makes it a profile.
        framework = _stores(capture, (format for format in FORMATS if format.always and not format.has_tasks))
        return Choice(capture, (ParsedStore(PARSED, capture), *framework), Facts(), [])
    needed = " or ".join(format.label for format in FORMATS if format.source == source and format.has_tasks)
    others = dict.fromkeys(store.source for store in candidates(capture, "auto"))
    hint = f"; it can be read with --source {' or '.join(others)}" if others else ""
    return [failure(capture.path, f"no {needed}{hint}")]
