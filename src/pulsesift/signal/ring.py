"""The recent cleaned data at one time resolution, and dedispersed images cut from them."""

import copy
import math
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.observation import Observation
from pulsesift.signal.bandpass import LANES
from pulsesift.signal.plan import Level
from pulsesift.signal.simd import convert, load, multiply_add, prefetch, store

QUANTA_PER_SIGMA = 4.0
"""Size of the noise in stored samples. Rounding to these steps costs 0.5% of S/N."""
STORED_SIGMA = math.sqrt(QUANTA_PER_SIGMA**2 + 1 / 6)
_MOST_SUBBANDS = 32
_STRIP_UNITS = np.array([1 / STORED_SIGMA, 1 / STORED_SIGMA, 1], np.float32)[:, None, None]
RESTORE, LIVE, SERIES = range(3)
Number = TypeVar("Number", float, NDArray[np.float64])


def subband_size(nchan: int) -> int:
    """Channels in each of the sub-bands in which interference is judged; the last may have fewer."""
    return LANES * math.ceil(nchan / LANES / _MOST_SUBBANDS)


@dataclass(frozen=True)
class Strip:
    """Rows of channels summed along a sweep, each (row, time), with the highest frequencies first."""

    cleaned: NDArray[np.float32]
    """In units of one channel's noise."""
    restored: NDArray[np.float32]
    """The same with impulses turned back up, as bright pulses need."""
    live: NDArray[np.float32]
    """Channels that had data, which is also the variance of the sums."""
    start_s: float
    """Time of the first column at the highest channel."""
    tsamp_s: float
    dm: float


