"""Run a schedule over a ring: dedisperse every trial, and find where boxcars exceed a threshold."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.signal.plan import BOXCAR_SAMPLES
from pulsesift.signal.ring import LIVE, STORED_SIGMA, Ring
from pulsesift.signal.schedule import BLOCK_SAMPLES, FULL_PACE, Schedule
from pulsesift.signal.scratch import scratch
from pulsesift.signal.simd import (
    add_saturating,
    average_unsigned,
    convert,
    lane_of,
    largest,
    load,
    maximum,
    prefetch,
    splat,
    store,
    store_uncached,
)
from pulsesift.signal.tree import HALVED_SUM, LEAF, SUM

LOOKAHEAD_SAMPLES = 24
"""Samples past a block's end that its boxcars may touch."""
VECTOR = 64
"""Samples that are added at once, and that one alarm stands for."""
_STRETCH = 1024
"""Samples tested against the thresholds at once."""
CELL = 16
"""A trial gives at most one peak in this many samples."""
PEAK_COLUMNS = 5
"""Trial, sample, width, S/N, and the first trial of the ridge."""
_FIRST_ROOM = 2**17
_RIDGE_TRIALS = 6
"""Of the peaks in one cell, only the best in this many consecutive trials is kept."""

THRESHOLDS = np.dtype(
    [
        (name, kind, len(BOXCAR_SAMPLES))
        for name, kind in (("alarms", "i1"), ("limits", "i2"), ("per_sigma", "f8"))
    ],
    align=True,
)
"""For each boxcar in one band: the stored sum that calls for a closer look, the exact sum that makes a peak,
and the S/N of one step of that sum."""
_NO_SEARCH = np.empty(0, THRESHOLDS), np.empty((0, 0))
_NO_WORDS, _NO_BYTES = np.empty((0, 0), np.int16), np.empty((0, 0), np.int8)


class Window(NamedTuple):
    """The arguments of `find_peaks`."""

    ring: Ring
    schedule: Schedule
    start: int
    samples: int
    snr_limits: NDArray[np.float64]


@dataclass(frozen=True)
class Peaks:
    """Boxcars above the threshold; every field has one entry a peak."""

    trial: NDArray[np.intp]
    start: NDArray[np.intp]
    """First sample of the boxcar in the trial's series."""
    width: NDArray[np.intp]
    snr: NDArray[np.float64]

    @classmethod
    def of(cls, table: NDArray[np.float64], start: int) -> "Peaks":
        """From the rows that `keep_best` wrote for the samples from `start` on."""
        trial, sample, width = table[:, :3].T.astype(np.intp)
        return cls(trial, start + sample, width, table[:, 3].copy())


def find_peaks(ring: Ring, schedule: Schedule, start: int, count: int, snr_limits: NDArray) -> Peaks:
    """Search samples `start` to `start + count` of every trial, with one S/N limit a band."""
    thresholds = np.empty(len(snr_limits), THRESHOLDS)
    set_thresholds(Window(ring, schedule, start, count, snr_limits), thresholds)
    room = _FIRST_ROOM
    while True:
        peaks = scratch("peaks", (room, PEAK_COLUMNS), np.float64)
        found = _run(ring, schedule, start, count, thresholds, peaks, _NO_WORDS, _NO_BYTES)
        if found < room:
            return Peaks.of(peaks[:found], start)
        room *= 8


def dedisperse(ring: Ring, schedule: Schedule, start: int, count: int) -> NDArray:
    """Every trial's series, (trial, time), in units of one channel's noise."""
    series = np.zeros((len(schedule.trial_dms), count + CELL), np.int16)
    _run(ring, schedule, start, count, *_NO_SEARCH, series, _NO_BYTES)
    return series[:, :count] * (schedule.band_scales[schedule.trial_bands, None] / STORED_SIGMA).astype(
        np.float32
    )


