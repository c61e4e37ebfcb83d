"""Run a schedule over a ring: dedisperse every trial, and find where boxcars exceed a threshold."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.signal.plan import BOXCAR_SAMPLES
from pulsesift.signal.ring import LIVE, STORED_SIGMA, Ring
from pulsesift.signal.schedule import BLOCK_SAMPLES, Schedule
from pulsesift.signal.scratch import scratch
from pulsesift.signal.simd import (
    add_saturating,
    average_unsigned,
    convert,
    lane_of,
    largest,
    load,
    maximum,
    splat,
    store,
)
from pulsesift.signal.tree import HALVED_SUM, LEAF, SUM

LOOKAHEAD_SAMPLES = 24
"""Samples past a block's end that its boxcars may touch."""
_BYTES = 64
_STRETCH = 1024
"""Samples tested against the thresholds at once."""
_CELL = 16
"""A trial gives at most one peak in this many samples."""
_FIRST_ROOM = 2**17
_RIDGE_TRIALS = 6
"""Of the peaks in one cell, only the best in this many consecutive trials is kept."""


@dataclass(frozen=True)
class Peaks:
    """Boxcars above the threshold; every field has one entry a peak."""

    trial: NDArray[np.intp]
    start: NDArray[np.intp]
    """First sample of the boxcar in the trial's series."""
    width: NDArray[np.intp]
    snr: NDArray[np.float64]


