"""The dispersion transform and its boxcars on the GPU: one launch for each height of the tree.

Each row has its own place in memory, so all rows of one height, in any number of windows, are made at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.signal.cuda.launch import gpu_kernel, launch, wait
from pulsesift.signal.cuda.memory import Buffers
from pulsesift.signal.cuda.ring import ROW_PADDING, CudaRing
from pulsesift.signal.schedule import BLOCK_SAMPLES, Schedule
from pulsesift.signal.simd import add_saturating, keep_lanes, load, splat, store
from pulsesift.signal.transform import (
    CELL,
    LOOKAHEAD_SAMPLES,
    PEAK_COLUMNS,
    THRESHOLDS,
    VECTOR,
    Peaks,
    Window,
    best_boxcar,
    halved,
    is_alarming,
    keep_best,
    no_ridges,
    set_thresholds,
)
from pulsesift.signal.tree import HALVED_PAIR, LEAF, SUM

_ROW_BYTES = 2**30
"""Windows are searched together, or in pieces, so that their rows take about this much."""
_SHORTEST_PIECE = 256
_ROW_THREADS = 32
_MOST_HEIGHTS = 12
_MOST_TABLES = 48
_FIRST_ROOM = 2**16

_ROW = np.dtype(
    [
        ("offset", np.int64),
        ("sources", np.int64, 4),
        ("inputs", np.int32, 4),
        ("first", np.int32),
        ("extra", np.int32),
        ("band", np.int32),
        ("kind", np.int8),
        ("rounding", np.int8),
    ],
    align=True,
)
"""Row `n` starts at byte `offset + n * pitch` of its piece, and reads from `sources + inputs * pitch`.
A leaf reads the channels `inputs` at times `sources`. Row 0 is all zeros, and stands for missing inputs."""
_PIECE = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("window", "skipped", "start", "count", "pitch", "memory", "thresholds"),
            *("ring", "capacity", "oldest", "written"),
            *("rows", "searched", "trials"),
        )
    ]
    + [("heights", np.int64, _MOST_HEIGHTS + 1)],
    align=True,
)
"""Samples `start` to `start + count` of a window, `skipped` into it. `memory`, `thresholds`, `ring`,
`rows` and `searched` are where its parts of those arrays begin, and `heights` where each height's rows do."""
_HIT = np.dtype(
    [
        ("window", np.int32),
        ("position", np.int32),
        ("sample", np.int32),
        ("width", np.int32),
        ("snr", np.float64),
    ],
    align=True,
)
"""The best boxcar of one cell, in the searched row that the schedule makes in this `position`."""


@dataclass(frozen=True)
class _Table:
    """A schedule's rows, lowest first."""

    rows: NDArray[np.void]
    heights: NDArray[np.intp]
    searched: NDArray[np.int32]
    """The searched rows, in the schedule's order."""
    trials: NDArray[np.int32]
    """The trials of those rows."""
    extra_bytes: int


