"""Stream a source through the stages of cleaning into one ring a level."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from pulsesift.observation import Block, Source
from pulsesift.signal.bandpass import LANES, RUN, measure_bandpass
from pulsesift.signal.clean import clean_tile, prepare
from pulsesift.signal.mask_log import MaskLog, TileMask
from pulsesift.signal.plan import LEVELS_PER_STAGE, TILE_SAMPLES, Plan
from pulsesift.signal.ring import Ring
from pulsesift.signal.scratch import Workspace

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""`map`, or a thread pool's."""


class _Stage:
    """Cleans its input a tile at a time, and collects the run means that are the next stage's input."""

    def __init__(self, length: int, rings: Sequence[Ring]) -> None:
        self.length = length
        self.rings = rings
        self.done = 0
        self.means: dict[int, np.ndarray] = {}
        """Run means that the next stage has yet to read, one array for each of its tiles."""

    def tiles(self, available: int) -> list[tuple[int, int]]:
        """The whole tiles among the first `available` input samples that are still to do."""
        tiles, start = [], self.done
        while start < self.length and (stop := _tile_stop(start, self.length)) <= available:
            tiles.append((start, stop))
            start = stop
        return tiles

    def means_of(self, start: int, stop: int, nchan: int, spare: list[np.ndarray]) -> np.ndarray:
        """Where the run means of a tile belong."""
        next_length = math.ceil(self.length / RUN)
        first = start // RUN
        tile = first // TILE_SAMPLES * TILE_SAMPLES
        if tile and _tile_stop(tile - TILE_SAMPLES, next_length) > tile:
            tile -= TILE_SAMPLES
        if tile not in self.means:
            shape = (_tile_stop(tile, next_length) - tile, nchan)
            self.means[tile] = (
                spare.pop() if spare and spare[-1].shape == shape else np.empty(shape, np.float32)
            )
        return self.means[tile][first - tile : math.ceil(stop / RUN) - tile]


def _tile_stop(start: int, length: int) -> int:
    """A short remainder joins the last tile, since alone it could not measure the noise."""
    return length if length - start < 1.5 * TILE_SAMPLES else start + TILE_SAMPLES


class Pyramid:
    """The cleaned data of one source at every level of a plan, advanced a segment at a time."""

    def __init__(
        self, source: Source, plan: Plan, zapped: np.ndarray, memory: Workspace | None = None
    ) -> None:
        memory = memory or Workspace()
        self.plan = plan
        self.rings = [Ring(plan.observation, level, plan.capacity(level), memory) for level in plan.levels]
        self.masks = MaskLog()
        self.samples_read = 0
        self._source = source
        self._zapped = zapped
        self._spare: list[np.ndarray] = []
        self._stages = []
        factor = 1
        while factor < plan.levels[-1].factor:
            rings = [ring for ring in self.rings if factor <= ring.level.factor < factor << LEVELS_PER_STAGE]
            self._stages.append(_Stage(math.ceil(plan.observation.nsamples / factor), rings))
            factor *= RUN

    @property
    def is_complete(self) -> bool:
        return self.rings[-1].is_complete

    def advance(self, mapper: Mapper = map) -> None:
        """Read and clean one more segment."""
        self.samples_read = min(self.samples_read + self.plan.segment_samples, self.plan.observation.nsamples)
        available, previous = self.samples_read, None
        for stage in self._stages:
            self._run(stage, previous, stage.tiles(available), mapper)
            available, previous = math.ceil(stage.done / RUN), stage

    def _run(
        self, stage: _Stage, previous: _Stage | None, tiles: list[tuple[int, int]], mapper: Mapper
    ) -> None:
        nchan = self.plan.observation.nchan
        padded = LANES * math.ceil(nchan / LANES)
        zapped = np.pad(self._zapped, (0, padded - nchan), constant_values=True) if previous else self._zapped
        if stage is self._stages[-1]:
            means = [np.empty((0, padded), np.float32)] * len(tiles)
        else:
            means = [stage.means_of(start, stop, padded, self._spare) for start, stop in tiles]

        def work(index: int) -> TileMask | None:
            start, stop = tiles[index]
            block = (
                Block.unscaled(previous.means[start]) if previous else self._source.read(start, stop - start)
            )
            block = prepare(block, zapped)
            if stage.rings:
                return clean_tile(block, start, stop - start, stage.rings, means[index])
            measure_bandpass(block, means[index])
            return None

        for mask in filter(None, mapper(work, range(len(tiles)))):
            self.masks.append(mask)
        for start, stop in tiles:
            stage.done = stop
            if previous:
                self._spare = [*self._spare[-1:], previous.means.pop(start)]
        for level, ring in enumerate(stage.rings):
            ring.written = math.ceil(stage.done / 2**level)
