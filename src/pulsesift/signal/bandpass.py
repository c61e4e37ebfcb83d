"""Each channel's level and noise over one tile, undisturbed by pulses, interference and dropouts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.observation import Block
from pulsesift.signal.plan import LEVELS_PER_STAGE
from pulsesift.signal.scratch import scratch
from pulsesift.signal.simd import (
    convert,
    holds_floats,
    load_aligned,
    maximum,
    minimum,
    multiply_add,
    splat,
    square_root,
    store,
    total,
    where_below,
)

LANES = 16
"""Channels that kernels take at once; tiles are padded to a multiple of it."""
RUN = 2**LEVELS_PER_STAGE
"""Consecutive samples whose mean is one sample of the next stage."""
FINITE = np.float32(np.inf)
WILD_SIGMA = 1e5
"""A sample further than this from its channel's mean is corrupt, and counts as missing."""
STATISTICS = MEAN, SIGMA, REDNESS, RAW_REDNESS, OUTLIERS, EXCURSIONS = range(6)
"""Rows of a tile's statistics, in the units of its samples; NaN where a channel has no usable data.

SIGMA is from the scatter inside runs of samples, so slow changes do not count. REDNESS is the variance of the
runs' means over what white noise would give, and RAW_REDNESS the same with every run counted. OUTLIERS is the
fraction of runs that stood out and were left out, and EXCURSIONS the number of separate stretches of them.
"""
_SQUARING_ORDER = (1, 0, *range(2, RUN))
"""It sets the last bit of a loud 16-bit channel's variance, as in the shipped network's training."""
_SMALLEST = np.finfo(np.float32).smallest_subnormal


@dataclass(frozen=True)
class Bandpass:
    statistics: NDArray[np.float32]
    """(row, channel)."""
    run_moments: NDArray[np.float32]
    """(channel / LANES, run, mean and variance, LANES); valid until this thread measures another tile."""

    @property
    def mean(self) -> NDArray[np.float32]:
        return self.statistics[MEAN]

    @property
    def sigma(self) -> NDArray[np.float32]:
        return self.statistics[SIGMA]


