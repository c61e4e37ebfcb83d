"""The pyramid of data that are still arriving, whose length is known only at their end.

A tile is cleaned for good once half a tile more has come, since only then is it sure not to be the last. The
tiles are therefore those of a batch search. What lies beyond them can be cleaned for a preview.
"""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from pulsesift.formats.stream import join_blocks
from pulsesift.observation import Block, Observation
from pulsesift.signal.bandpass import RUN
from pulsesift.signal.mask_log import TileMask
from pulsesift.signal.plan import FEWEST_LEVEL_SAMPLES, TILE_SAMPLES, Plan
from pulsesift.signal.pyramid import LONGEST_TILE, Pyramid, tile_stop
from pulsesift.signal.ring import Ring
from pulsesift.signal.scratch import Workspace
from pulsesift.threads import Mapper

ENDLESS = 2**48
"""The length in samples for which such data are planned."""
HELD_BACK = LONGEST_TILE - TILE_SAMPLES


class _Arrivals:
    """The blocks that have yet to be cleaned, as a `Source`."""

    def __init__(self, observation: Observation) -> None:
        self.observation, self.count = observation, 0
        self._blocks: deque[tuple[int, Block]] = deque()

    def add(self, block: Block) -> None:
        self._blocks.append((self.count, block))
        self.count += len(block.samples)

    def read(self, start: int, count: int) -> Block:
        return join_blocks(
            [
                Block(block.samples[max(start - first, 0) : start + count - first], block.scale, block.offset)
                for first, block in self._blocks
                if start - len(block.samples) < first < start + count
            ]
        )

    def forget(self, stop: int) -> None:
        while self._blocks and self._blocks[0][0] + len(self._blocks[0][1].samples) <= stop:
            self._blocks.popleft()


class _Pending:
    """`Means` in one array, of which a preview may clean any part without using it up."""

    def __init__(self, room: int, nchan: int) -> None:
        self._rows, self._first = np.empty((room, nchan), np.float32), 0

    def place_of(self, start: int, stop: int) -> np.ndarray:
        return self.tile(start // RUN, math.ceil(stop / RUN))

    def tile(self, start: int, stop: int) -> np.ndarray:
        return self._rows[start - self._first : stop - self._first]

    def release(self, start: int) -> None:
        """Only `keep` gives room back."""

    def keep(self, start: int, stop: int) -> None:
        if start > self._first:
            self._rows[: stop - start], self._first = self.tile(start, stop), start


class GrowingPyramid(Pyramid):
    def __init__(self, plan: Plan, zapped: np.ndarray, step: int) -> None:
        """`step` is the raw samples, in whole tiles, that are cleaned for good at once."""
        self._step = step
        self.arrivals = _Arrivals(plan.observation)
        super().__init__(self.arrivals, plan, zapped)
        self._done = [0] * len(self._lengths)
        self._preview: tuple[int, list[Ring]] = 0, []

    def _allocate(self, memory: Workspace) -> None:
        tails = [self._step + HELD_BACK]
        for _ in self._lengths[1:]:
            tails.append(LONGEST_TILE + math.ceil(tails[-1] / RUN))
        self._pending = self._means = [_Pending(tail, self._padded_nchan) for tail in tails[1:]]
        self.rings = []
        for level in self.plan.levels:
            stage, halvings = level.place
            # A preview writes past the ring's end, where it must spoil nothing that counts as held.
            span, spare = self.plan.capacity(level), 256 * math.ceil(tails[stage] / 2**halvings / 256)
            self.rings.append(Ring(self.plan.observation, level, span + spare, memory))
            self.rings[-1].span = span

    @property
    def has_step(self) -> bool:
        return self.arrivals.count >= self._done[0] + self._step + HELD_BACK

    def step(self, mapper: Mapper) -> list[TileMask]:
        """Clean one more step for good."""
        self.samples_read = self._done[0] + self._step + HELD_BACK
        self._done, masks = self._clean_on(self.samples_read, LONGEST_TILE, math.floor, mapper)
        self.arrivals.forget(self._done[0])
        for pending, before, done in zip(self._pending, self._done, self._done[1:], strict=False):
            pending.keep(done, before // RUN)
        for ring in self.rings:
            stage, halvings = ring.level.place
            ring.written = self._done[stage] >> halvings
        return masks

    def preview(self, stop: int, mapper: Mapper) -> list[Ring]:
        """Complete rings, as if the data ended at sample `stop`, short of the next step. Good until then."""
        if self._preview[0] != stop:
            # The mean of part of a run is noisier than the others, and would make false peaks.
            self._preview = stop, self._ended_at(stop, math.floor, mapper)[0]
        return self._preview[1]

    def finish(self, mapper: Mapper) -> tuple[list[Ring], list[TileMask]]:
        return self._ended_at(self.arrivals.count, math.ceil, mapper)

    def _ended_at(
        self, stop: int, rounding: Callable[[float], int], mapper: Mapper
    ) -> tuple[list[Ring], list[TileMask]]:
        """Levels too short to measure their noise are left out."""
        done, masks = self._clean_on(stop, FEWEST_LEVEL_SAMPLES, rounding, mapper)
        rings = []
        for ring in self.rings:
            stage, halvings = ring.level.place
            if (length := rounding(done[stage] / 2**halvings)) >= FEWEST_LEVEL_SAMPLES:
                rings.append(ring.written_to(length))
                rings[-1].length, rings[-1].span = length, ring.capacity
        return rings, masks

    def _clean_on(
        self, available: int, fewest: int, rounding: Callable[[float], int], mapper: Mapper
    ) -> tuple[list[int], list[TileMask]]:
        """Clean tiles while `fewest` samples are left. Returns how far each stage has come."""
        done, masks = list(self._done), list[TileMask]()
        for stage in range(len(done)):
            tiles = []
            while available - done[stage] >= fewest:
                tiles.append((done[stage], tile_stop(done[stage], available)))
                done[stage] = tiles[-1][1]
            masks += filter(None, self._clean_stage(stage, tiles, mapper))
            available = rounding(done[stage] / RUN)
        return done, masks
