"""Which store a profile is read from. docs/sources.md has the rule."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from .._base.wording import listed
from ..errors import InputError, UsageError
from .discovery import Capture
from .parsed import ParsedStore
from .store import Facts, Store

SOURCES = ("auto", "sqlite", "db", "raw", "csv")
_WHAT_IS_NEEDED = {
    "sqlite": "sqlite/ folders",
    "db": "msprof_*.db or ascend_pytorch_profiler*.db",
    "raw": "raw files in data/",
    "csv": "op_summary*.csv or kernel_details.csv",
}

StoreKey = tuple[str, Path]


@dataclass(frozen=True)
class Choice:
    capture: Capture
    store: Store
    facts: Facts
    framework: Store | None
    """The db with the framework's own tables."""
    warnings: list[str]


def check_source(source: str) -> None:
    if source not in SOURCES:
        raise UsageError(f"unknown source {source!r}; the sources are: {', '.join(SOURCES)}")


def key_of(store: Store) -> StoreKey:
    return store.source, store.location


def candidates(capture: Capture, source: str) -> Iterator[Store]:
    """In the order of preference. Each reader is imported only when it is its turn."""
    if source in ("auto", "sqlite") and (parsed := ParsedStore(capture)).is_present:
        yield parsed
    for path in capture.exports.databases if source in ("auto", "db") else ():
        yield _database(path)
    if source in ("auto", "raw") and capture.folders:
        from .raw import RawStore

        if (raw := RawStore(capture)).is_present:
            yield raw
    for slices in capture.exports.csvs if source in ("auto", "csv") else ():
        from .csv_export import CsvStore

        yield CsvStore(slices)


def _database(path: Path) -> Store:
    from .unified_db import UnifiedDbStore

    return UnifiedDbStore([path])


def choose(capture: Capture, source: str, damaged: Mapping[StoreKey, str]) -> Choice:
    """The first whole store; else the one with the most tasks. `damaged` has those that failed."""
    passed_over: list[tuple[Store, str]] = []
    readable: list[tuple[Store, Facts, int]] = []
    for store in candidates(capture, source):
        try:
            readable.append((store, store.facts(), len(passed_over)))
            flaw = damaged.get(key_of(store)) or store.gap()
        except InputError as error:
            flaw = str(error)
        store.release()
        if not flaw:
            readable = readable[-1:]
            break
        passed_over.append((store, flaw))
    if not readable:
        return _without_rows(capture, source, [flaw for _, flaw in passed_over])
    store, facts, position = (
        readable[0] if len(readable) == 1 else max(readable, key=lambda found: found[0].devices_with_tasks())
    )
    warnings = [
        f"{flaw}; the {other.source} source was passed over for {store.source} ({store.location})"
        for other, flaw in passed_over[:position]
    ]
    framework = _framework(capture, store, warnings)
    return Choice(capture, store, facts, framework, [*warnings, *_ignored_exports(capture, store)])


def _without_rows(capture: Capture, source: str, flaws: list[str]) -> Choice:
    if flaws:
        raise InputError(listed(flaws))
    if capture.folders and source in ("auto", "sqlite"):  # Its metadata still makes it a profile.
        return Choice(capture, ParsedStore(capture), Facts(), None, [])
    others = dict.fromkeys(store.source for store in candidates(capture, "auto"))
    hint = f"; it can be read with --source {' or '.join(others)}" if others else ""
    raise InputError(f"{capture.path}: no {_WHAT_IS_NEEDED[source]}{hint}")


def _framework(capture: Capture, chosen: Store, warnings: list[str]) -> Store | None:
    for path in capture.exports.framework_databases:
        store = chosen if path == chosen.location else _database(path)
        try:
            store.facts()
        except InputError as error:
            warnings.append(f"{error}; the framework's steps, operators and memory are missing")
        else:
            return store
    return chosen if chosen.source == "db" else None  # It may be a framework's db under another name.


def _ignored_exports(capture: Capture, chosen: Store) -> list[str]:
    """Within a capture all exports are of one run. Files that someone has collected need not be."""
    exports = capture.exports
    same_kind = exports.databases if chosen.source == "db" else [slices[0] for slices in exports.csvs]
    others = [path.name for path in same_kind if path != chosen.location]
    if capture.folders or not others:
        return []
    return [
        f"{chosen.location}: read as the newest usable export in its folder, in place of {listed(others)}"
    ]
