"""Dedispersed series, which are made a stretch of time at once and searched a trial at once."""

import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from pulsesift.signal.pyramid import Pyramid
from pulsesift.signal.ring import Ring
from pulsesift.signal.schedule import BLOCK_SAMPLES, Schedule
from pulsesift.signal.transform import LOOKAHEAD_SAMPLES, dedisperse_to_bytes
from pulsesift.threads import Mapper


@dataclass(frozen=True)
class _Block:
    start: int
    count: int
    width: int
    place: NDArray[np.int8] | int
    """(trial, width), or where that starts in the file."""


class SeriesStore:
    """Holds what fits in `room_bytes`, and spills the rest into a file."""

    def __init__(self, room_bytes: float, spill: IO[bytes]) -> None:
        self._room_bytes, self._spill = room_bytes, spill
        self._blocks: dict[int, list[_Block]] = defaultdict(list)
        self._turn = threading.Lock()

    def add(self, factor: int, start: int, count: int, series: NDArray[np.int8]) -> None:
        with self._turn:
            place: NDArray[np.int8] | int = series
            if series.nbytes <= self._room_bytes:
                self._room_bytes -= series.nbytes
            else:
                place = self._spill.seek(0, 2)
                self._spill.write(series.data)
            self._blocks[factor].append(_Block(start, count, series.shape[1], place))

    def read(self, factor: int, first: int, out: NDArray[np.float32]) -> None:
        """Fill the start of each row of `out` with one trial's series, from trial `first` on."""
        for block in self._blocks[factor]:
            if isinstance(block.place, int):
                with self._turn:
                    self._spill.seek(block.place + first * block.width)
                    stored = self._spill.read(len(out) * block.width)
                rows = np.frombuffer(stored, np.int8).reshape(len(out), -1)
            else:
                rows = block.place[first : first + len(out)]
            out[:, block.start : block.start + block.count] = rows[:, : block.count]


@contextmanager
def series_store(room_bytes: float, folder: Path | None) -> Iterator[SeriesStore]:
    """The file has no name, so even a killed run leaves nothing behind."""
    with tempfile.TemporaryFile(dir=folder) as spill:
        yield SeriesStore(room_bytes, spill)


def dedisperse_all(
    pyramid: Pyramid,
    schedules: Mapping[int, Schedule],
    lengths: Mapping[int, int],
    store: SeriesStore,
    mapper: Mapper,
    progress: Callable[[int], None],
) -> None:
    """Read the whole source. `schedules` and the `lengths` of the series go by each level's factor."""

    def work(window: tuple[Ring, int, int]) -> None:
        ring, start, count = window
        factor = ring.level.factor
        store.add(factor, start, count, dedisperse_to_bytes(ring, schedules[factor], start, count))

    done = dict.fromkeys(schedules, 0)
    while not pyramid.is_complete:
        pyramid.advance(mapper)
        windows = []
        for ring in pyramid.rings:
            if (factor := ring.level.factor) in schedules:
                stop = lengths[factor] if ring.is_complete else max(ring.written - LOOKAHEAD_SAMPLES, 0)
                starts = range(done[factor], stop, BLOCK_SAMPLES)
                windows += [(ring, start, min(BLOCK_SAMPLES, stop - start)) for start in starts]
                done[factor] = stop
        list(mapper(work, windows))
        progress(pyramid.samples_read)
