"""The records of counters, assigned to executions and summed up, a slice at a time."""

import numpy as np

from ..._base.index import NO_ROW, occurrence
from ..._base.lookup import narrowed
from ..._tables.conform import UNSET_U32
from . import layouts, windows
from .columns import Array, Columns, concat, first_at_least, last_row_of, run_starts, spread, take
from .core_sides import CUBE, VECTOR, sides
from .descriptions import kernels
from .ids import packed_key, unpacked_ids
from .launches import launch_parts
from .logs import executions
from .matching import matched
from .workspace import Workspace

_TASK_RECORD, _BLOCK_RECORD = 40, 41
WORDS = len(layouts.COUNTER_WORDS)
_FFTS_PLUS = 4
_MIX_AIC, _MIX_AIV = 6, 7
_OVERFLOW = 0b100
_IDS = ("s", "t", "context")


class _Journal:
    """Entries by `run`. They come nearly in that order, so a range of runs lies in a few pages."""

    def __init__(self, raw: Workspace) -> None:
        self._raw = raw
        self._pages: list[tuple[int, int, Columns]] = []
        self._pending: list[Columns] = []
        self._pending_rows = 0

    def add(self, entries: Columns) -> None:
        if len(entries):
            self._pending.append(entries.narrowed())
            self._pending_rows += len(entries)
        if self._pending_rows >= windows.WINDOW_ROWS // 4:
            self._close_page()

    def of_runs(self, runs: slice) -> list[Columns]:
        """With `run` counted from the first of those."""
        self._close_page()
        pages = (page for low, high, page in self._pages if low < runs.stop and runs.start <= high)
        found = (page[(runs.start <= page.run) & (page.run < runs.stop)] for page in pages)
        return [own.plus(run=own.run - runs.start) for own in found]

    def _close_page(self) -> None:
        if self._pending:
            page = concat(self._pending)
            self._pages.append((int(page.run.min()), int(page.run.max()), self._raw.keep(page)))
            self._pending, self._pending_rows = [], 0


