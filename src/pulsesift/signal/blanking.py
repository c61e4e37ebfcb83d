"""Find packets of interference: bright patches that are too narrow or too lasting to be a pulse."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.observation import Observation
from pulsesift.signal.bandpass import LANES, RUN, WILD_SIGMA
from pulsesift.signal.channels import INTERCEPT, KEPT, SLOPE, channels_of, weight
from pulsesift.signal.median import median
from pulsesift.signal.simd import load_aligned, multiply_add, splat, total, where_below

_NARROW_SHARE = 0.09
_NARROW_FRACTION = 0.035
"""A patch is narrow if it is under both this share of the band and this fraction of its frequency."""
_BRIGHT_SIGMA, _TOUCHING_SIGMA = 7.0, 3.5
_STUCK_VARIANCE, _FEWEST_STUCK, _SATURATED_RUNS = 0.01, 8, 32
_LINE_LEVEL = 3 / math.sqrt(RUN)
_LASTING_RUNS, _UNEVEN = 20, 0.1
"""A patch this long is no pulse at this stage. If it is uneven too, removing its mean would not clear it."""
CELL_PLANES = _EXCESS, _UNSHARED, _LINES, _SILENCE = 0, 1, 2, 3
"""What is measured in each cell, (sub-band, run).

The power of the channels' means above that of noise, in units of it; the same without what the channels
share, and zero in gaps; `Patches.lines`; and, where the noise has stopped, -1 if low and 1 if high.
"""
PATCH_SUMS = 3


@dataclass(frozen=True)
class Patches:
    """What the channels' means show in each cell, (sub-band, run)."""

    packets: NDArray[np.bool_]
    """Where to blank."""
    unevenness: NDArray[np.float32]
    """Variance between the channels beyond that of noise, in units of it."""
    lines: NDArray[np.float32]
    """What a few bright channels add to each of the run's sub-band sums."""


def find_patches(
    cells: NDArray[np.float32],
    runs: int,
    size: int,
    observation: Observation,
    sum_over: Callable[[NDArray], NDArray],
) -> Patches:
    """From the first `runs` columns of `cells`, whose sub-bands have `size` channels.

    `sum_over` is `sum_patches` with the tile's data filled in.
    """
    narrow_mhz = _NARROW_FRACTION * (observation.top_mhz + observation.bottom_mhz) / 2
    tallest = int(min(_NARROW_SHARE * observation.nchan, narrow_mhz / observation.channel_width_mhz) / size)
    suspects = _suspects(cells, runs, size, tallest)
    sums = sum_over(suspects) if len(suspects) else np.empty((0, PATCH_SUMS))
    return Patches(*_judge_cells(cells, runs, size, suspects, sums))


