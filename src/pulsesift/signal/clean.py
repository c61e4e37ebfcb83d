"""Clean one tile and store it at the resolutions of its stage."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.observation import Block
from pulsesift.signal import gains, interference
from pulsesift.signal.bandpass import LANES, RUN, WILD_SIGMA, measure_bandpass
from pulsesift.signal.blanking import find_patches
from pulsesift.signal.mask_log import TileMask
from pulsesift.signal.ring import LIVE, QUANTA_PER_SIGMA, RESTORE, SERIES, Ring
from pulsesift.signal.scratch import scratch
from pulsesift.signal.simd import (
    convert,
    finish_uncached_stores,
    holds_floats,
    load,
    maximum,
    minimum,
    prefetch,
    splat,
    square_root,
    store,
    store_uncached,
    total,
    transpose_square,
    where_below,
)

_BATCH = 256
"""Samples cleaned between transpositions: one cache line at the stage's coarsest level."""
_DIP_SIGMA = 3.0
_BLIND_SHARE = 0.1
_DITHER_OFFSETS = 1021


def prepare(block: Block, zapped: NDArray[np.bool_]) -> Block:
    """Pad a tile to the shape that the kernels take, discard zapped channels and blank stuck spectra."""
    samples = block.samples
    ntime, nchan = samples.shape
    shape = (_BATCH * math.ceil(ntime / _BATCH), LANES * math.ceil(nchan / LANES))
    blank = _stuck_rows(_read_only(samples))
    needs_nan = shape[0] > ntime or blank.any()
    if needs_nan or shape[1] > nchan:
        samples = scratch("padded", shape, np.float32 if needs_nan else samples.dtype)
        samples[:ntime, :nchan] = block.samples
        samples[:, nchan:] = 0
        if needs_nan:
            samples[ntime:] = samples[:ntime][blank] = np.nan
    scale, offset = np.zeros((2, shape[1]), np.float32)
    scale[:nchan], offset[:nchan] = np.where(zapped, 0, block.scale), block.offset
    return Block(_read_only(samples), scale, offset)


def _read_only(samples: NDArray) -> NDArray:
    """Numba compiles writable and read-only arrays separately; one kind halves that wait."""
    view = samples.view()
    view.flags.writeable = False
    return view


