"""Clean one tile and store it at the resolutions of its stage."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.observation import Block
from pulsesift.signal.bandpass import LANES, RUN, WILD_SIGMA, measure_bandpass
from pulsesift.signal.blanking import find_patches, measure_cells, sum_patches
from pulsesift.signal.channels import INTERCEPT, KEPT, SLOPE, channels_of, weight, weights_of
from pulsesift.signal.mask_log import TileMask
from pulsesift.signal.ring import Ring
from pulsesift.signal.scratch import scratch
from pulsesift.signal.simd import (
    convert,
    finish_uncached_stores,
    holds_floats,
    load,
    load_aligned,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    splat,
    store,
    store_uncached,
    total,
    transpose_square,
    where_below,
)
from pulsesift.signal.treatment import CORRECTIONS, GAINS, STEADY, treat_tile
from pulsesift.signal.units import in_moderate_units

_BATCH = 256
"""Samples cleaned between transpositions: one cache line at the stage's coarsest level."""
_DITHER_OFFSETS = 1021


def padded_shape(ntime: int, nchan: int) -> tuple[int, int]:
    """The shape in which the kernels take a tile."""
    return _BATCH * math.ceil(ntime / _BATCH), LANES * math.ceil(nchan / LANES)


def calibrate(scale: NDArray, offset: NDArray, zapped: NDArray[np.bool_], out: NDArray[np.float32]) -> None:
    """Fill `out`, (2, padded channel), with a tile's scales and offsets, discarding the zapped channels."""
    nchan = len(zapped)
    out[0, :nchan], out[1, :nchan], out[:, nchan:] = np.where(zapped, 0, scale[:nchan]), offset[:nchan], 0