class Tally:
    """The records of single blocks can be most of a capture's bytes. A `run` is a row of `matched`."""

    def __init__(self, raw: Workspace) -> None:
        self._raw = raw
        runs, by_key = raw.once(matched), raw.once(executions)
        self._rows_by_key, self._ends_by_key = np.empty_like(runs.execution), by_key.end
        self._rows_by_key[runs.execution] = np.arange(len(runs), dtype=runs.execution.dtype)
        firsts = np.flatnonzero(run_starts(by_key.key))
        self._keys, self._key_bounds = by_key.key[firsts], narrowed(np.append(firsts, len(runs)))
        self._last_found = self._key_bounds[:-1].copy()
        described, parts = raw.host.once(kernels), raw.host.once(launch_parts)
        kernel_of_part = narrowed(last_row_of(described.part, len(parts)))

        def block_counts(own: Columns) -> Columns:
            row = take(kernel_of_part, own.part)
            counts = vars(described.only("blocks mix_blocks")).items()
            return Columns(**{name: take(column, row, 0).astype(np.uint32) for name, column in counts})

        self.runs = raw.keep(runs.plus(**vars(windows.by_window(raw, runs, block_counts))))
        self.sides = len(sides(raw))
        self.main_side = np.full(len(runs), NO_ROW, np.int8)
        self.ends = np.zeros(len(runs), np.int64)
        """The time of each task's record."""
        self.valid = self.overflowed = 0
        """Counts of the records of tasks."""
        self._blocks_seen = np.zeros(len(runs), np.uint32)
        self._is_mix = np.zeros(len(runs), np.bool_)
        self._tasks, self._blocks = _Journal(raw), _Journal(raw)

    def lacks_blocks(self, has_holes: bool) -> Array:
        """The MIX kernels whose other side would be a sum over only some of its blocks."""
        # Their metrics become null. The parser sums the blocks that are left.
        # Without a sign of a loss, only the stream's end can be cut.
        exposed = has_holes | (self.ends == self.ends.max(initial=0))
        lacking: Array = self._is_mix & exposed & (self._blocks_seen < self.runs.mix_blocks)
        return lacking

    def sums(self, runs: slice) -> Array:
        """By side and execution: the cycles, and then the counters."""
        tasks, blocks, main_side = self._tasks.of_runs(runs), self._blocks.of_runs(runs), self.main_side[runs]
        sums = np.zeros((self.sides, len(main_side), WORDS), np.int64)
        for own in tasks:
            sums[main_side[own.run], own.run] = own.words
        for own in blocks:
            # The task's record replaces what blocks gave for its side before it.
            own = own[own.follows_task | (own.side != main_side[own.run])]
            np.add.at(sums, (own.side, own.run), own.words.astype(np.int64))
        return sums

    def add(self, block: Array, function: Array) -> None:
        tasks = np.flatnonzero(function == _TASK_RECORD)
        # Only a task's record has that flag. Its cycles are then invalid, and every metric rests on them.
        rows = tasks[block["status"][tasks] & _OVERFLOW == 0]
        self.valid += len(rows)
        self.overflowed += len(tasks) - len(rows)
        if not len(self.runs):
            return
        flags = block["flags"].copy()
        kind, sub_type = flags >> 13, block["sub_type"].copy()
        is_ffts_plus = kind == _FFTS_PLUS
        is_cube = is_ffts_plus & ((sub_type == _MIX_AIC) | (sub_type == 0)) | (kind == 0)
        side = np.where(is_cube | (self.sides == 1), np.int8(CUBE), np.int8(VECTOR))
        is_mix = is_ffts_plus & ((sub_type == _MIX_AIC) | (sub_type == _MIX_AIV)) & (self.sides > 1)

        def keys_of(rows: Array) -> Array:
            stream, task = unpacked_ids(self._raw, block["s"][rows], block["t"][rows])
            context = np.where(is_ffts_plus[rows], block["context"][rows], np.uint32(UNSET_U32))
            return packed_key(stream, task, context)

        run = self._runs_of(keys_of(rows), block["end"][rows])
        fresh = (run != NO_ROW) & (self.main_side[run] == NO_ROW) & (occurrence(run) == 0)
        rows, run = rows[fresh], run[fresh]
        self.main_side[run], self.ends[run], self._is_mix[run] = side[rows], block["end"][rows], is_mix[rows]
        self._tasks.add(Columns(run=run, words=_words(block, rows).take(layouts.COUNTER_WORDS, axis=1)))

        rows = np.flatnonzero((function == _BLOCK_RECORD) & is_mix & (flags & 1 != side))
        if not len(rows):
            return
        # Nearly always, the blocks of a kernel lie side by side and all count. One search then serves them.
        firsts, times = np.flatnonzero(run_starts(*(block[name][rows] for name in _IDS))), block["end"][rows]
        run = self._search(keys_of(rows[firsts]), np.minimum.reduceat(times, firsts))
        is_whole = self._holds(run, np.maximum.reduceat(times, firsts)) & (occurrence(run) == 0)
        is_whole &= self._blocks_seen[run] + np.diff(firsts, append=len(rows)) <= self.runs.mix_blocks[run]
        if not is_whole.all():
            found = self._counted_blocks(Columns(row=rows, run=self._runs_of(keys_of(rows), times)))
            rows, firsts = found.row, np.flatnonzero(run_starts(found.run))
            run = found.run[firsts]
        if len(rows):
            self._add_blocks(_words(block, rows), firsts, Columns(run=run, side=1 - side[rows[firsts]]))

    def _counted_blocks(self, found: Columns) -> Columns:
        """By run, and no more for each than its kernel has."""
        found = found[found.run != NO_ROW]
        found = found.sorted_by(found.run)
        _, earlier = spread(np.diff(np.flatnonzero(run_starts(found.run)), append=len(found)))
        return found[self._blocks_seen[found.run] + earlier < self.runs.mix_blocks[found.run]]

    def _add_blocks(self, words: Array, firsts: Array, own: Columns) -> None:
        """The other side of a MIX kernel is the sum over its blocks there."""
        low, high = min(layouts.COUNTER_WORDS), max(layouts.COUNTER_WORDS) + 1
        sums = np.add.reduceat(words[:, low:high], firsts).take(
            np.subtract(layouts.COUNTER_WORDS, low), axis=1
        )
        self._blocks.add(own.plus(words=sums, follows_task=self.main_side[own.run] != NO_ROW))
        self._blocks_seen[own.run] += np.diff(firsts, append=len(words)).astype(np.uint32)

    def _runs_of(self, key: Array, times: Array) -> Array:
        """The execution with that key during which the record was taken."""
        # A kernel's block records lie side by side and nearly always share their execution.
        opens = run_starts(key)
        run: Array = self._search(key[opens], times[opens])[np.cumsum(opens) - 1]
        if len(others := np.flatnonzero(~self._holds(run, times) & ~opens)):
            run[others] = self._search(key[others], times[others])
        return run

    def _search(self, key: Array, times: Array) -> Array:
        number = np.searchsorted(self._keys, key).clip(max=len(self._keys) - 1)
        low = take(self._key_bounds, number)
        high = np.where(self._keys[number] == key, self._key_bounds[number + 1], low)
        # Most records are of the same execution as the last one with their key, or of the next.
        last_found = self._last_found[number]
        for guess in (last_found - 1, last_found, last_found + 1):
            is_inside = (low <= guess) & (guess < high)
            reached = self._ends_by_key.take(guess, mode="clip") >= times
            low, high = (
                np.where(is_inside & ~reached, guess + 1, low),
                np.where(is_inside & reached, guess + 1, high),
            )
        self._last_found[number] = found = first_at_least(self._ends_by_key, low, high, times)
        run = take(self._rows_by_key, found)
        return np.where(self._holds(run, times), run, NO_ROW)

    def _holds(self, run: Array, times: Array) -> Array:
        holds: Array = (run != NO_ROW) & (self.runs.start[run] <= times) & (times <= self.runs.end[run])
        return holds


def _words(block: Array, rows: Array) -> Array:
    words: Array = block.view("<i8").reshape(len(block), block.itemsize // 8).take(rows, axis=0)
    return words