def dedisperse_to_bytes(ring: Ring, schedule: Schedule, start: int, count: int) -> NDArray[np.int8]:
    """Every trial's series as the transform stores it, with a noise of four to nine steps.

    The shape is (trial, time), where time runs on past `count` to a whole vector.
    """
    series = np.empty((len(schedule.trial_dms), VECTOR * math.ceil(count / VECTOR)), np.int8)
    _run(ring, schedule, start, count, *_NO_SEARCH, _NO_WORDS, series)
    return series


def _run(ring: Ring, schedule: Schedule, start: int, count: int, *outputs: NDArray) -> int:
    assert count <= BLOCK_SAMPLES
    memory = scratch("rows", (schedule.memory,), np.int8)
    memory[: schedule.steps["target"][0]] = 0
    return _execute(schedule.steps, ring.samples, ring.oldest, ring.written, start, count, memory, *outputs)


def set_thresholds(window: Window, out: NDArray[np.void]) -> None:
    """From each band's noise where it has the most channels, so that a gap never inflates S/N."""
    ring, schedule, start, count, snr_limits = window
    sweep = math.ceil(schedule.highest_dm * ring.observation.unit_sweep_s / ring.level.tsamp_s)
    first, stop = max(start - sweep, ring.oldest), min(start + count, ring.written)
    _set_thresholds(
        ring.cells[LIVE],
        first,
        stop,
        ring.subband_size,
        schedule.bands,
        schedule.band_scales,
        snr_limits,
        out,
    )