def _whole_cells(count: Any) -> Any:
    return -(-count // CELL) * CELL


def _tabulate(schedule: Schedule) -> _Table:
    order = np.argsort(schedule.heights, kind="stable")
    numbers = np.append(np.argsort(order) + 1, 0)
    steps, inputs = schedule.steps[order], schedule.inputs[order]
    rows = np.zeros(len(steps) + 1, _ROW)
    for name in ("first", "extra", "band", "kind", "rounding"):
        rows[name][1:] = steps[name]
    rows["kind"][0], rows["inputs"][0], rows["extra"][0] = LEAF, -1, steps["extra"].max()
    rows["extra"] = _whole_cells(rows["extra"])
    rows["offset"] = np.cumsum(rows["extra"], dtype=np.int64) - rows["extra"]
    is_leaf = (steps["kind"] == LEAF)[:, None]
    lags = np.where(inputs >= 0, steps["sources"] - schedule.steps["target"][inputs], 0)
    rows["sources"][1:] = np.where(is_leaf, steps["sources"], rows["offset"][numbers[inputs]] + lags)
    rows["inputs"][1:] = np.where(is_leaf, steps["channels"], numbers[inputs])
    heights = np.searchsorted(np.append(0, schedule.heights[order]), np.arange(_MOST_HEIGHTS + 1))
    searched = np.flatnonzero(schedule.steps["band"] >= 0)
    return _Table(
        rows,
        heights,
        numbers[searched].astype(np.int32),
        schedule.steps["trial"][searched],
        int(rows["extra"].sum()),
    )


class Transform:
    """Searches windows of `CudaRing`s. It keeps the tables of recent schedules on the GPU."""

    def __init__(self) -> None:
        self._buffers = Buffers()
        self._tables: dict[Schedule, _Table] = {}

    def find_peaks(self, samples: Any, windows: Sequence[Window]) -> list[Peaks]:
        """`samples` are those of the pool that the windows' rings share."""
        if not windows:
            return []
        self._load({window.schedule for window in windows})
        bands = len(windows[0].snr_limits)
        thresholds = self._buffers.mirrored("thresholds", (len(windows) * bands,), THRESHOLDS)
        for index, window in enumerate(windows):
            set_thresholds(window, thresholds.host[index * bands :])
        thresholds.send(len(windows) * bands)
        hits = np.concatenate(
            [self._search(samples, thresholds.device, *batch) for batch in self._batches(windows)]
        )
        row_order = hits["window"].astype(np.int64) << 32 | hits["position"]
        hits = hits[np.argsort(row_order * BLOCK_SAMPLES + hits["sample"])]
        ends = np.searchsorted(hits["window"], np.arange(len(windows) + 1)).tolist()
        return [
            _peaks(hits[ends[index] : ends[index + 1]], window, self._tables[window.schedule])
            for index, window in enumerate(windows)
        ]

    def _load(self, schedules: set[Schedule]) -> None:
        if not (missing := schedules - self._tables.keys()):
            return
        # Nothing counts as loaded if memory runs out on the way.
        known, self._tables = self._tables, {}
        kept = {key: table for key, table in known.items() if key in schedules or len(known) < _MOST_TABLES}
        tables = kept | {schedule: _tabulate(schedule) for schedule in missing}
        rows, searched = zip(*((table.rows, table.searched) for table in tables.values()), strict=True)
        self._rows = self._buffers.holding("row tables", np.concatenate(rows, dtype=_ROW)).device
        self._searched = self._buffers.holding("searched rows", np.concatenate(searched)).device
        firsts = zip(*(accumulate(map(len, parts), initial=0) for parts in (rows, searched)), strict=True)
        self._tables, self._places = tables, dict(zip(tables, firsts, strict=False))

    def _batches(self, windows: Sequence[Window]) -> Iterator[tuple[NDArray[np.void], int]]:
        """Pieces that are searched together, and the bytes that their rows take."""
        pieces: list[tuple] = []
        used = 0
        for index, (ring, schedule, start, samples, snr_limits) in enumerate(windows):
            assert isinstance(ring, CudaRing)
            table = self._tables[schedule]
            longest = max(
                (_ROW_BYTES - table.extra_bytes) // len(table.rows) // VECTOR * VECTOR, _SHORTEST_PIECE
            )
            for skipped in range(0, samples, longest):
                count = min(longest, samples - skipped)
                pitch = _whole_cells(count + LOOKAHEAD_SAMPLES)
                size = len(table.rows) * pitch + table.extra_bytes
                if pieces and used + size > _ROW_BYTES:
                    yield np.array(pieces, _PIECE), used
                    pieces, used = [], 0
                where = index, skipped, start + skipped, count, pitch, used, index * len(snr_limits)
                held = ring.place, ring.capacity, ring.oldest, ring.written
                pieces.append((*where, *held, *self._places[schedule], len(table.searched), table.heights))
                used += size
        yield np.array(pieces, _PIECE), used

    def _search(self, samples: Any, thresholds: Any, batch: NDArray[np.void], size: int) -> NDArray[np.void]:
        buffers = self._buffers
        pieces = buffers.holding("pieces", batch)
        memory = buffers.on_device("rows", (size + ROW_PADDING,), np.int8)
        tables = pieces.device, self._rows
        for height, most in enumerate(np.diff(batch["heights"]).max(axis=0).tolist()):
            launch(_make_rows, len(batch), most * _ROW_THREADS, *tables, height, samples, memory)

        cells = int((batch["trials"] * batch["pitch"]).max()) // CELL
        counter = buffers.mirrored("hit count", (1,), np.int64)
        hits = buffers.mirrored("hits", (_FIRST_ROOM,), _HIT)
        while True:
            counter.host[0] = 0
            counter.send(1)
            launch(
                _scan,
                len(batch),
                cells,
                *tables,
                self._searched,
                thresholds,
                memory,
                counter.device,
                hits.device,
            )
            counter.fetch(1)
            wait()
            if (found := int(counter.host[0])) <= len(hits.host):
                break
            hits = buffers.mirrored("hits", (found,), _HIT)
        if found:
            hits.fetch(found)
            wait()
        return hits.host[:found].copy()


def _peaks(hits: NDArray[np.void], window: Window, table: _Table) -> Peaks:
    schedule, peaks = window.schedule, np.empty((len(hits), PEAK_COLUMNS))
    found = (
        _join_ridges(hits, table.trials, schedule.trial_bands, len(schedule.bands), peaks) if len(hits) else 0
    )
    return Peaks.of(peaks[:found], window.start)


@kernel
def _join_ridges(hits: NDArray, trials: NDArray, trial_bands: NDArray, bands: int, peaks: NDArray) -> int:
    ridges, found = no_ridges(bands, BLOCK_SAMPLES), 0
    for hit in hits:
        trial = trials[hit.position]
        found = keep_best(ridges, peaks, found, trial_bands[trial], trial, hit.sample, hit.width, hit.snr)
    return found


@gpu_kernel
def _make_rows(pieces: NDArray, rows: NDArray, height: int, samples: NDArray, memory: NDArray) -> None:
    """An item is one of the `_ROW_THREADS` interleaved parts of a row."""
    piece = pieces[cuda.blockIdx.y]
    lowest, stop = piece["heights"][height], piece["heights"][height + 1]
    for item in range(cuda.grid(1), (stop - lowest) * _ROW_THREADS, cuda.gridsize(1)):
        number = lowest + item // _ROW_THREADS
        _make_part(piece, rows[piece["rows"] + number], number, item % _ROW_THREADS, samples, memory)


@inlined
def _place(piece: np.record, row: np.record, number: int) -> int:
    return piece.memory + row.offset + number * piece.pitch


@inlined
def _sources(piece: np.record, row: np.record, shift: int) -> tuple[int, int, int, int]:
    base, pitch, sources, inputs = piece.memory + shift, piece.pitch, row.sources, row.inputs
    return (
        base + sources[0] + inputs[0] * pitch,
        base + sources[1] + inputs[1] * pitch,
        base + sources[2] + inputs[2] * pitch,
        base + sources[3] + inputs[3] * pitch,
    )


@inlined
def _make_part(
    piece: np.record, row: np.record, number: int, part: int, samples: NDArray, memory: NDArray
) -> None:
    target, kind, rounding = _place(piece, row, number), row.kind, row.rounding
    cells = range(part * CELL, piece.pitch + row.extra, _ROW_THREADS * CELL)
    if kind == LEAF:
        for i in cells:
            one = add_saturating(_channel(piece, row, 0, i, samples), _channel(piece, row, 1, i, samples))
            other = add_saturating(_channel(piece, row, 2, i, samples), _channel(piece, row, 3, i, samples))
            store(memory, target + i, add_saturating(one, other))
        return
    a, b, c, d = _sources(piece, row, 0)
    for i in cells:
        one, other = load(memory, a + i, CELL), load(memory, b + i, CELL)
        if kind != HALVED_PAIR:
            one, other = (
                add_saturating(one, other),
                add_saturating(load(memory, c + i, CELL), load(memory, d + i, CELL)),
            )
        store(memory, target + i, add_saturating(one, other) if kind == SUM else halved(one, other, rounding))


@inlined
def _channel(piece: np.record, row: np.record, slot: int, i: int, samples: NDArray) -> Any:
    """One cell of one of a leaf's channels, with zeros outside the data."""
    time, capacity, value = piece.start + row.sources[slot] + i, piece.capacity, splat(0, np.int8, CELL)
    if row.inputs[slot] >= 0 and piece.oldest - CELL < time < piece.written:
        column = time % capacity
        at = piece.ring + row.inputs[slot] * (capacity + ROW_PADDING) + column
        value = load(samples, at, CELL)
        if column + CELL > capacity:
            wrapped = keep_lanes(load(samples, at - capacity, CELL), capacity - column, CELL)
            value = keep_lanes(value, 0, capacity - column) ^ wrapped
        if time < piece.oldest or time + CELL > piece.written:
            value = keep_lanes(value, piece.oldest - time, piece.written - time)
    return value


@gpu_kernel
def _scan(
    pieces: NDArray,
    rows: NDArray,
    searched: NDArray,
    thresholds: NDArray,
    memory: NDArray,
    counter: NDArray,
    hits: NDArray,
) -> None:
    """An item is one cell of a searched row. Hits that find no room are only counted."""
    piece = pieces[cuda.blockIdx.y]
    count = piece["count"]
    cells = (count + CELL - 1) // CELL
    for item in range(cuda.grid(1), piece["trials"] * cells, cuda.gridsize(1)):
        position, cell = divmod(item, cells)
        number = searched[piece["searched"] + position]
        row = rows[piece["rows"] + number]
        limits = thresholds[piece["thresholds"] + row["band"]]
        if not _is_first_alarm(piece, row, number, cell * CELL, limits, memory):
            continue
        # As on the processor, one alarm calls for a look at the whole vector.
        first = cell * CELL // VECTOR * VECTOR
        for start in range(first, min(first + VECTOR, count), CELL):
            sample, width, snr = _best_boxcar(piece, row, start, limits, memory)
            index = cuda.atomic.add(counter, 0, 1) if width else len(hits)
            if index < len(hits):
                hit = hits[index]
                hit["window"], hit["position"], hit["sample"] = (
                    piece["window"],
                    position,
                    piece["skipped"] + sample,
                )
                hit["width"], hit["snr"] = width, snr


@inlined
def _is_first_alarm(
    piece: np.record, row: np.record, number: int, start: int, limits: np.record, memory: NDArray
) -> bool:
    """Whether this cell sounds the alarm, and no earlier one of its vector does."""
    origin, is_first = _place(piece, row, number) - row.first, True
    for cell in range(start, start // VECTOR * VECTOR - 1, -CELL):
        if is_alarming(memory, origin + cell, origin + cell + 1, 1, limits.alarms, CELL) != (cell == start):
            is_first = False
            break
    return is_first


@inlined
def _best_boxcar(
    piece: np.record, row: np.record, start: int, limits: np.record, memory: NDArray
) -> tuple[int, int, float]:
    return best_boxcar(memory, _sources(piece, row, -row.first), start, piece.count, limits)
