"""Rings whose samples stay on the GPU. Only strips come back."""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from pulsesift.kernel import inlined
from pulsesift.signal.cuda.launch import gpu_kernel, launch, wait
from pulsesift.signal.cuda.memory import Buffers, Mapped, own_buffers
from pulsesift.signal.plan import TILE_SAMPLES, Level, Plan
from pulsesift.signal.ring import LIVE, RESTORE, Ring, first_sample, subband_size
from pulsesift.signal.simd import lane_of, multiply_add, splat

SEGMENTS_AHEAD = 2
"""Cleaning may run this far ahead of those who read a ring."""
ROW_PADDING = 64
"""Bytes around each channel's samples, which vectors may read."""
_FEWEST_PIXELS, _FEWEST_EDGES = 2**16, 512


@dataclass(frozen=True)
class Pool:
    """The memory of all the rings of a plan."""

    samples: Any
    """Flat, on the GPU, so that one launch can reach every level."""
    cells: Mapped
    """Flat. They stay with the host, which writes all of them and reads more than the GPU does."""
    unit_delays_s: Any


class CudaRing(Ring):
    """It has no `samples`. Channel `c` starts at byte `place + c * (capacity + ROW_PADDING)` of the pool."""

    def _allocate(self, memory: tuple[Pool, int, int, int]) -> None:
        self.pool, self.place, self._cells_place, self.capacity = memory
        shape = 3, math.ceil(self.observation.nchan / self.subband_size), self.capacity
        self.cells = self.pool.cells.host[self._cells_place :][: math.prod(shape)].reshape(shape)

    def _sum_rows(self, slope: float, first: float, count: int, row_edges: NDArray[np.intp]) -> NDArray:
        rows, pool = len(row_edges) - 1, self.pool
        edges = own_buffers.mapped("row edges", (max(rows + 1, _FEWEST_EDGES),), np.intp)
        sums = own_buffers.mapped("strip", (3 * max(rows * count, _FEWEST_PIXELS),), np.float32)
        edges.host[: rows + 1] = row_edges
        layout = self.place, self._cells_place, self.capacity, self.span, self.oldest, self.written
        shape = self.observation.nchan, self.observation.is_rising, self.subband_size, rows, count
        arrays = pool.samples, pool.cells.device, pool.unit_delays_s, edges.device, sums.device
        launch(_strip, 1, rows * count, *arrays, *map(int, (*layout, *shape)), slope, first)
        wait()
        return sums.host[: 3 * rows * count].reshape(3, rows, count)


def _capacity(plan: Plan, level: Level) -> int:
    """A stage may also catch up on nearly two tiles."""
    ahead = SEGMENTS_AHEAD * plan.segment_samples / level.factor + 2 * TILE_SAMPLES
    return 256 * math.ceil(min(plan.capacity(level) + ahead, plan.observation.nsamples / level.factor) / 256)


def open_rings(plan: Plan, padded_nchan: int, buffers: Buffers) -> list[CudaRing]:
    observation = plan.observation
    capacities = [_capacity(plan, level) for level in plan.levels]
    subbands = math.ceil(observation.nchan / subband_size(observation.nchan))
    *places, size = accumulate(
        (padded_nchan * (each + ROW_PADDING) for each in capacities), initial=ROW_PADDING
    )
    *cells_places, cells_size = accumulate((3 * subbands * each for each in capacities), initial=0)
    delays = buffers.holding("delays", observation.unit_delays_s)
    wait()
    pool = Pool(
        buffers.on_device("rings", (size,), np.int8),
        buffers.mapped("ring cells", (cells_size,), np.float32),
        delays.device,
    )
    return [
        CudaRing(observation, level, plan.capacity(level), (pool, *share))
        for level, *share in zip(plan.levels, places, cells_places, capacities, strict=True)
    ]


@inlined
def _add_product(summed: np.float32, value: np.float32, factor: np.float32, is_fused: bool) -> np.float32:
    vector = splat(value, np.float32, 1)
    return lane_of(multiply_add(vector, factor, summed) if is_fused else vector * factor + summed, 0)


@gpu_kernel
def _strip(
    samples: NDArray,
    cells: NDArray,
    unit_delays_s: NDArray,
    edges: NDArray,
    sums: NDArray,
    place: int,
    cells_place: int,
    capacity: int,
    span: int,
    oldest: int,
    written: int,
    nchan: int,
    is_rising: int,
    size: int,
    rows: int,
    count: int,
    slope: float,
    first: float,
) -> None:
    """An item is one pixel, whose channels are added in the processor's order."""
    plane = (nchan + size - 1) // size * capacity
    lap, span_lap = oldest // capacity * capacity, oldest // span * span + span
    for item in range(cuda.grid(1), rows * count, cuda.gridsize(1)):
        row, i = divmod(item, count)
        cleaned = restored = live = np.float32(0)
        for rank in range(edges[row], edges[row + 1]):
            channel = nchan - 1 - rank if is_rising else rank
            start = first_sample(unit_delays_s[channel], slope, first)
            # Without a branch, the loads of several channels can be under way at once.
            is_held = (oldest <= start + i) & (start + i < written)
            column = max(min(start + i, written - 1), oldest) - lap
            column -= capacity * (column >= capacity)
            cell = cells_place + np.intp(np.uint32(channel) // np.uint32(size)) * capacity + column
            value = np.float32(samples[place + channel * (capacity + ROW_PADDING) + column])
            factor, share = cells[cell + RESTORE * plane], cells[cell + LIVE * plane]
            # The processor rounds twice where a channel meets an end of the data or of its ring.
            is_whole = (
                (start >= oldest)
                & (start + count <= written)
                & ((start >= span_lap) | (start + count <= span_lap))
            )
            sums_so_far = cleaned + value, _add_product(restored, value, factor, is_whole), live + share
            cleaned, restored, live = sums_so_far if is_held else (cleaned, restored, live)
        sums[item], sums[rows * count + item], sums[2 * rows * count + item] = cleaned, restored, live