def find_peaks(ring: Ring, schedule: Schedule, start: int, count: int, thresholds: NDArray) -> Peaks:
    """Search samples `start` to `start + count` of every trial, with one S/N threshold a band."""
    sigmas = _band_sigmas(ring, schedule, start, count)[:, None] * np.sqrt(BOXCAR_SAMPLES)
    limits = np.minimum(np.ceil(thresholds[:, None] * sigmas), 32767).astype(np.int16)
    # A searched row is stored halved, which rounds each sample by up to half a step.
    alarms = np.clip((limits - np.array(BOXCAR_SAMPLES)) // 2, 1, 127).astype(np.int8)
    room = _FIRST_ROOM
    while True:
        peaks = scratch("peaks", (room, 5), np.float64)
        found = _run(
            ring, schedule, start, count, alarms, limits, 1 / sigmas, peaks, np.empty((0, 0), np.int16)
        )
        if found < room:
            trial, sample, width = peaks[:found, :3].T.astype(np.intp)
            return Peaks(trial, start + sample, width, peaks[:found, 3].copy())
        room *= 8


def dedisperse(ring: Ring, schedule: Schedule, start: int, count: int) -> NDArray:
    """Every trial's series, (trial, time), in units of one channel's noise."""
    series = np.zeros((len(schedule.trial_dms), count + _CELL), np.int16)
    unused = (np.empty((0, 0), kind) for kind in (np.int8, np.int16, np.float64, np.float64))
    _run(ring, schedule, start, count, *unused, series)
    return series[:, :count] * (schedule.band_scales[schedule.trial_bands, None] / STORED_SIGMA).astype(
        np.float32
    )


def _run(ring: Ring, schedule: Schedule, start: int, count: int, *outputs: NDArray) -> int:
    assert count <= BLOCK_SAMPLES
    memory = scratch("rows", (schedule.memory,), np.int8)
    memory[: schedule.steps["target"][0]] = 0
    return _execute(
        schedule.steps,
        ring.samples,
        ring.oldest,
        ring.written,
        start,
        count,
        memory,
        *outputs,
    )


def _band_sigmas(ring: Ring, schedule: Schedule, start: int, count: int) -> NDArray[np.float64]:
    """Noise of each band's series where it has the most channels, so that a gap never inflates S/N."""
    sweep = math.ceil(schedule.trial_dms.max() * ring.observation.unit_sweep_s / ring.level.tsamp_s)
    first, stop = max(start - sweep, ring.oldest), min(start + count, ring.written)
    columns = np.arange(stop - 1, min(first, stop - 1) - 1, -_CELL) % ring.capacity
    live = ring.cells[LIVE][:, columns].max(axis=1).repeat(ring.subband_size)
    channels = np.concatenate([[0], np.cumsum(live)])[schedule.bands]
    return STORED_SIGMA * np.sqrt(np.maximum(channels[:, 1] - channels[:, 0], 4)) / schedule.band_scales


@kernel
def _execute(
    steps: NDArray,
    samples: NDArray,
    oldest: int,
    written: int,
    start: int,
    count: int,
    memory: NDArray,
    alarms: NDArray,
    limits: NDArray,
    per_sigma: NDArray,
    peaks: NDArray,
    series: NDArray,
) -> int:
    ridges = np.zeros((len(limits), count // _CELL + 1), np.intp) - 1
    found: Any = np.intp(0)  # A literal zero would compile `_record` twice.
    for step in steps:
        target, origin = step.target, start + step.first
        length = _round_up(count + step.extra + BOXCAR_SAMPLES[-1])
        # Near the ends of the data, most of a row may be empty.
        begin = min(max(0, (oldest - step.latest - origin) // _BYTES * _BYTES), length)
        end = max(min(length, _round_up(written - step.earliest - origin)), begin)
        _clear(memory, target, target + begin)
        _clear(memory, target + end, target + length)
        a, b, c, d = step.sources[0], step.sources[1], step.sources[2], step.sources[3]
        rounding = step.rounding
        if step.kind == LEAF:
            _add_channels(step, samples, oldest, written, start, begin, end, memory)
        elif step.kind == SUM:
            for i in range(begin, end, _BYTES):
                store(
                    memory,
                    target + i,
                    add_saturating(_pair(memory, a + i, b + i), _pair(memory, c + i, d + i)),
                )
        elif step.kind == HALVED_SUM:
            for i in range(begin, end, _BYTES):
                one, other = _pair(memory, a + i, b + i) ^ rounding, _pair(memory, c + i, d + i) ^ rounding
                store(memory, target + i, average_unsigned(one, other) ^ rounding)
        else:
            for i in range(begin, end, _BYTES):
                one, other = load(memory, a + i, _BYTES) ^ rounding, load(memory, b + i, _BYTES) ^ rounding
                store(memory, target + i, average_unsigned(one, other) ^ rounding)
        if step.band < 0:
            continue
        sources = a - step.first, b - step.first, c - step.first, d - step.first
        if len(series):
            for i in range(0, count, _CELL):
                store(series, step.trial * series.shape[1] + i, _exact(memory, sources, i))
        else:
            stop = min(count, end + step.first)
            found = _scan(step, memory, sources, stop, alarms, limits, per_sigma, ridges, peaks, found)
            if found == len(peaks):
                break
    return found


@inlined
def _round_up(count: int) -> int:
    return (count + _BYTES - 1) // _BYTES * _BYTES


@inlined
def _clear(memory: NDArray, start: int, stop: int) -> None:
    for i in range(start, stop, _BYTES):
        store(memory, i, splat(0, np.int8, _BYTES))


@inlined
def _pair(array: NDArray, one: int, other: int) -> Any:
    return add_saturating(load(array, one, _BYTES), load(array, other, _BYTES))


@inlined
def _exact(memory: NDArray, sources: tuple, at: int) -> Any:
    """One cell of a row as 16-bit words, neither rounded nor saturated."""
    a, b, c, d = sources
    one = convert(load(memory, a + at, _CELL), np.int16) + convert(load(memory, b + at, _CELL), np.int16)
    return (
        one + convert(load(memory, c + at, _CELL), np.int16) + convert(load(memory, d + at, _CELL), np.int16)
    )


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
        for i in range(0, run, _BYTES):
            value = add_saturating(
                _pair(samples, first + i, second + i), _pair(samples, third + i, fourth + i)
            )
            store(memory, target + begin + i, value)
        begin += run
    _clear(memory, target + end, target + end + 1)


@inlined
def _alarming(memory: NDArray, start: int, stop: int, alarms: NDArray, band: int) -> bool:
    """Whether any boxcar that starts in this range, rounded up to whole vectors, reaches its alarm."""
    best1 = best2 = best3 = best4 = best6 = splat(0, np.int8, _BYTES)
    for i in range(start, stop, _BYTES):
        value = load(memory, i, _BYTES)
        best1 = maximum(best1, value)
        value = add_saturating(value, load(memory, i + 1, _BYTES))
        best2 = maximum(best2, value)
        value = add_saturating(value, load(memory, i + 2, _BYTES))
        best3 = maximum(best3, value)
        value = add_saturating(value, load(memory, i + 3, _BYTES))
        best4 = maximum(best4, value)
        value = add_saturating(value, _pair(memory, i + 4, i + 5))
        best6 = maximum(best6, value)
    margin = maximum(maximum(best1 - alarms[band, 0], best2 - alarms[band, 1]), best3 - alarms[band, 2])
    return largest(maximum(margin, maximum(best4 - alarms[band, 3], best6 - alarms[band, 4]))) >= 0


@inlined
def _scan(
    step: np.record,
    memory: NDArray,
    sources: tuple,
    count: int,
    alarms: NDArray,
    limits: NDArray,
    per_sigma: NDArray,
    ridges: NDArray,
    peaks: NDArray,
    found: int,
) -> int:
    row = step.target - step.first
    for stretch in range(0, count, _STRETCH):
        stop = min(stretch + _STRETCH, count)
        if not _alarming(memory, row + stretch, row + stop, alarms, step.band):
            continue
        for i in range(stretch, stop, _BYTES):
            if _alarming(memory, row + i, row + i + 1, alarms, step.band):
                cells = i, min(i + _BYTES, stop), step.band, step.trial
                found = _record(memory, sources, cells, limits, per_sigma, ridges, peaks, found)
    return found


@kernel
def _record(
    memory: NDArray,
    sources: tuple,
    cells: tuple,
    limits: NDArray,
    per_sigma: NDArray,
    ridges: NDArray,
    peaks: NDArray,
    found: int,
) -> int:
    """Append (trial, sample, width, S/N, first trial of the ridge) for the best boxcar of each cell."""
    start, stop, band, trial = cells
    for cell in range(start, stop, _CELL):
        if found == len(peaks):
            break
        best, best_sample, best_width = 0.0, 0, 0
        sums, covered = splat(0, np.int16, _CELL), 0
        for index, width in enumerate(BOXCAR_SAMPLES):
            for i in range(covered, width):
                sums = sums + _exact(memory, sources, cell + i)
            covered = width
            if largest(sums) >= limits[band, index]:
                for lane in range(min(_CELL, stop - cell)):
                    value = lane_of(sums, lane)
                    if value >= limits[band, index] and value * per_sigma[band, index] > best:
                        best, best_sample, best_width = value * per_sigma[band, index], cell + lane, width
        if not best_width:
            continue
        peak = ridges[band, cell // _CELL]
        if peak < 0 or trial - peaks[peak, 4] >= _RIDGE_TRIALS:
            peak = ridges[band, cell // _CELL] = found
            peaks[peak, 3], peaks[peak, 4] = 0, trial
            found += 1
        if best > peaks[peak, 3]:
            peaks[peak, 0], peaks[peak, 1], peaks[peak, 2], peaks[peak, 3] = (
                trial,
                best_sample,
                best_width,
                best,
            )
    return found
