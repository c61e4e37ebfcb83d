"""How far to turn down each sample of a tile's sub-band series, (sub-band, time) with unit noise.

Impulses are turned down, never cut out, because a bright pulse looks just like one until it has been
dedispersed.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.signal.bandpass import LANES, RUN
from pulsesift.signal.interference import middle
from pulsesift.signal.simd import load, splat, total, where_below

_IMPULSE_SIGMA = 4.0
_IMPULSE_SCALES = 4
_SURVIVING_SNR = 20.0
"""A pulse that is turned down in every sub-band still keeps about this S/N."""
_PLATEAU_SHARE, _PLATEAU_RUNS, _PLATEAU_GAIN = 0.8, 3, 0.125
_RESTLESS = 1.45
"""A sub-band loses weight once its variance is this many times that of the others."""


def impulse_limit(subbands: int) -> float:
    return max(_IMPULSE_SIGMA, _SURVIVING_SNR / math.sqrt(max(1, subbands)))


def patch_gains(excess: NDArray[np.float32], size: int, nchan: int) -> NDArray[np.float32]:
    """(sub-band, run): factors that bound the `excess` variance of `size` channels' means over a run.

    A line may be bright in a few channels and yet too faint in the sub-band's sum to count as an impulse.
    """
    most = np.float32(max(_IMPULSE_SIGMA * math.sqrt(2 / size), _SURVIVING_SNR**2 / nchan))
    return np.sqrt(most / np.maximum(excess, most))


def plateau_gains(is_hit: NDArray[np.bool_]) -> NDArray[np.float32]:
    """(run,): small where impulses, (sub-band, run), fill the band for too long to be this stage's pulse.

    Even at the impulses' limit, such a plateau would lift every sweep that crosses it.
    """
    is_full = np.count_nonzero(is_hit, axis=0) >= max(_PLATEAU_SHARE * len(is_hit), 4)
    if not is_full.any():
        return np.ones(len(is_full), np.float32)
    window = np.ones(_PLATEAU_RUNS)
    in_plateau = np.convolve(np.convolve(is_full, window, "valid") == _PLATEAU_RUNS, window) > 0
    return np.where(in_plateau, np.float32(_PLATEAU_GAIN), np.float32(1))


@kernel
def mean_left(series: NDArray, gains: NDArray) -> NDArray:
    """(sub-band, 1): the level to take off so that the series' mean is zero once it is turned down.

    What is left of interference is mostly positive, and would lift every sweep.
    """
    means = np.empty((len(series), 1), np.float32)
    for band in range(len(series)):
        summed = weight = splat(0, np.float32, LANES)
        for i in range(band * series.shape[1], (band + 1) * series.shape[1], LANES):
            value, gain = load(series, i, LANES), load(gains, i, LANES)
            # Zeros are gaps.
            summed, weight = summed + value * gain, weight + (gain - where_below(value, 1e-30, gain))
        means[band, 0] = total(summed) / max(total(weight), 1)
    return means


def subband_weights(series: NDArray[np.float32], gains: NDArray[np.float32]) -> NDArray[np.float32]:
    """(sub-band, 1): the inverse of the variance where that stays high after `gains`, and one elsewhere."""
    # One pulse cannot raise the second lowest of a tile's four quarters.
    variances = np.sort(_quarter_variances(series, gains))[:, 1:2]
    typical = np.maximum(middle(variances[:, 0]), 1)
    return np.where(variances > _RESTLESS * typical, typical / np.maximum(variances, 1), np.float32(1))


@kernel
def _quarter_variances(series: NDArray, gains: NDArray) -> NDArray:
    variances = np.empty((len(series), 4), np.float32)
    length = series.shape[1] // 4
    for part in range(variances.size):
        squares = splat(0, np.float32, LANES)
        for i in range(part * length, (part + 1) * length, LANES):
            value = load(series, i, LANES) * load(gains, i, LANES)
            squares = squares + value * value
        variances[part // 4, part % 4] = total(squares) / length
    return variances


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
