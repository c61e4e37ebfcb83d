"""Each channel's level and noise over one tile, undisturbed by pulses, interference and dropouts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import kernel
from pulsesift.observation import Block
from pulsesift.signal.plan import LEVELS_PER_STAGE
from pulsesift.signal.scratch import scratch
from pulsesift.signal.simd import (
    convert,
    holds_floats,
    load,
    maximum,
    minimum,
    splat,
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


@dataclass(frozen=True)
class Bandpass:
    """Per-channel statistics in the units of the block's samples; NaN where a channel has no usable data."""

    mean: NDArray[np.float32]
    sigma: NDArray[np.float32]
    """From the scatter inside runs of samples, so slow changes do not count."""
    redness: NDArray[np.float32]
    """Variance of the runs' means, over what white noise would give."""
    raw_redness: NDArray[np.float32]
    """The same with every run counted."""
    outliers: NDArray[np.float32]
    """Fraction of the runs that stood out and were left out."""
    excursions: NDArray[np.float32]
    """Number of separate stretches of runs that stood out."""
    run_moments: NDArray[np.float32]
    """(channel / LANES, run, mean and variance, LANES); valid until this thread measures another tile."""


def measure_bandpass(block: Block, run_means: NDArray[np.float32]) -> Bandpass:
    """Measure a tile, and write the intensity averaged over each run to `run_means` (time / RUN, channel)."""
    ntime, nchan = block.samples.shape
    # Channels first, with an odd row length, so that one group's runs share the first-level cache.
    moments = scratch("moments", (nchan // LANES, ntime // RUN | 1, 2, LANES), np.float32)
    scale = np.where(block.scale == 0, np.float32(np.nan), block.scale)
    _run_moments(block.samples, scale, block.offset, moments, run_means)
    statistics = np.empty((6, nchan), np.float32)
    _clip_outliers(moments, ntime // RUN, statistics)
    mean, variance, spread, outliers, raw_spread, excursions = statistics
    with np.errstate(all="ignore"):
        sigma = np.sqrt(variance)
        wild = sigma * (WILD_SIGMA / RUN)
        if not (raw_spread * (ntime / RUN) < wild * wild)[sigma > 0].all():
            # Averaging would bring corrupt values back within what the next stage believes.
            run_means[np.abs(run_means - (mean * scale + block.offset)) > wild * np.abs(scale)] = np.nan
        redness, raw_redness = RUN * spread / variance, RUN * raw_spread / variance
    return Bandpass(mean, sigma, redness, raw_redness, outliers, excursions, moments)


@kernel
def _run_moments(samples: NDArray, scale: NDArray, offset: NDArray, moments: NDArray, means: NDArray) -> None:
    ntime, nchan = samples.shape
    one = splat(1, np.float32, LANES)
    for run in range(ntime // RUN):
        for channel in range(0, nchan, LANES):
            first = run * RUN * nchan + channel
            count = power = squares = splat(0, np.float32, LANES)
            for row in range(RUN):
                value = convert(load(samples, first + row * nchan, LANES), np.float32)
                count = count + (where_below(value, FINITE, 1) if holds_floats(samples) else one)
                power = power + (where_below(value, FINITE, value) if holds_floats(samples) else value)
            mean = power * (1 / count)
            for row in range(RUN):
                value = convert(load(samples, first + row * nchan, LANES), np.float32)
                square = (value - mean) * (value - mean)
                squares = squares + (where_below(value, FINITE, square) if holds_floats(samples) else square)
            cell = (channel // LANES * moments.shape[1] + run) * 2 * LANES
            store(moments, cell, mean)
            store(moments, cell + LANES, squares * (1 / maximum(count - 1, 0)))
            if run < means.shape[0]:
                intensity = mean * load(scale, channel, LANES) + load(offset, channel, LANES)
                store(means, run * nchan + channel, intensity)


@kernel
def _clip_outliers(moments: NDArray, runs: int, statistics: NDArray) -> None:
    nchan = statistics.shape[1]
    zero = splat(0, np.float32, LANES)
    for group in range(moments.shape[0]):
        cells = range(
            group * moments.shape[1] * 2 * LANES, (group * moments.shape[1] + runs) * 2 * LANES, 2 * LANES
        )
        # Start from the runs that vary at all: dropouts and saturation do not.
        present = varying = level = variance = zero
        for cell in cells:
            run_variance = load(moments, cell + LANES, LANES)
            finite = where_below(run_variance, FINITE, 1)
            varies = finite - where_below(run_variance, 1e-37, 1)
            present = present + finite
            varying = varying + varies
            level = level + where_below(1 - varies, 0.5, load(moments, cell, LANES))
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
                deviation = load(moments, cell, LANES) - level
                run_variance = load(moments, cell + LANES, LANES)
                square = deviation * deviation
                # A constant run is believed only if it sits close to the others.
                limit = minimum(reach, 4 * variance + 1e9 * run_variance)
                limit = where_below(run_variance, 5 * variance, limit)
                raw_squares = raw_squares + where_below(square, 1e30 * run_variance, square)
                is_high = where_below(1.5 * reach, square, 1)
                excursions, was_high = excursions + is_high * (1 - was_high), is_high
                kept = kept + where_below(square, limit, 1)
                shift = shift + where_below(square, limit, deviation)
                squares = squares + where_below(square, limit, square)
                noise = noise + where_below(square, limit, run_variance)
            shift = shift / kept
            # The margin keeps rounding from closing the limit after a wild value has forced a huge shift.
            level, variance, spread = level + shift, noise / kept, squares / kept - 0.999 * shift * shift
        store(statistics, group * LANES, level)
        store(statistics, nchan + group * LANES, variance)
        store(statistics, 2 * nchan + group * LANES, spread)
        store(statistics, 3 * nchan + group * LANES, 1 - kept / present)
        store(statistics, 4 * nchan + group * LANES, raw_squares / present)
        store(statistics, 5 * nchan + group * LANES, excursions)