@kernel
def _set_thresholds(
    live: NDArray,
    first: int,
    stop: int,
    size: int,
    bands: NDArray,
    scales: NDArray,
    snr_limits: NDArray,
    out: NDArray,
) -> None:
    subbands, capacity = live.shape
    channels_below = np.empty(subbands * size + 1, np.float32)
    channels_below[0] = summed = np.float32(0)
    for subband in range(subbands):
        most, column = np.float32(0), (stop - 1) % capacity
        for _ in range(0, max(stop - first, 1), CELL):
            most = max(most, live[subband, column])
            column += -CELL if column >= CELL else capacity - CELL
        for channel in range(subband * size, (subband + 1) * size):
            channels_below[channel + 1] = summed = summed + most
    for band in range(len(bands)):
        channels = np.float64(channels_below[bands[band, 1]]) - channels_below[bands[band, 0]]
        for index, width in enumerate(BOXCAR_SAMPLES):
            sigma = STORED_SIGMA * math.sqrt(max(channels, 4)) / scales[band] * math.sqrt(width)
            limit = min(math.ceil(snr_limits[band] * sigma), 32767)
            out[band].limits[index], out[band].per_sigma[index] = limit, 1 / sigma
            # A searched row is stored halved, which rounds each sample by up to half a step.
            out[band].alarms[index] = min(max((limit - width) // 2, 1), 127)


@kernel
def _execute(
    steps: NDArray,
    samples: NDArray,
    oldest: int,
    written: int,
    start: int,
    count: int,
    memory: NDArray,
    thresholds: NDArray,
    peaks: NDArray,
    series: NDArray,
    stored: NDArray,
) -> int:
    ridges = no_ridges(len(thresholds), count)
    found: Any = np.intp(0)  # A literal zero would compile `_record` twice.
    for step in steps:
        target, origin = step.target, start + step.first
        length = _round_up(count + step.extra + BOXCAR_SAMPLES[-1])
        # Near the ends of the data, most of a row may be empty.
        begin = min(max(0, (oldest - step.latest - origin) // VECTOR * VECTOR), length)
        end = max(min(length, _round_up(written - step.earliest - origin)), begin)
        _clear(memory, target, target + begin)
        _clear(memory, target + end, target + length)
        a, b, c, d = step.sources[0], step.sources[1], step.sources[2], step.sources[3]
        rounding, is_parked, ahead, pace = step.rounding, step.is_parked, step.ahead, np.intp(step.pace)
        if step.kind == LEAF:
            _add_channels(step, samples, oldest, written, start, begin, end, memory)
        elif step.kind == SUM:
            for i in range(begin, end, VECTOR):
                store(
                    memory,
                    target + i,
                    add_saturating(_pair(memory, a + i, b + i), _pair(memory, c + i, d + i)),
                )
        elif step.kind == HALVED_SUM:
            for i in range(begin, end, VECTOR):
                prefetch(memory, ahead + i * pace // FULL_PACE)
                value = halved(_pair(memory, a + i, b + i), _pair(memory, c + i, d + i), rounding)
                if is_parked:
                    store_uncached(memory, target + i, value)
                else:
                    store(memory, target + i, value)
        else:
            for i in range(begin, end, VECTOR):
                prefetch(memory, ahead + i * pace // FULL_PACE)
                store(
                    memory,
                    target + i,
                    halved(load(memory, a + i, VECTOR), load(memory, b + i, VECTOR), rounding),
                )
        if step.band < 0:
            continue
        sources = a - step.first, b - step.first, c - step.first, d - step.first
        if len(series):
            for i in range(0, count, CELL):
                store(series, step.trial * series.shape[1] + i, _exact(memory, sources, i))
        elif len(stored):
            for i in range(0, count, VECTOR):
                store(stored, step.trial * stored.shape[1] + i, load(memory, target - step.first + i, VECTOR))
        else:
            stop = min(count, end + step.first)
            found = _scan(step, memory, sources, stop, thresholds[step.band], ridges, peaks, found)
            if found == len(peaks):
                break
    return found


@inlined
def _round_up(count: int) -> int:
    return (count + VECTOR - 1) // VECTOR * VECTOR


@inlined
def _clear(memory: NDArray, start: int, stop: int) -> None:
    for i in range(start, stop, VECTOR):
        store(memory, i, splat(0, np.int8, VECTOR))


@inlined
def _pair(array: NDArray, one: int, other: int) -> Any:
    return add_saturating(load(array, one, VECTOR), load(array, other, VECTOR))


@inlined
def halved(one: Any, other: Any, rounding: int) -> Any:
    return average_unsigned(one ^ rounding, other ^ rounding) ^ rounding


@inlined
def _exact(memory: NDArray, sources: tuple, at: int) -> Any:
    """One cell of a row as 16-bit words, neither rounded nor saturated."""
    a, b, c, d = sources
    one = convert(load(memory, a + at, CELL), np.int16) + convert(load(memory, b + at, CELL), np.int16)
    return one + convert(load(memory, c + at, CELL), np.int16) + convert(load(memory, d + at, CELL), np.int16)


@inlined
def _add_channels(
    step: np.record,
    samples: NDArray,
    oldest: int,
    written: int,
    start: int,
    begin: int,
    end: int,
    memory: NDArray,
) -> None:
    stride, target = samples.shape[1], step.target
    capacity = stride - 64
    while begin < end:
        # The longest run in which no channel wraps round the ring or meets an end of the data.
        run = end - begin
        first = second = third = fourth = 0
        for slot in range(4):
            time, place = start + step.sources[slot] + begin, (len(samples) - 1) * stride
            if step.channels[slot] < 0 or time >= written:
                run = min(run, capacity)
            elif time < oldest:
                run = min(run, oldest - time, capacity)
            else:
                place = step.channels[slot] * stride + time % capacity
                run = min(run, written - time, capacity - time % capacity)
            first, second, third, fourth = second, third, fourth, place
        # The last vector overshoots; the next run overwrites that, and after the last it is cleared.
        for i in range(0, run, VECTOR):
            value = add_saturating(
                _pair(samples, first + i, second + i), _pair(samples, third + i, fourth + i)
            )
            store(memory, target + begin + i, value)
        begin += run
    _clear(memory, target + end, target + end + 1)


@inlined
def is_alarming(memory: NDArray, start: int, stop: int, step: int, alarms: NDArray, lanes: int) -> bool:
    """Whether any boxcar that starts in this range, rounded up to whole vectors, reaches its alarm.

    Successive samples lie `step` apart.
    """
    value = load(memory, start, lanes)
    best1 = best2 = best3 = best4 = best6 = value ^ value
    for i in range(start, stop, lanes):
        value = load(memory, i, lanes)
        best1 = maximum(best1, value)
        value = add_saturating(value, load(memory, i + step, lanes))
        best2 = maximum(best2, value)
        value = add_saturating(value, load(memory, i + 2 * step, lanes))
        best3 = maximum(best3, value)
        value = add_saturating(value, load(memory, i + 3 * step, lanes))
        best4 = maximum(best4, value)
        last = add_saturating(load(memory, i + 4 * step, lanes), load(memory, i + 5 * step, lanes))
        value = add_saturating(value, last)
        best6 = maximum(best6, value)
    margin = maximum(maximum(best1 - alarms[0], best2 - alarms[1]), best3 - alarms[2])
    return largest(maximum(margin, maximum(best4 - alarms[3], best6 - alarms[4]))) >= 0


@inlined
def _scan(
    step: np.record,
    memory: NDArray,
    sources: tuple,
    count: int,
    thresholds: np.record,
    ridges: NDArray,
    peaks: NDArray,
    found: int,
) -> int:
    row = step.target - step.first
    for stretch in range(0, count, _STRETCH):
        stop = min(stretch + _STRETCH, count)
        if not is_alarming(memory, row + stretch, row + stop, 1, thresholds.alarms, VECTOR):
            continue
        for i in range(stretch, stop, VECTOR):
            if is_alarming(memory, row + i, row + i + 1, 1, thresholds.alarms, VECTOR):
                cells = i, min(i + VECTOR, stop), step.band, step.trial
                found = _record(memory, sources, cells, thresholds, ridges, peaks, found)
    return found


@kernel
def _record(
    memory: NDArray,
    sources: tuple,
    cells: tuple,
    thresholds: np.record,
    ridges: NDArray,
    peaks: NDArray,
    found: int,
) -> int:
    start, stop, band, trial = cells
    for cell in range(start, stop, CELL):
        if found == len(peaks):
            break
        sample, width, snr = best_boxcar(memory, sources, cell, stop, thresholds)
        if width:
            found = keep_best(ridges, peaks, found, band, trial, sample, width, snr)
    return found


@inlined
def best_boxcar(
    memory: NDArray, sources: tuple, cell: int, stop: int, thresholds: np.record
) -> tuple[int, int, float]:
    """Sample, width and S/N of the best peak that starts in a cell and before `stop`, or zeros."""
    best, best_sample, best_width = 0.0, 0, 0
    sums, covered = splat(0, np.int16, CELL), 0
    for index, width in enumerate(BOXCAR_SAMPLES):
        for i in range(covered, width):
            sums = sums + _exact(memory, sources, cell + i)
        covered, limit, per_sigma = width, thresholds.limits[index], thresholds.per_sigma[index]
        if largest(sums) >= limit:
            for lane in range(min(CELL, stop - cell)):
                value = lane_of(sums, lane)
                if value >= limit and value * per_sigma > best:
                    best, best_sample, best_width = value * per_sigma, cell + lane, width
    return best_sample, best_width, best


@inlined
def no_ridges(bands: int, count: int) -> NDArray:
    """(band, cell): the row of the latest peak plus one, or zero."""
    return np.zeros((bands, count // CELL + 1), np.intp)


@inlined
def keep_best(
    ridges: NDArray, peaks: NDArray, found: int, band: int, trial: int, sample: int, width: int, snr: float
) -> int:
    """Append a boxcar to the `found` rows of `peaks`, or better its ridge's. Trials come in order."""
    peak = ridges[band, sample // CELL] - 1
    if peak < 0 or trial - peaks[peak, 4] >= _RIDGE_TRIALS:
        peak, found = found, found + 1
        ridges[band, sample // CELL], peaks[peak, 3], peaks[peak, 4] = found, 0, trial
    if snr > peaks[peak, 3]:
        peaks[peak, 0], peaks[peak, 1], peaks[peak, 2], peaks[peak, 3] = trial, sample, width, snr
    return found
