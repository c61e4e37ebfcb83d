"""Which channels of a tile to keep, and how to bring them to zero mean and unit noise."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.signal.bandpass import (
    EXCURSIONS,
    LANES,
    MEAN,
    OUTLIERS,
    RAW_REDNESS,
    REDNESS,
    RUN,
    SIGMA,
    Bandpass,
)
from pulsesift.signal.median import median
from pulsesift.signal.simd import load_aligned

WEIGHTS = SLOPE, INTERCEPT, KEPT = range(3)
"""Rows of a tile's weights. All are zero for a channel that is left out, and KEPT is one for the others."""
_LOUD_CHANNEL = 2.0
"""A channel with more than twice its neighbours' noise lowers the S/N of a sum that includes it."""
_NOISE = SIGMA
"""The row that holds the noise in units of intensity, once the statistics are gathered."""
_LOUDNESS_REACH = 6


@inlined
def channels_of(weights: NDArray, band: int, size: int) -> range:
    """The first channel of each vector in a sub-band."""
    return range(band * size, min((band + 1) * size, weights.shape[1]), LANES)


@inlined
def weight(weights: NDArray, row: int, channel: int) -> Any:
    return load_aligned(weights, row * weights.shape[1] + channel, LANES)


def weights_of(bandpass: Bandpass, scale: NDArray[np.float32], ntime: int) -> NDArray[np.float32]:
    """(row, channel), for a tile with `ntime` samples of data."""
    weights = np.empty((len(WEIGHTS), len(scale)), np.float32)
    weigh_channels(bandpass.statistics, scale, ntime, weights)
    return weights


@kernel
def weigh_channels(statistics: NDArray, scale: NDArray, ntime: int, weights: NDArray) -> None:
    """Keep the channels whose noise is as steady as, and not much louder than, that of the others."""
    channels, found, count = np.empty(len(scale), np.intp), np.empty(statistics.shape, np.float32), 0
    for channel in range(len(scale)):
        weights[SLOPE, channel] = weights[INTERCEPT, channel] = weights[KEPT, channel] = 0
        noise = statistics[SIGMA, channel] * abs(scale[channel])
        if 0 < noise < np.inf and abs(statistics[REDNESS, channel]) < np.inf:
            for row in range(len(statistics)):
                found[row, count] = statistics[row, channel]
            channels[count], found[_NOISE, count] = channel, noise
            count += 1
    if not count:
        return

    runs = ntime / RUN
    tolerance = 1 + 6 * math.sqrt(2 / runs)
    reddest = np.float32(tolerance * max(np.float32(1), median(found[REDNESS][:count])))
    most_outliers = median(found[OUTLIERS][:count]) + np.float32(0.2) + np.float32(2 / runs)
    most_excursions = 2 + 2 * median(found[EXCURSIONS][:count])
    wide, narrow = max(count // 64, 1), min(LANES, count)
    noises = _padded_medians(found[_NOISE][:count], wide, np.intp(_LOUDNESS_REACH))
    rednesses = _padded_medians(found[RAW_REDNESS][:count], narrow, np.intp(1))
    for group in range(count // wide):
        noises[group] = median(noises[group : group + 2 * _LOUDNESS_REACH + 1])
    for i in range(count):
        near = min(i // narrow, count // narrow - 1)
        # However bright a pulse is, it disturbs a channel's neighbours as well.
        nearby_redness = max(rednesses[near], rednesses[near + 1], rednesses[near + 2], np.float32(1))
        if (
            found[REDNESS, i] <= reddest
            and found[OUTLIERS, i] <= most_outliers
            and found[_NOISE, i] <= _LOUD_CHANNEL * noises[min(i // wide, count // wide - 1)]
            and found[EXCURSIONS, i] <= most_excursions
            and found[RAW_REDNESS, i] <= np.float32(tolerance) * nearby_redness
        ):
            channel = channels[i]
            slope = np.float32(1 if scale[channel] > 0 else -1) / statistics[SIGMA, channel]
            weights[SLOPE, channel], weights[INTERCEPT, channel] = slope, -slope * found[MEAN, i]
            weights[KEPT, channel] = 1


@kernel
def _padded_medians(values: NDArray, size: int, reach: Any) -> NDArray:
    """Medians of whole groups of `size` values, with the first and last repeated `reach` times more."""
    groups = len(values) // size
    medians = np.empty(groups + 2 * reach, np.float32)
    for i in range(len(medians)):
        first = min(max(i - reach, 0), groups - 1) * size
        medians[i] = median(values[first : first + size])
    return medians