@kernel
def measure_cells(moments: NDArray, weights: NDArray, runs: int, size: int) -> NDArray:
    """(plane, sub-band, run), for sub-bands of `size` channels, which `weights` normalise."""
    cells = np.empty((len(CELL_PLANES), (weights.shape[1] + size - 1) // size, runs), np.float32)
    for band in range(cells.shape[1]):
        kept = kept_channels(weights, band, size)
        for run in range(runs):
            measure_cell(moments, weights, size, kept, band, run, cells)
    return cells


@kernel
def sum_patches(moments: NDArray, weights: NDArray, size: int, patches: NDArray) -> NDArray:
    """`sum_patch` for each row of `patches`, which starts with its sub-band, start and stop."""
    sums = np.empty((len(patches), PATCH_SUMS))
    for i in range(len(patches)):
        sums[i, 0], sums[i, 1], sums[i, 2] = sum_patch(
            moments, weights, size, patches[i, 0], patches[i, 1], patches[i, 2]
        )
    return sums


@inlined
def kept_channels(weights: NDArray, band: int, size: int) -> float:
    kept = 0.0
    for channel in channels_of(weights, band, size):
        kept += total(weight(weights, KEPT, channel))
    return kept


@inlined
def _deviations(moments: NDArray, weights: NDArray, channel: int, run: int) -> Any:
    """The means of one run in a vector of channels, in units of one sample's noise."""
    mean = load_aligned(moments, (channel // LANES * moments.shape[1] + run) * 2 * LANES, LANES)
    value = multiply_add(mean, weight(weights, SLOPE, channel), weight(weights, INTERCEPT, channel))
    return where_below(value, WILD_SIGMA, value)


@inlined
def measure_cell(
    moments: NDArray, weights: NDArray, size: int, kept: float, band: int, run: int, cells: NDArray
) -> None:
    channels = channels_of(weights, band, size)
    powers = levels = calm = calm_level = splat(0, np.float32, LANES)
    for channel in channels:
        value = _deviations(moments, weights, channel, run)
        powers, levels = multiply_add(value, value, powers), levels + value
    power, level = total(powers), total(levels)
    excess = np.float32((power * RUN - kept) / size)
    unshared = np.float32(excess - level * level * RUN / max(kept, 1) / size if power else 0)

    lines = 0.0
    if unshared > _TOUCHING_SIGMA * math.sqrt(2 / size):
        for channel in channels:
            value = _deviations(moments, weights, channel, run)
            calm = calm + where_below(value, _LINE_LEVEL, weight(weights, KEPT, channel))
            calm_level = calm_level + where_below(value, _LINE_LEVEL, value)
        if total(calm) > kept / 3:
            lines = level - kept * total(calm_level) / total(calm)

    noise = shift = 0.0
    for channel in channels:
        variance = load_aligned(moments, ((channel // LANES * moments.shape[1] + run) * 2 + 1) * LANES, LANES)
        slope = weight(weights, SLOPE, channel)
        noise += total(variance * slope * slope)
        if not noise < _STUCK_VARIANCE * size:
            break
        shift += total(_deviations(moments, weights, channel, run))
    is_silent = kept >= _FEWEST_STUCK and noise < _STUCK_VARIANCE * kept

    cells[_EXCESS, band, run], cells[_UNSHARED, band, run], cells[_LINES, band, run] = excess, unshared, lines
    cells[_SILENCE, band, run] = is_silent * (-1 if shift < 0 else 1)


@inlined
def sum_patch(
    moments: NDArray, weights: NDArray, size: int, band: int, start: int, stop: int
) -> tuple[float, float, float]:
    """Over a patch's channels: the sum of their squared means, the sum of their means, and their number."""
    runs, squares, level = stop - start, 0.0, 0.0
    for channel in channels_of(weights, band, size):
        summed = splat(0, np.float32, LANES)
        for run in range(start, stop):
            summed = summed + _deviations(moments, weights, channel, run)
        squares += total(summed * summed) / (runs * runs)
        level += total(summed) / runs
    return squares, level, kept_channels(weights, band, size)


@kernel
def _typical(plane: NDArray, runs: int) -> float:
    sampled = np.empty((len(plane), (runs + 6) // 7), np.float32)
    for band in range(len(plane)):
        for i in range(sampled.shape[1]):
            sampled[band, i] = plane[band, 7 * i]
    return np.float64(median(sampled.reshape(-1)))


@kernel
def _suspects(cells: NDArray, runs: int, size: int, tallest: int) -> NDArray:
    """Bright patches that are narrow or lasting, as rows of (sub-band, start, stop, whether narrow)."""
    bands = cells.shape[1]
    # Slow changes that all channels share are for the removal of drift.
    typical = max(_typical(cells[_EXCESS], runs), 0)
    sigma = np.float32(1 + typical) * np.float32(math.sqrt(2 / size))
    significance = np.empty((bands, runs), np.float32)
    for band in range(bands):
        for run in range(runs):
            significance[band, run] = (cells[_EXCESS, band, run] - np.float32(typical)) / sigma
    suspects, count = np.empty((bands * (runs + 1) // 2, 4), np.intp), 0
    for band in range(bands):
        start = 0
        while start < runs:
            stop, peak = start, 0.0
            while stop < runs and significance[band, stop] > _TOUCHING_SIGMA:
                peak = max(peak, significance[band, stop])
                stop += 1
            if peak > _BRIGHT_SIGMA:
                floor = max(_TOUCHING_SIGMA, peak / 200)
                height = 1
                for step in (-1, 1):
                    height += _chain(significance, band, step, start, stop, floor, tallest)
                if height <= tallest or stop - start >= _LASTING_RUNS:
                    suspects[count, 0], suspects[count, 1], suspects[count, 2] = band, start, stop
                    suspects[count, 3] = height <= tallest
                    count += 1
            start = stop + 1
    return suspects[:count]


@inlined
def _chain(
    significance: NDArray, band: int, step: int, start: int, stop: int, floor: float, most: int
) -> int:
    """Through how many further sub-bands a patch goes on above `floor`, up to `most`."""
    bands, runs = significance.shape
    for count in range(most):
        band += step
        first, last = runs, -1
        for run in range(max(start - 1, 0), min(stop + 1, runs) if 0 <= band < bands else 0):
            if significance[band, run] > floor:
                first, last = min(first, run), run
        if last < 0:
            return count
        while first > 0 and significance[band, first - 1] > floor:
            first -= 1
        while last + 1 < runs and significance[band, last + 1] > floor:
            last += 1
        start, stop = first, last + 1
    return most


@kernel
def _judge_cells(cells: NDArray, runs: int, size: int, suspects: NDArray, sums: NDArray) -> tuple:
    """The fields of `Patches`."""
    bands = cells.shape[1]
    packets = np.empty((bands, runs), np.bool_)
    for band in range(bands):
        is_low, count = False, 0
        for run in range(runs):
            is_low, count = (
                is_low or cells[_SILENCE, band, run] < 0,
                count + (cells[_SILENCE, band, run] != 0),
            )
        for run in range(runs):
            # A pulse may saturate too, but one that does so for this long belongs to a later stage.
            packets[band, run] = cells[_SILENCE, band, run] != 0 and (is_low or count >= _SATURATED_RUNS)

    for i in range(len(suspects)):
        band, start, stop, is_narrow = suspects[i, 0], suspects[i, 1], suspects[i, 2], suspects[i, 3]
        squares, level, channels, power = sums[i, 0], sums[i, 1], sums[i, 2], 0.0
        for run in range(start, stop):
            power += cells[_EXCESS, band, run] * size
        # The share of the power that stays in the same channels. A slow sweep may cross only one sub-band
        # in a tile, but it does not stand still.
        stillness = (squares * RUN * (stop - start) - channels) / power
        if stillness > 0.4 and (is_narrow or squares / channels - (level / channels) ** 2 > _UNEVEN):
            for run in range(start, stop):
                packets[band, run] = True

    # Strong hum counts in each channel's noise, and then the usual excess is negative.
    usual = _typical(cells[_UNSHARED], runs)
    usual = max(usual, -0.99) if abs(usual) > 0.2 else 0.0
    unevenness, lines = np.empty((bands, runs), np.float32), np.empty((bands, runs), np.float32)
    for band in range(bands):
        for run in range(runs):
            unevenness[band, run] = (cells[_UNSHARED, band, run] - np.float32(usual)) / np.float32(1 + usual)
            lines[band, run] = 0 if packets[band, run] else cells[_LINES, band, run]
    return packets, unevenness, lines
