"""How far to turn down each sample of a tile's sub-band series, (sub-band, time) with unit noise.

Impulses are turned down, never cut out, because a bright pulse looks just like one until it has been
dedispersed.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.signal.bandpass import LANES, RUN
from pulsesift.signal.median import median
from pulsesift.signal.simd import load, multiply_add, splat, total, where_below

_IMPULSE_SIGMA = 4.0
_IMPULSE_SCALES = 4
_SURVIVING_SNR = 20.0
"""A pulse that is turned down in every sub-band still keeps about this S/N."""
_PLATEAU_SHARE, _PLATEAU_RUNS, _PLATEAU_GAIN = 0.8, 3, 0.125
_RESTLESS = 1.45
"""A sub-band loses weight once its variance is this many times that of the others."""


@inlined
def impulse_limit(subbands: int) -> float:
    return max(_IMPULSE_SIGMA, _SURVIVING_SNR / math.sqrt(max(1, subbands)))


@kernel
def patch_gains(excess: NDArray, size: int, nchan: int) -> NDArray:
    """(sub-band, run): factors that bound the `excess` variance of `size` channels' means over a run.

    A line may be bright in a few channels and yet too faint in the sub-band's sum to count as an impulse.
    """
    most = np.float32(max(_IMPULSE_SIGMA * math.sqrt(2 / size), _SURVIVING_SNR**2 / nchan))
    gains = np.empty(excess.shape, np.float32)
    for band in range(len(excess)):
        for run in range(excess.shape[1]):
            gains[band, run] = np.sqrt(most / max(excess[band, run], most))
    return gains


@kernel
def plateau_gains(is_hit: NDArray, bands: NDArray) -> NDArray:
    """(run,): small where impulses, (sub-band, run), fill the `bands` for too long to be a pulse here.

    Even at the impulses' limit, such a plateau would lift every sweep that crosses it.
    """
    gains, streak = np.empty(is_hit.shape[1], np.float32), 0
    for run in range(len(gains)):
        gains[run], hits = 1, 0
        for band in bands:
            hits += is_hit[band, run]
        streak = streak + 1 if hits >= max(_PLATEAU_SHARE * len(bands), 4) else 0
        for back in range(_PLATEAU_RUNS if streak >= _PLATEAU_RUNS else 0):
            gains[run - back] = _PLATEAU_GAIN
    return gains


@kernel
def mean_left(series: NDArray, gains: NDArray) -> NDArray:
    """(sub-band,): the level to take off so that the series' mean is zero once it is turned down.

    What is left of interference is mostly positive, and would lift every sweep.
    """
    means = np.empty(len(series), np.float32)
    for band in range(len(series)):
        summed = weight = splat(0, np.float32, LANES)
        for i in range(band * series.shape[1], (band + 1) * series.shape[1], LANES):
            value, gain = load(series, i, LANES), load(gains, i, LANES)
            # Zeros are gaps.
            summed, weight = (
                multiply_add(value, gain, summed),
                weight + (gain - where_below(value, 1e-30, gain)),
            )
        means[band] = total(summed) / max(total(weight), 1)
    return means


@kernel
def subband_weights(series: NDArray, gains: NDArray) -> NDArray:
    """(sub-band,): the inverse of the variance where that stays high after `gains`, and one elsewhere."""
    variances, length = np.empty(len(series), np.float32), series.shape[1] // 4
    for band in range(len(series)):
        # One pulse cannot raise the second lowest of a tile's four quarters.
        lowest = second = np.float32(np.inf)
        for part in range(4 * band, 4 * band + 4):
            squares = splat(0, np.float32, LANES)
            for i in range(part * length, (part + 1) * length, LANES):
                value = load(series, i, LANES) * load(gains, i, LANES)
                squares = multiply_add(value, value, squares)
            variance = np.float32(total(squares) / length)
            lowest, second = min(lowest, variance), min(second, max(lowest, variance))
        variances[band] = second
    typical = max(median(variances), np.float32(1))
    weights = np.empty(len(series), np.float32)
    for band, variance in enumerate(variances):
        weights[band] = typical / variance if variance > np.float32(_RESTLESS) * typical else 1
    return weights


@kernel
def impulse_gains(series: NDArray, limit: float, ceilings: NDArray) -> NDArray:
    """Factors that bring sums of 1 to 8 samples of more than `limit` sigma back below it.

    None is above `ceilings`, which has one column for each run of the stage's finest samples.
    """
    rows, count = series.shape
    gains = np.ones((rows, count), np.float32)
    lowest, span = np.float32(limit), count // ceilings.shape[1]
    for row in range(rows):
        for run in range(count // RUN):
            first = row * count + run * RUN
            values = load(series, first, RUN)
            # No sum can reach the limit unless the run's energy does.
            if total(values * values) > lowest * lowest:
                _limit_run(series[row, run * RUN :], gains[row, run * RUN :], limit)
        for run in range(ceilings.shape[1]):
            if ceilings[row, run] < 1:
                for i in range(run * span, (run + 1) * span):
                    gains[row, i] = min(gains[row, i], ceilings[row, run])
    return gains


@inlined
def _limit_run(series: NDArray, gains: NDArray, limit: float) -> None:
    for scale in range(_IMPULSE_SCALES):
        size = 1 << scale
        highest = limit * math.sqrt(size)
        for start in range(0, RUN, size):
            value = 0.0
            for i in range(start, start + size):
                value += series[i] * gains[i]
            if abs(value) > highest:
                for i in range(start, start + size):
                    gains[i] *= 0.8 * highest / abs(value)