def clean_tile(
    block: Block, start: int, count: int, rings: Sequence[Ring], run_means: NDArray[np.float32]
) -> TileMask:
    """Store the `count` samples of a prepared tile in `rings`, from sample `start` of the finest.

    The uncleaned means of its runs go to `run_means`: the next stage judges them on its own, longer, scale.
    """
    bandpass = measure_bandpass(block, run_means)
    usable = interference.usable_channels(bandpass, block.scale, count)
    weights = np.zeros((3, len(usable)), np.float32)
    slope, intercept, kept = weights
    np.divide(np.sign(block.scale), bandpass.sigma, out=slope, where=usable)
    np.multiply(-slope, bandpass.mean, out=intercept, where=usable)
    kept[:] = usable

    size, subbands, ntime = rings[0].subband_size, rings[0].cells.shape[1], len(block.samples)
    by_time = np.empty((2, ntime, subbands), np.float32)
    _subband_sums(block.samples, weights, size, *by_time)
    patches = find_patches(bandpass, weights, ntime // RUN, size, rings[0].observation)
    counts, is_open, root, series, shared = _subband_series(
        by_time[0], by_time[1], patches.packets, patches.lines
    )
    active = counts.any(axis=1)
    # Differences in time see how channels are correlated, but not slow changes.
    (white,) = interference.excess_noise(np.diff(series[active, :count]) * np.float32(math.sqrt(0.5)), 1)
    steady = np.zeros_like(series)
    steady[:, :count] = interference.steady_part(shared[:, :count] / white, counts[:, :count]) * white
    series -= steady
    noise = interference.excess_noise(series[active, :count], len(rings))

    nchan = rings[0].observation.nchan
    limit = gains.impulse_limit(int(active.sum()))
    channels = np.minimum(size, nchan - size * np.arange(subbands, dtype=np.float32))
    live = counts / channels[:, None]
    ceiling = gains.patch_gains(patches.unevenness, size, nchan)
    left = gains.mean_left(series, gains.impulse_gains(series, limit * noise[0], ceiling)) * is_open
    steady += left
    series -= left
    factors = []
    for level, ring in enumerate(rings):
        if level:
            series = interference.halve(series)
            live = (live[:, ::2] + live[:, 1::2]) * np.float32(0.5)
            is_open = np.maximum(is_open[:, ::2], is_open[:, 1::2])
        significance = series / noise[level]
        gain = gains.impulse_gains(significance, limit, ceiling)
        if level == 0:
            is_hit = np.packbits(gain < 1, axis=1) > 0
            impulses = np.packbits(is_hit | patches.packets, axis=1)
            plateaus = gains.plateau_gains(is_hit[active])
            searched = (np.einsum("bt,bt->t", counts, gain) * plateaus.repeat(RUN))[:count]
        if plateaus.min() < 1:
            gain *= plateaus.repeat(RUN >> level)
        weight = gains.subband_weights(significance, gain)
        _store_cells(ring.cells, start >> level, gain, live * weight, significance)
        scale = np.float32(QUANTA_PER_SIGMA / noise[level] / math.sqrt(1 << level))
        factors.append(gain * is_open * (weight * scale))

    quantised = scratch("quantised", (2 * _BATCH, len(usable) + 64), np.int8)
    targets = tuple(ring.samples for ring in rings)
    dither = _dither(len(usable))
    _store_samples(
        block.samples, weights, size, steady / root, tuple(factors), dither, quantised, targets, start
    )
    masked = np.packbits(~usable[:nchan])
    gaps = np.packbits(searched <= _BLIND_SHARE * np.count_nonzero(block.scale))
    return TileMask(rings[0].level.factor, start, count, masked, impulses, gaps)


@functools.cache
def _dither(nchan: int) -> NDArray[np.float32]:
    """Offsets that make truncation unbiased. Plain rounding would shift all few-bit channels alike."""
    return 128 + np.random.default_rng(0).random(nchan + _DITHER_OFFSETS + 48, np.float32)


@kernel
def _stuck_rows(samples: NDArray) -> NDArray:
    """Spectra that are the same in every channel, or the same as the two before or after them."""
    ntime, nchan = samples.shape
    is_stuck, repeats = np.zeros(ntime, np.bool_), 0
    for row in range(ntime):
        channel = 1
        while channel < nchan and samples[row, channel] == samples[row, 0]:
            channel += 1
        is_stuck[row] = channel == nchan
        channel = 0
        while row and channel < nchan and samples[row, channel] == samples[row - 1, channel]:
            channel += 1
        repeats = repeats + 1 if channel == nchan else 0
        if repeats >= 2:
            is_stuck[row] = is_stuck[row - 1] = is_stuck[row - 2] = True
    return is_stuck


@kernel
def _subband_sums(samples: NDArray, weights: NDArray, size: int, sums: NDArray, counts: NDArray) -> None:
    ntime, nchan = samples.shape
    for time in range(0, ntime, 4):
        for band in range(sums.shape[1]):
            a = b = c = d = count_a = count_b = count_c = count_d = splat(0, np.float32, LANES)
            for channel in range(band * size, min((band + 1) * size, nchan), LANES):
                line = (
                    load(weights, channel, LANES),
                    load(weights, nchan + channel, LANES),
                    load(weights, 2 * nchan + channel, LANES),
                )
                at = time * nchan + channel
                a, count_a = _accumulate(samples, at, line, a, count_a)
                b, count_b = _accumulate(samples, at + nchan, line, b, count_b)
                c, count_c = _accumulate(samples, at + 2 * nchan, line, c, count_c)
                d, count_d = _accumulate(samples, at + 3 * nchan, line, d, count_d)
            for row, (power, count) in enumerate(((a, count_a), (b, count_b), (c, count_c), (d, count_d))):
                sums[time + row, band], counts[time + row, band] = total(power), total(count)


@kernel
def _subband_series(sums: NDArray, counts: NDArray, packets: NDArray, lines: NDArray) -> NDArray:
    """From (time, sub-band) sums, five (sub-band, time) planes with the packets blanked.

    They are the channels summed, whether there were any, the sum's noise, and the sum in units of that, with
    and without `lines`: a bright sweep may take so long to cross a sub-band that it would pass for drift.
    """
    ntime, subbands = sums.shape
    planes = np.empty((5, subbands, ntime), np.float32)
    for band in range(subbands):
        for time in range(ntime):
            is_kept = not packets[band, time // RUN]
            planes[0, band, time], planes[3, band, time] = (
                counts[time, band] * is_kept,
                sums[time, band] * is_kept,
            )
            planes[4, band, time] = lines[band, time // RUN]
    plane = subbands * ntime
    for i in range(0, plane, LANES):
        count, summed = load(planes, i, LANES), load(planes, 3 * plane + i, LANES)
        is_open, root = minimum(count, 1), square_root(maximum(count, 1))
        store(planes, plane + i, is_open)
        store(planes, 2 * plane + i, root)
        store(planes, 3 * plane + i, summed / root)
        store(planes, 4 * plane + i, (summed - load(planes, 4 * plane + i, LANES) * is_open) / root)
    return planes


@inlined
def _accumulate(samples: NDArray, at: int, line: tuple, power: Any, count: Any) -> tuple:
    slope, intercept, kept = line
    raw = convert(load(samples, at, LANES), np.float32)
    value = raw * slope + intercept
    if holds_floats(samples):
        return power + where_below(value, WILD_SIGMA, value), count + where_below(value, WILD_SIGMA, kept)
    return power + value, count + kept


@kernel
def _store_cells(cells: NDArray, start: int, gains: NDArray, live: NDArray, series: NDArray) -> None:
    count, capacity, plane = gains.shape[1], cells.shape[2], cells.size // len(cells)
    for subband in range(len(gains)):
        for i in range(0, count, LANES):
            source, target = subband * count + i, subband * capacity + (start + i) % capacity
            value = load(series, source, LANES)
            # Dips are never a pulse, so they stay turned down.
            restore = 1 + where_below(minimum(value, 0), _DIP_SIGMA, 1 / load(gains, source, LANES) - 1)
            store(cells, RESTORE * plane + target, restore)
            store(cells, LIVE * plane + target, load(live, source, LANES))
            store(cells, SERIES * plane + target, value)


@inlined
def _normalised(samples: NDArray, at: int, slope: Any, intercept: Any) -> Any:
    raw = convert(load(samples, at, LANES), np.float32)
    value = raw * slope + intercept
    return where_below(value, WILD_SIGMA, value) if holds_floats(samples) else value


@inlined
def _quantise(value: Any, gain: float, dither: Any, out: NDArray, at: int) -> None:
    level = convert(minimum(value * gain + dither, 255), np.int32) - 128
    store(out, at, convert(maximum(minimum(level, 127), -128), np.int8))


@kernel
def _store_samples(
    samples: NDArray,
    weights: NDArray,
    size: int,
    steady: NDArray,
    gains: tuple[NDArray, ...],
    dither: NDArray,
    quantised: NDArray,
    rings: tuple[NDArray, ...],
    start: int,
) -> None:
    """Normalise, turn down, sum in twos and fours, round to bytes and transpose into the three rings."""
    ntime, nchan = samples.shape
    fine, middle, coarse = gains
    stride = quantised.shape[1]
    for batch in range(0, ntime, _BATCH):
        for time in range(batch, batch + _BATCH, 4):
            row, seed = time - batch, (start + time) * 389 % _DITHER_OFFSETS
            ones, twos, fours = row * stride, (_BATCH + row // 2) * stride, (6 * _BATCH + row) // 4 * stride
            for band in range(len(steady)):
                # Written out, since a byte store would make the compiler fetch these again for every vector.
                s0, s1, s2, s3 = (
                    steady[band, time],
                    steady[band, time + 1],
                    steady[band, time + 2],
                    steady[band, time + 3],
                )
                g0, g1, g2, g3 = (
                    fine[band, time],
                    fine[band, time + 1],
                    fine[band, time + 2],
                    fine[band, time + 3],
                )
                g01, g23, g03 = middle[band, time // 2], middle[band, time // 2 + 1], coarse[band, time // 4]
                for channel in range(band * size, min((band + 1) * size, nchan), LANES):
                    slope, intercept = load(weights, channel, LANES), load(weights, nchan + channel, LANES)
                    kept, at, noise = (
                        load(weights, 2 * nchan + channel, LANES),
                        time * nchan + channel,
                        seed + channel,
                    )
                    a = _normalised(samples, at, slope, intercept - kept * s0)
                    b = _normalised(samples, at + nchan, slope, intercept - kept * s1)
                    _quantise(a, g0, load(dither, noise, LANES), quantised, ones + channel)
                    _quantise(b, g1, load(dither, noise + 16, LANES), quantised, ones + stride + channel)
                    _quantise(a + b, g01, load(dither, noise, LANES), quantised, twos + channel)
                    c = _normalised(samples, at + 2 * nchan, slope, intercept - kept * s2)
                    d = _normalised(samples, at + 3 * nchan, slope, intercept - kept * s3)
                    _quantise(c, g2, load(dither, noise + 32, LANES), quantised, ones + 2 * stride + channel)
                    _quantise(d, g3, load(dither, noise + 48, LANES), quantised, ones + 3 * stride + channel)
                    _quantise(c + d, g23, load(dither, noise + 32, LANES), quantised, twos + stride + channel)
                    _quantise(a + b + (c + d), g03, load(dither, noise, LANES), quantised, fours + channel)
        first_row: Any = np.intp(0)  # A literal zero would compile `_transpose` twice.
        for level in range(len(rings)):
            _transpose(quantised, first_row, _BATCH >> level, rings[level], (start + batch) >> level)
            first_row += _BATCH >> level


@kernel
def _transpose(quantised: NDArray, first_row: int, count: int, ring: NDArray, start: int) -> None:
    stride, ring_stride = quantised.shape[1], ring.shape[1]
    column = start % (ring_stride - 64)
    lines = np.empty((16, count), np.int8)
    for channel in range(0, len(ring) - 1, 16):
        for i in range(0, count, 16):
            # Four groups of channels share a cache line; each fetches a quarter of the lines that follow.
            for row in range(i + channel // 4 % 16, i + channel // 4 % 16 + 4):
                prefetch(quantised, (first_row + row) * stride + channel + 64)
            transpose_square(quantised, (first_row + i) * stride + channel, stride, lines, i, count)
        for row in range(16):
            for i in range(0, count, 64):
                store_uncached(
                    ring, (channel + row) * ring_stride + column + i, load(lines, row * count + i, 64)
                )
    finish_uncached_stores()