class Ring:
    """A circular buffer. Sample `i` of the level is in column `i % capacity`."""

    def __init__(self, observation: Observation, level: Level, capacity: int, memory: Any) -> None:
        """`memory` is a `Workspace`, or what a subclass has in its place."""
        self.observation = observation
        self.level = level
        self.capacity = self.span = capacity
        """How many samples there is room for, and how many of the latest count as held."""
        self.written = 0
        self.length = -(-observation.nsamples // level.factor)
        self.subband_size = subband_size(observation.nchan)
        self._allocate(memory)

    def _allocate(self, memory: Any) -> None:
        level, capacity = self.level, self.capacity
        rows = LANES * math.ceil(self.observation.nchan / LANES)
        # One more cache line a row keeps the rows from competing for the same cache sets.
        self.samples = memory.array(f"ring {level.factor}", (rows + 1, capacity + 64), np.int8)
        """(channel, time), in the data's own channel order, then a row of zeros."""
        self.samples[-1] = 0
        self.cells = memory.array(
            f"cells {level.factor}", (3, math.ceil(rows / self.subband_size), capacity), np.float32
        )
        """(plane, sub-band, time): the factor that undoes the turning down of impulses, the fraction of
        channels with data, and the sub-band's series in units of its noise."""

    def written_to(self, written: int) -> Self:
        """A view of the same memory, with its own count of the samples that are there."""
        view = copy.copy(self)
        view.written = written
        return view

    @property
    def oldest(self) -> int:
        return max(0, 256 * math.ceil(self.written / 256) - self.span)

    @property
    def is_complete(self) -> bool:
        return self.written == self.length

    def seconds(self, sample: Number) -> Number:
        """The time at the middle of a sample."""
        return sample * self.level.tsamp_s + (self.level.tsamp_s - self.observation.tsamp_s) / 2

    def sample(self, seconds: Number) -> Number:
        return (seconds - float(self.seconds(0))) / self.level.tsamp_s

    def holds(self, start_s: float, stop_s: float) -> bool:
        """Whether all that the observation has between these times is here now."""
        has_start = self.oldest == 0 or self.sample(start_s) >= self.oldest
        return has_start and (self.is_complete or self.sample(stop_s) < self.written)

    def recent_cells(self, plane: int, start: int, stop: int) -> NDArray[np.float32]:
        """(sub-band, time) for samples `start` to `stop`, zero where they are not held."""
        cells = np.zeros((self.cells.shape[1], stop - start), np.float32)
        position, end = max(start, self.oldest), min(stop, self.written)
        while position < end:
            column = position % self.capacity
            count = min(end - position, self.capacity - column)
            cells[:, position - start :][:, :count] = self.cells[plane, :, column : column + count]
            position += count
        return cells

    def strip(self, dm: float, centre_s: float, count: int, row_edges: NDArray[np.intp]) -> Strip:
        """Dedisperse `count` samples centred on `centre_s` at the highest channel.

        `row_edges` counts channels from the highest; row `r` sums those from `row_edges[r]` up to the next.
        """
        first = self.sample(centre_s) - (count - 1) / 2
        sums = self._sum_rows(
            float(dm / self.level.tsamp_s), float(first), LANES * math.ceil(count / LANES), row_edges
        )
        cleaned, restored, live = sums[:, :, :count] * _STRIP_UNITS
        return Strip(cleaned, restored, live, float(self.seconds(first)), self.level.tsamp_s, dm)

    def _sum_rows(self, slope: float, first: float, count: int, row_edges: NDArray[np.intp]) -> NDArray:
        """The planes of a strip in stored units, from samples `first + slope * unit delay` on."""
        sums = np.zeros((3, len(row_edges) - 1, count), np.float32)
        held, delays, is_rising = (
            (self.oldest, self.written),
            self.observation.unit_delays_s,
            self.observation.is_rising,
        )
        _sum_rows(
            self.samples,
            self.cells,
            *held,
            self.subband_size,
            delays,
            slope,
            first,
            row_edges,
            is_rising,
            sums,
        )
        return sums


@inlined
def first_sample(unit_delay_s: float, slope: float, first: float) -> Any:
    return np.intp(math.floor(unit_delay_s * slope + (first + 0.5)))


@inlined
def _wrapped(column: int, capacity: int) -> int:
    while column >= capacity:
        column -= capacity
    return column


@kernel
def _sum_rows(
    samples: NDArray,
    cells: NDArray,
    oldest: int,
    written: int,
    subband_size: int,
    unit_delays_s: NDArray,
    slope: float,
    first: float,
    row_edges: NDArray,
    rising: bool,
    sums: NDArray,
) -> None:
    _, rows, count = sums.shape
    _, subbands, capacity = cells.shape
    nchan, stride = len(unit_delays_s), samples.shape[1]
    starts = np.empty(nchan, np.intp)
    for channel in range(nchan):
        starts[channel] = first_sample(unit_delays_s[channel], slope, first)
    # Counting from the ring's last lap spares each channel a division.
    lap = min(starts[0], starts[-1]) // capacity * capacity
    for row in range(rows):
        for rank in range(row_edges[row], row_edges[row + 1]):
            channel = nchan - 1 - rank if rising else rank
            ahead = max(channel - 8, 0) if rising else min(channel + 8, nchan - 1)
            upcoming = ahead * stride + _wrapped(starts[ahead] - lap, capacity)
            for i in range(0, min(count, 256) + 64, 64):
                prefetch(samples, upcoming + i)
            start, subband = starts[channel], np.intp(np.uint32(channel) // np.uint32(subband_size))
            column = _wrapped(start - lap, capacity)
            if start >= oldest and start + count <= written and column + count <= capacity:
                for i in range(0, count, LANES):
                    value = convert(load(samples, channel * stride + column + i, LANES), np.float32)
                    restore = load(cells, (RESTORE * subbands + subband) * capacity + column + i, LANES)
                    live = load(cells, (LIVE * subbands + subband) * capacity + column + i, LANES)
                    at, plane = row * count + i, rows * count
                    store(sums, at, load(sums, at, LANES) + value)
                    store(sums, at + plane, multiply_add(value, restore, load(sums, at + plane, LANES)))
                    store(sums, at + 2 * plane, load(sums, at + 2 * plane, LANES) + live)
                continue
            for i in range(max(0, oldest - start), min(count, written - start)):
                at = _wrapped(column + i, capacity)
                sums[0, row, i] += samples[channel, at]
                sums[1, row, i] += samples[channel, at] * cells[RESTORE, subband, at]
                sums[2, row, i] += cells[LIVE, subband, at]
