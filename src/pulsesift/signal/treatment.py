"""Decide from a tile's sub-band sums what to subtract from its samples and how far to turn them down.

Every device takes these decisions here, in kernels, so that threads can take them for many tiles at once.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.signal import gains
from pulsesift.signal.bandpass import LANES, RUN
from pulsesift.signal.blanking import Patches
from pulsesift.signal.channels import KEPT
from pulsesift.signal.interference import excess_noise, halve, steady_part, white_noise
from pulsesift.signal.mask_log import TileMask
from pulsesift.signal.quiet import quiet_noise
from pulsesift.signal.ring import LIVE, QUANTA_PER_SIGMA, RESTORE, SERIES, Ring
from pulsesift.signal.simd import load, minimum, store, where_below

CORRECTIONS = 11
STEADY, GAINS = 0, (4, 8, 10)
"""Four samples of a sub-band have `CORRECTIONS` numbers. From these places on stand what to take off each
sample, and the factors for the samples, for their pairs and for their sum."""
_DIP_SIGMA = 3.0
_BLIND_SHARE = 0.1


def treat_tile(
    sums: NDArray[np.float32],
    patches: Patches,
    weights: NDArray[np.float32],
    scale: NDArray[np.float32],
    start: int,
    count: int,
    rings: Sequence[Ring],
    corrections: NDArray[np.float32],
) -> TileMask:
    """Fill `corrections`, (time / 4, sub-band, CORRECTIONS), and the rings' cells from sample `start` on.

    `sums` is (time, sum and number of channels, sub-band), and the first `count` of its samples are data.
    """
    nchan, size = rings[0].observation.nchan, rings[0].subband_size
    counts, active, series, shared, white = _subband_series(sums, patches.packets, patches.lines, count)
    steady = steady_part(shared, counts)
    noise, limit, ceilings = _subtract(
        series, steady, white, counts, active, patches.unevenness, size, nchan, corrections
    )
    if rings[0].level.has_quiet_noise:
        noise = quiet_noise(noise, series, counts, active, count)
    cells = tuple(ring.cells for ring in rings)
    is_hit, searched = _turn_down(
        series, counts, active, noise, limit, ceilings, size, nchan, cells, start, corrections
    )
    masked, impulses = np.packbits(weights[KEPT, :nchan] == 0), np.packbits(is_hit | patches.packets, axis=1)
    gaps = np.packbits(searched[:count] <= _BLIND_SHARE * np.count_nonzero(scale))
    return TileMask(rings[0].level.factor, start, count, masked, impulses, gaps)


@kernel
def _subband_series(sums: NDArray, packets: NDArray, lines: NDArray, count: int) -> tuple:
    """As (sub-band, time) with the packets blanked: the channels summed, and their sum in units of its noise.

    With them come the sub-bands that have any data, the first `count` sums without `lines` and over the
    `white_noise`, and that noise. Lines are left out since a bright sweep may take so long to cross a
    sub-band that it would pass for drift.
    """
    ntime, _, bands = sums.shape
    counts, series = np.empty((bands, ntime), np.float32), np.empty((bands, ntime), np.float32)
    shared, active, found = np.empty((bands, count), np.float32), np.empty(bands, np.intp), 0
    for run in range(ntime // RUN):
        for band in range(bands):
            kept = np.float32(not packets[band, run])
            for time in range(run * RUN, (run + 1) * RUN):
                series[band, time], counts[band, time] = (
                    sums[time, 0, band] * kept,
                    sums[time, 1, band] * kept,
                )
    for band in range(bands):
        for time in range(count):
            line = lines[band, time // RUN] * min(counts[band, time], np.float32(1))
            shared[band, time] = (series[band, time] - line) / _noise_of(counts[band, time])
        is_active = False
        for time in range(ntime):
            series[band, time] /= _noise_of(counts[band, time])
            is_active |= counts[band, time] > 0
        active[found] = band
        found += is_active
    white = np.float32(white_noise(series, active[:found], count))
    for band in range(bands if white != 1 else 0):
        for time in range(count):
            shared[band, time] /= white
    return counts, active[:found], series, shared, white


@inlined
def _noise_of(channels: np.float32) -> np.float32:
    return np.sqrt(max(channels, np.float32(1)))


@kernel
def _subtract(
    series: NDArray,
    steady: NDArray,
    white: float,
    counts: NDArray,
    active: NDArray,
    unevenness: NDArray,
    size: int,
    nchan: int,
    corrections: NDArray,
) -> tuple[NDArray, float, NDArray]:
    """Take off `steady`, and the mean that impulses will leave.

    Returns the noise at each level, the impulses' limit, and the `patch_gains`.
    """
    (bands, ntime), count = series.shape, steady.shape[1]
    taken = np.zeros((bands, ntime), np.float32)
    for band in range(bands):
        for time in range(count):
            taken[band, time] = steady[band, time] * np.float32(white)
            series[band, time] -= taken[band, time]
    noise, limit = excess_noise(series, active, count, len(GAINS)), gains.impulse_limit(len(active))
    ceilings = gains.patch_gains(unevenness, size, nchan)
    means = gains.mean_left(series, gains.impulse_gains(series, limit * noise[0], ceilings))
    for band in range(bands):
        for time in range(ntime):
            left = means[band] * min(counts[band, time], np.float32(1))
            series[band, time] -= left
            taken[band, time] = (taken[band, time] + left) / _noise_of(counts[band, time])
    _interleave(taken, np.intp(STEADY), corrections)
    return noise, limit, ceilings


@kernel
def _interleave(values: NDArray, place: int | np.intp, corrections: NDArray) -> None:
    each = values.shape[1] // len(corrections)
    for slot in range(each):
        for band in range(len(values)):
            for four in range(len(corrections)):
                corrections[four, band, place + slot] = values[band, four * each + slot]


@kernel
def _turn_down(
    series: NDArray,
    counts: NDArray,
    active: NDArray,
    noise: NDArray,
    limit: float,
    ceilings: NDArray,
    size: int,
    nchan: int,
    cells: tuple[NDArray, ...],
    start: int,
    corrections: NDArray,
) -> tuple[NDArray, NDArray]:
    """Store each level's factors and cells.

    Returns where there are impulses, (sub-band, run), and how many channels' worth is left of each sample.
    """
    bands, ntime = series.shape
    live = np.empty((bands, ntime), np.float32)
    for band in range(bands):
        channels = np.float32(min(size, nchan - size * band))
        for time in range(ntime):
            live[band, time] = counts[band, time] / channels
    for level in range(len(GAINS)):
        if level:
            series, live = halve(series), _pair_means(live)
        significance = np.empty(series.shape, np.float32)
        for band in range(bands):
            for i in range(series.shape[1]):
                significance[band, i] = series[band, i] / np.float32(noise[level])
        gain = gains.impulse_gains(significance, limit, ceilings)
        if level == 0:
            is_hit, searched = _losses(gain, counts)
            plateaus = gains.plateau_gains(is_hit, active)
            for time in range(ntime):
                searched[time] *= plateaus[time // RUN]
        for run in range(len(plateaus)):
            for band in range(bands if plateaus[run] < 1 else 0):
                for i in range(run * RUN >> level, (run + 1) * RUN >> level):
                    gain[band, i] *= plateaus[run]
        weights = gains.subband_weights(significance, gain)
        _store_cells(cells[level], start >> level, gain, live, weights, significance)
        scale = np.float32(QUANTA_PER_SIGMA / noise[level] / math.sqrt(1 << level))
        for band in range(bands):
            factor = weights[band] * scale
            for i in range(series.shape[1]):
                gain[band, i] *= factor if live[band, i] > 0 else np.float32(0)
        _interleave(gain, GAINS[level], corrections)
    return is_hit, searched


@kernel
def _pair_means(values: NDArray) -> NDArray:
    means = np.empty((len(values), values.shape[1] // 2), np.float32)
    for band in range(len(means)):
        for i in range(means.shape[1]):
            means[band, i] = (values[band, 2 * i] + values[band, 2 * i + 1]) * np.float32(0.5)
    return means


@kernel
def _losses(gain: NDArray, counts: NDArray) -> tuple[NDArray, NDArray]:
    bands, ntime = gain.shape
    is_hit, searched = np.empty((bands, ntime // RUN), np.bool_), np.zeros((1, ntime), np.float32)[0]
    for band in range(bands):
        for time in range(ntime):
            searched[time] += counts[band, time] * gain[band, time]
        for run in range(ntime // RUN):
            is_lowered = False
            for time in range(RUN):
                is_lowered |= gain[band, run * RUN + time] < 1
            is_hit[band, run] = is_lowered
    return is_hit, searched


@kernel
def _store_cells(
    cells: NDArray, start: int, gains: NDArray, live: NDArray, weights: NDArray, series: NDArray
) -> None:
    count, capacity, plane = gains.shape[1], cells.shape[2], cells.size // len(cells)
    for subband in range(len(gains)):
        for i in range(0, count, LANES):
            source, target = subband * count + i, subband * capacity + (start + i) % capacity
            value = load(series, source, LANES)
            # Dips are never a pulse, so they stay turned down.
            restore = 1 + where_below(minimum(value, 0), _DIP_SIGMA, 1 / load(gains, source, LANES) - 1)
            store(cells, RESTORE * plane + target, restore)
            store(cells, LIVE * plane + target, load(live, source, LANES) * weights[subband])
            store(cells, SERIES * plane + target, value)