def measure_bandpass(block: Block, run_means: NDArray[np.float32]) -> Bandpass:
    """Measure a tile, and write the intensity averaged over each run to `run_means` (time / RUN, channel)."""
    ntime, nchan = block.samples.shape
    # Channels first, with an odd row length, so that one group's runs share the first-level cache.
    moments = scratch("moments", (nchan // LANES, ntime // RUN | 1, 2, LANES), np.float32)
    statistics = np.empty((len(STATISTICS), nchan), np.float32)
    _measure_runs(block.samples, block.scale, block.offset, moments, run_means)
    _measure_channels(moments, ntime // RUN, block.scale, block.offset, statistics, run_means)
    return Bandpass(statistics, moments)


@kernel
def _measure_runs(
    samples: NDArray, scale: NDArray, offset: NDArray, moments: NDArray, means: NDArray
) -> None:
    ntime, nchan = samples.shape
    for run in range(ntime // RUN):
        for channel in range(0, nchan, LANES):
            mean = measure_run(samples, holds_floats(samples), run, channel, moments)
            if run < len(means):
                store_intensity(mean, scale, offset, channel, means, run)


@kernel
def _measure_channels(
    moments: NDArray, runs: int, scale: NDArray, offset: NDArray, statistics: NDArray, means: NDArray
) -> None:
    has_wild = False
    for group in range(len(moments)):
        has_wild |= measure_group(moments, runs, group, statistics)
    for run in range(len(means) if has_wild else 0):
        for channel in range(0, len(scale), LANES):
            drop_wild(statistics, scale, offset, channel, means, run)


@inlined
def measure_run(samples: NDArray, has_gaps: bool, run: int, channel: int, moments: NDArray) -> Any:
    """Store the moments of one run in one vector of channels, and return the means."""
    nchan = samples.shape[1]
    first = run * RUN * nchan + channel
    count = power = squares = splat(0, np.float32, LANES)
    for row in range(RUN):
        value = convert(load_aligned(samples, first + row * nchan, LANES), np.float32)
        count = count + where_below(value, FINITE, 1) if has_gaps else count + 1
        power = power + (where_below(value, FINITE, value) if has_gaps else value)
    mean = power * (1 / count)
    for row in _SQUARING_ORDER:
        value = convert(load_aligned(samples, first + row * nchan, LANES), np.float32)
        deviation = value - mean
        if has_gaps:
            squares = squares + where_below(value, FINITE, deviation * deviation)
        else:
            squares = multiply_add(deviation, deviation, squares)
    cell = (channel // LANES * moments.shape[1] + run) * 2 * LANES
    store(moments, cell, mean)
    store(moments, cell + LANES, squares * (1 / maximum(count - 1, 0)))
    return mean


@inlined
def _scale_or_nan(scale: NDArray, channel: int) -> Any:
    factor = load_aligned(scale, channel, LANES)
    return factor + where_below(factor, _SMALLEST, np.nan)


@inlined
def store_intensity(
    mean: Any, scale: NDArray, offset: NDArray, channel: int, means: NDArray, row: int
) -> None:
    intensity = multiply_add(mean, _scale_or_nan(scale, channel), load_aligned(offset, channel, LANES))
    store(means, row * means.shape[1] + channel, intensity)


@inlined
def drop_wild(
    statistics: NDArray, scale: NDArray, offset: NDArray, channel: int, means: NDArray, row: int
) -> None:
    """Averaging would bring corrupt values back within what the next stage believes."""
    nchan, factor = means.shape[1], _scale_or_nan(scale, channel)
    usual = load_aligned(statistics, MEAN * nchan + channel, LANES) * factor + load_aligned(
        offset, channel, LANES
    )
    reach = load_aligned(statistics, SIGMA * nchan + channel, LANES) * (WILD_SIGMA / RUN) * factor
    mean = load_aligned(means, row * nchan + channel, LANES)
    store(
        means, row * nchan + channel, mean + where_below(reach, maximum(mean - usual, usual - mean), np.nan)
    )


@inlined
def measure_group(moments: NDArray, runs: int, group: int, statistics: NDArray) -> bool:
    """Store the statistics of one vector of channels. Returns whether any of them may hold a wild sample."""
    zero = splat(0, np.float32, LANES)
    cells = range(
        group * moments.shape[1] * 2 * LANES, (group * moments.shape[1] + runs) * 2 * LANES, 2 * LANES
    )
    # Start from the runs that vary at all: dropouts and saturation do not.
    present = varying = level = variance = zero
    for cell in cells:
        run_variance = load_aligned(moments, cell + LANES, LANES)
        finite = where_below(run_variance, FINITE, 1)
        varies = finite - where_below(run_variance, 1e-37, 1)
        present = present + finite
        varying = varying + varies
        level = level + where_below(1 - varies, 0.5, load_aligned(moments, cell, LANES))
        variance = variance + where_below(run_variance, FINITE, run_variance)
    level, variance = level / varying, variance / varying
    # Most groups are white noise and settle at once. The others close in from no limit at all.
    start_level, start_variance = level, variance
    kept = spread = raw_squares = excursions = zero
    for attempt in range(5):
        if attempt == 1:
            moved = (level - start_level) * (level - start_level)
            if total(where_below(kept, 0.95 * present, 1) + where_below(variance, moved, 1)) == 0:
                break
            level, variance, spread = start_level, start_variance, zero + FINITE
        reach = 14 * maximum(spread, variance * (1 / RUN))
        kept = shift = squares = noise = raw_squares = excursions = was_high = zero
        for cell in cells:
            deviation = load_aligned(moments, cell, LANES) - level
            run_variance = load_aligned(moments, cell + LANES, LANES)
            square = deviation * deviation
            # A constant run is believed only if it sits close to the others.
            limit = minimum(reach, multiply_add(run_variance, 1e9, 4 * variance))
            limit = where_below(run_variance, 5 * variance, limit)
            raw_squares = raw_squares + where_below(square, 1e30 * run_variance, square)
            is_high = where_below(1.5 * reach, square, 1)
            excursions, was_high = multiply_add(is_high, 1 - was_high, excursions), is_high
            kept = kept + where_below(square, limit, 1)
            shift = shift + where_below(square, limit, deviation)
            squares = squares + where_below(square, limit, square)
            noise = noise + where_below(square, limit, run_variance)
        shift = shift / kept
        # The margin keeps rounding from closing the limit after a wild value has forced a huge shift.
        level, variance, spread = (
            level + shift,
            noise / kept,
            multiply_add(-0.999 * shift, shift, squares / kept),
        )
    sigma, raw_spread = square_root(variance), raw_squares / present
    nchan, channel = statistics.shape[1], group * LANES
    store(statistics, MEAN * nchan + channel, level)
    store(statistics, SIGMA * nchan + channel, sigma)
    store(statistics, REDNESS * nchan + channel, RUN * spread / variance)
    store(statistics, RAW_REDNESS * nchan + channel, RUN * raw_spread / variance)
    store(statistics, OUTLIERS * nchan + channel, 1 - kept / present)
    store(statistics, EXCURSIONS * nchan + channel, excursions)
    wild = sigma * (WILD_SIGMA / RUN)
    return total(where_below(zero, sigma, 1 - where_below(raw_spread * runs, wild * wild, 1))) > 0
