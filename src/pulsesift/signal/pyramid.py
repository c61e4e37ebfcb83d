"""Stream a source through the stages of cleaning into one ring a level."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from pulsesift.observation import Block, Source
from pulsesift.signal.bandpass import LANES, RUN, measure_bandpass
from pulsesift.signal.clean import clean_tile, prepare
from pulsesift.signal.mask_log import MaskLog, TileMask
from pulsesift.signal.plan import LEVELS_PER_STAGE, TILE_SAMPLES, Plan
from pulsesift.signal.ring import Ring
from pulsesift.signal.scratch import Workspace
from pulsesift.signal.transform import Peaks, Window, find_peaks
from pulsesift.threads import Mapper

Result = TypeVar("Result")
LONGEST_TILE = 3 * TILE_SAMPLES // 2


@dataclass(frozen=True)
class Segment:
    """The work of one round."""

    samples_read: int
    tiles: tuple[list[tuple[int, int]], ...]
    """For each stage, the first and one past the last sample of the tiles that have become whole."""
    written: tuple[int, ...]
    """For each level, the samples that are there afterwards."""


def _stage_lengths(plan: Plan) -> list[int]:
    """Each stage's input is the run means of the one before. The first few may have no level to fill."""
    count = plan.levels[-1].factor.bit_length() // LEVELS_PER_STAGE
    return [math.ceil(plan.observation.nsamples / RUN**stage) for stage in range(count)]


def tile_stop(start: int, length: int) -> int:
    """A short remainder joins the last tile, since alone it could not measure the noise."""
    return length if length - start < LONGEST_TILE else start + TILE_SAMPLES


def _segments(plan: Plan) -> Iterator[Segment]:
    lengths = _stage_lengths(plan)
    samples_read, done = 0, [0] * len(lengths)
    while samples_read < lengths[0]:
        available = samples_read = min(samples_read + plan.segment_samples, lengths[0])
        tiles: tuple[list[tuple[int, int]], ...] = tuple([] for _ in lengths)
        for stage, length in enumerate(lengths):
            while done[stage] < length and (stop := tile_stop(done[stage], length)) <= available:
                tiles[stage].append((done[stage], stop))
                done[stage] = stop
            available = math.ceil(done[stage] / RUN)
        places = (level.place for level in plan.levels)
        yield Segment(samples_read, tiles, tuple(math.ceil(done[stage] / 2**step) for stage, step in places))


class Means(Protocol):
    """What a stage has yet to read."""

    def place_of(self, start: int, stop: int) -> np.ndarray:
        """Where the run means belong of a tile of the stage before."""

    def tile(self, start: int, stop: int) -> np.ndarray:
        """(time, padded channel)."""

    def release(self, start: int) -> None:
        """The tile that starts here has been cleaned."""


class _RunMeans:
    """`Means` in one array for each tile."""

    def __init__(self, length: int, nchan: int, spare: list[np.ndarray]) -> None:
        self.tiles: dict[int, np.ndarray] = {}
        self._length, self._nchan, self._spare = length, nchan, spare

    def place_of(self, start: int, stop: int) -> np.ndarray:
        first = start // RUN
        tile = first // TILE_SAMPLES * TILE_SAMPLES
        if tile and tile_stop(tile - TILE_SAMPLES, self._length) > tile:
            tile -= TILE_SAMPLES
        if tile not in self.tiles:
            shape, spare = (tile_stop(tile, self._length) - tile, self._nchan), self._spare
            self.tiles[tile] = (
                spare.pop() if spare and spare[-1].shape == shape else np.empty(shape, np.float32)
            )
        return self.tiles[tile][first - tile : math.ceil(stop / RUN) - tile]

    def tile(self, start: int, stop: int) -> np.ndarray:
        return self.tiles[start]

    def release(self, start: int) -> None:
        self._spare[:] = *self._spare[-1:], self.tiles.pop(start)


class Pyramid:
    """The cleaned data of one source at every level of a plan, advanced a segment at a time."""

    def __init__(
        self, source: Source, plan: Plan, zapped: np.ndarray, memory: Workspace | None = None
    ) -> None:
        self.plan = plan
        self.masks = MaskLog()
        self.samples_read = 0
        self._source = source
        self._zapped = zapped
        self._padded_nchan = LANES * math.ceil(plan.observation.nchan / LANES)
        self._lengths = _stage_lengths(plan)
        self._segments = _segments(plan)
        self._allocate(memory or Workspace())

    def _allocate(self, memory: Workspace) -> None:
        plan = self.plan
        self.rings = [Ring(plan.observation, level, plan.capacity(level), memory) for level in plan.levels]
        spare: list[np.ndarray] = []
        self._means: Sequence[Means] = [_RunMeans(n, self._padded_nchan, spare) for n in self._lengths[1:]]

    @property
    def is_complete(self) -> bool:
        return self.rings[-1].is_complete

    def advance(self, mapper: Mapper = map) -> None:
        """Read and clean one more segment."""
        segment = next(self._segments)
        self._publish(segment, self._clean(segment, mapper))

    def advance_through(self, search: Callable[[Sequence[Ring]], Result], mapper: Mapper) -> Iterator[Result]:
        """What `search` makes of the rings after each segment. Until the next, the pyramid stays at it."""
        while not self.is_complete:
            self.advance(mapper)
            yield search(self.rings)

    def find_peaks(self, windows: Sequence[Window], mapper: Mapper) -> Iterable[Peaks]:
        return mapper(lambda window: find_peaks(*window), windows)

    def _publish(self, segment: Segment, masks: Iterable[TileMask]) -> None:
        for mask in masks:
            self.masks.append(mask)
        self.samples_read = segment.samples_read
        for ring, written in zip(self.rings, segment.written, strict=True):
            ring.written = written

    def _rings_of(self, stage: int) -> list[Ring]:
        return [ring for ring in self.rings if ring.level.place[0] == stage]

    def _clean(self, segment: Segment, mapper: Mapper) -> list[TileMask]:
        return [
            mask
            for stage, tiles in enumerate(segment.tiles)
            for mask in self._clean_stage(stage, tiles, mapper)
            if mask
        ]

    def _clean_stage(self, stage: int, tiles: list[tuple[int, int]], mapper: Mapper) -> list[TileMask | None]:
        rings, inputs = self._rings_of(stage), self._means[stage - 1] if stage else None
        if stage < len(self._means):
            means = [self._means[stage].place_of(start, stop) for start, stop in tiles]
        else:
            means = [np.empty((0, self._padded_nchan), np.float32)] * len(tiles)

        def work(index: int) -> TileMask | None:
            start, stop = tiles[index]
            block = (
                Block.unscaled(inputs.tile(start, stop)) if inputs else self._source.read(start, stop - start)
            )
            block = prepare(block, self._zapped)
            if rings:
                return clean_tile(block, start, stop - start, rings, means[index])
            measure_bandpass(block, means[index])
            return None

        masks = list(mapper(work, range(len(tiles))))
        if inputs:
            for start, _ in tiles:
                inputs.release(start)
        return masks