def prepare(block: Block, zapped: NDArray[np.bool_]) -> Block:
    """Pad a tile to the shape that the kernels take, discard zapped channels and blank stuck spectra."""
    block = in_moderate_units(block)
    samples = block.samples
    ntime, nchan = samples.shape
    shape = padded_shape(ntime, nchan)
    blank = _stuck_rows(_read_only(samples))
    needs_nan = shape[0] > ntime or blank.any()
    if needs_nan or shape[1] > nchan:
        samples = scratch("padded", shape, np.float32 if needs_nan else samples.dtype)
        samples[:ntime, :nchan] = block.samples
        samples[:, nchan:] = 0
        if needs_nan:
            samples[ntime:] = samples[:ntime][blank] = np.nan
    calibration = np.empty((2, shape[1]), np.float32)
    calibrate(block.scale, block.offset, zapped, calibration)
    return Block(_read_only(samples), *calibration)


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
    (ntime, nchan), size, subbands = block.samples.shape, rings[0].subband_size, rings[0].cells.shape[1]
    bandpass = measure_bandpass(block, run_means)
    moments, weights = bandpass.run_moments, weights_of(bandpass, block.scale, count)

    cells = measure_cells(moments, weights, ntime // RUN, size)
    sum_over = functools.partial(sum_patches, moments, weights, size)
    patches = find_patches(cells, ntime // RUN, size, rings[0].observation, sum_over)
    sums = np.empty((ntime, 2, subbands), np.float32)
    _subband_sums(block.samples, weights, size, sums)
    corrections = scratch("corrections", (ntime // 4, subbands, CORRECTIONS), np.float32)
    mask = treat_tile(sums, patches, weights, block.scale, start, count, rings, corrections)

    quantised = scratch("quantised", (2 * _BATCH, nchan + 64), np.int8)
    targets = tuple(ring.samples for ring in rings)
    _store_samples(block.samples, weights, size, corrections, dither_table(nchan), quantised, targets, start)
    return mask


@functools.cache
def dither_table(nchan: int) -> NDArray[np.float32]:
    """Offsets that make truncation unbiased. Plain rounding would shift all few-bit channels alike."""
    return 128 + np.random.default_rng(0).random(nchan + _DITHER_OFFSETS + 48, np.float32)


@kernel
def _stuck_rows(samples: NDArray) -> NDArray:
    stuck = np.empty(len(samples), np.bool_)
    for row in range(len(samples)):
        stuck[row] = is_stuck(samples, len(samples), samples.shape[1], row)
    return stuck


@inlined
def is_stuck(samples: NDArray, ntime: int, nchan: int, row: int) -> bool:
    """Whether a spectrum is the same in every channel, or one of three in a row that are all the same."""
    channel = 1
    while channel < nchan and samples[row, channel] == samples[row, 0]:
        channel += 1
    is_flat, repeats = channel == nchan, 0
    for step in (-1, 1):
        other = row + step
        while not is_flat and repeats < 2 and 0 <= other < ntime:
            channel = 0
            while channel < nchan and samples[other, channel] == samples[row, channel]:
                channel += 1
            if channel < nchan:
                break
            repeats, other = repeats + 1, other + step
    return is_flat or repeats == 2


@kernel
def _subband_sums(samples: NDArray, weights: NDArray, size: int, sums: NDArray) -> None:
    for time in range(0, len(samples), 4):
        for band in range(sums.shape[2]):
            sum_four(samples, holds_floats(samples), weights, size, time, band, sums)


@inlined
def sum_four(
    samples: NDArray, has_gaps: bool, weights: NDArray, size: int, time: int, band: int, sums: NDArray
) -> None:
    """Sum and count one sub-band's normalised channels at four times, into `sums` (time, 2, sub-band)."""
    nchan = samples.shape[1]
    a = b = c = d = count_a = count_b = count_c = count_d = splat(0, np.float32, LANES)
    for channel in channels_of(weights, band, size):
        line, at = _line(weights, channel), time * nchan + channel
        a, count_a = _accumulate(samples, has_gaps, at, line, a, count_a)
        b, count_b = _accumulate(samples, has_gaps, at + nchan, line, b, count_b)
        c, count_c = _accumulate(samples, has_gaps, at + 2 * nchan, line, c, count_c)
        d, count_d = _accumulate(samples, has_gaps, at + 3 * nchan, line, d, count_d)
    for row, (power, count) in enumerate(((a, count_a), (b, count_b), (c, count_c), (d, count_d))):
        sums[time + row, 0, band], sums[time + row, 1, band] = total(power), total(count)


@inlined
def _line(weights: NDArray, channel: int) -> tuple:
    return (
        weight(weights, SLOPE, channel),
        weight(weights, INTERCEPT, channel),
        weight(weights, KEPT, channel),
    )


@inlined
def _accumulate(samples: NDArray, has_gaps: bool, at: int, line: tuple, power: Any, count: Any) -> tuple:
    slope, intercept, kept = line
    value = multiply_add(convert(load_aligned(samples, at, LANES), np.float32), slope, intercept)
    if has_gaps:
        return power + where_below(value, WILD_SIGMA, value), count + where_below(value, WILD_SIGMA, kept)
    return power + value, count + kept


@inlined
def _normalised(samples: NDArray, has_gaps: bool, at: int, line: tuple, steady: float) -> Any:
    slope, intercept, kept = line
    raw = convert(load_aligned(samples, at, LANES), np.float32)
    value = multiply_add(raw, slope, multiply_add(kept, -steady, intercept))
    return where_below(value, WILD_SIGMA, value) if has_gaps else value


@inlined
def _quantised(value: Any, gain: float, dither: Any) -> Any:
    level = convert(minimum(multiply_add(value, gain, dither), 255), np.int32) - 128
    return convert(maximum(minimum(level, 127), -128), np.int8)


@inlined
def corrections_at(corrections: NDArray, time: int, band: int) -> tuple:
    """As numbers, since a byte store would make the compiler fetch them again for every vector."""
    four, (fine, middle, coarse) = time // 4, GAINS
    return (
        (
            corrections[four, band, STEADY],
            corrections[four, band, STEADY + 1],
            corrections[four, band, STEADY + 2],
            corrections[four, band, STEADY + 3],
        ),
        (
            corrections[four, band, fine],
            corrections[four, band, fine + 1],
            corrections[four, band, fine + 2],
            corrections[four, band, fine + 3],
        ),
        (
            corrections[four, band, middle],
            corrections[four, band, middle + 1],
            corrections[four, band, coarse],
        ),
    )


@inlined
def dither_place(sample: int) -> int:
    """A hash, since dither that repeated would fold into a profile."""
    mixed = (sample & 0x7FFFFFFF) * 0x9E3779B1 & 0x7FFFFFFF
    return ((mixed ^ mixed >> 15) * 0x2C1B3C6D >> 12 & 0x7FFFFFFF) % _DITHER_OFFSETS


@inlined
def clean_four(
    samples: NDArray,
    has_gaps: bool,
    time: int,
    channel: int,
    weights: NDArray,
    correction: tuple,
    dither: NDArray,
    place: int,
) -> tuple:
    """Four samples of a vector of channels as bytes, then their two pairs and their sum."""
    (s0, s1, s2, s3), (g0, g1, g2, g3), (g01, g23, g03) = correction
    nchan, line = samples.shape[1], _line(weights, channel)
    at, noise = time * nchan + channel, place + channel
    a = _normalised(samples, has_gaps, at, line, s0)
    b = _normalised(samples, has_gaps, at + nchan, line, s1)
    c = _normalised(samples, has_gaps, at + 2 * nchan, line, s2)
    d = _normalised(samples, has_gaps, at + 3 * nchan, line, s3)
    first, third = load(dither, noise, LANES), load(dither, noise + 32, LANES)
    return (
        _quantised(a, g0, first),
        _quantised(b, g1, load(dither, noise + 16, LANES)),
        _quantised(c, g2, third),
        _quantised(d, g3, load(dither, noise + 48, LANES)),
        _quantised(a + b, g01, first),
        _quantised(c + d, g23, third),
        _quantised(a + b + (c + d), g03, first),
    )


@kernel
def _store_samples(
    samples: NDArray,
    weights: NDArray,
    size: int,
    corrections: NDArray,
    dither: NDArray,
    quantised: NDArray,
    rings: tuple[NDArray, ...],
    start: int,
) -> None:
    """Normalise, turn down, sum in twos and fours, round to bytes and transpose into the three rings."""
    stride = quantised.shape[1]
    for batch in range(0, len(samples), _BATCH):
        for time in range(batch, batch + _BATCH, 4):
            row, place = time - batch, dither_place(start + time)
            ones, twos, fours = row * stride, (_BATCH + row // 2) * stride, (6 * _BATCH + row) // 4 * stride
            for band in range(corrections.shape[1]):
                correction = corrections_at(corrections, time, band)
                for channel in channels_of(weights, band, size):
                    a, b, c, d, ab, cd, abcd = clean_four(
                        samples, holds_floats(samples), time, channel, weights, correction, dither, place
                    )
                    store(quantised, ones + channel, a)
                    store(quantised, ones + stride + channel, b)
                    store(quantised, ones + 2 * stride + channel, c)
                    store(quantised, ones + 3 * stride + channel, d)
                    store(quantised, twos + channel, ab)
                    store(quantised, twos + stride + channel, cd)
                    store(quantised, fours + channel, abcd)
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
