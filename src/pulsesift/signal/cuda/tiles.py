"""The kernels that clean a batch of tiles. A job is one tile, and all tiles' samples share one array."""

from typing import Any

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from pulsesift.kernel import inlined
from pulsesift.signal.bandpass import LANES, RUN, drop_wild, measure_group, measure_run, store_intensity
from pulsesift.signal.blanking import kept_channels, measure_cell, sum_patch
from pulsesift.signal.clean import clean_four, corrections_at, dither_place, is_stuck, sum_four
from pulsesift.signal.cuda.launch import gpu_kernel
from pulsesift.signal.cuda.ring import ROW_PADDING
from pulsesift.signal.plan import LEVELS_PER_STAGE
from pulsesift.signal.simd import float_with_bits, lane_of, splat, store

ENCODING = ("nchan", "nbits", "npol", "nplanes", "zero_level", "big_endian", "high_bits_first")
TILE = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("start", "count", "ntime", "row", "has_gaps", "has_wild"),
            *("position", *ENCODING),
            *("source", "source_rows", "target", "target_rows"),
        )
    ]
    + [("rings", np.int64, LEVELS_PER_STAGE), ("capacities", np.int64, LEVELS_PER_STAGE)],
    align=True,
)
"""Samples `start` to `start + count` of a stage, padded to `ntime`, from `row` on in the batch.

The first stage's are stored from byte `position` on, in the given `Encoding`. The others' are run means, kept
in a circle of `source_rows` rows from row `source` on. The tile's own run means go to the circle `target`, if
that has any rows. The kernels set `has_gaps` and `has_wild`.
"""


@gpu_kernel
def unpack(tiles: NDArray, first: int, stored: NDArray, samples: NDArray) -> None:
    """An item is one run of one channel."""
    tile, padded = tiles[first + cuda.blockIdx.y], samples.shape[1]
    for item in range(cuda.grid(1), tile["ntime"] // RUN * padded, cuda.gridsize(1)):
        run, channel = divmod(item, padded)
        _unpack_run(tile, stored, run, channel, samples)


@inlined
def _unpack_run(tile: np.record, stored: NDArray, run: int, channel: int, samples: NDArray) -> None:
    nbits, nchan, npol, nplanes, position, row = (
        tile.nbits,
        tile.nchan,
        tile.npol,
        tile.nplanes,
        tile.position,
        tile.row,
    )
    zero_level, big_endian, high_bits_first = tile.zero_level, tile.big_endian, tile.high_bits_first
    count = tile.count if channel < nchan else 0
    for time in range(run * RUN, (run + 1) * RUN):
        summed = 0
        for plane in range(nplanes if time < count else 0):
            bit = ((time * npol + plane) * nchan + channel) * nbits
            at = position + (bit >> 3)
            level = np.int64(stored[at])
            if nbits < 8:
                level = level >> (8 - nbits - (bit & 7) if high_bits_first else bit & 7) & (1 << nbits) - 1
            for byte in range(1, nbits >> 3):
                following = np.int64(stored[at + byte])
                level = level << 8 | following if big_endian else level | following << 8 * byte
            summed += level ^ zero_level
        samples[row + time, channel] = float_with_bits(summed) if nbits == 32 else np.float32(summed)


@gpu_kernel
def gather_means(tiles: NDArray, first: int, means: NDArray, samples: NDArray) -> None:
    """An item is one sample."""
    tile, padded = tiles[first + cuda.blockIdx.y], samples.shape[1]
    for item in range(cuda.grid(1), tile["count"] * padded, cuda.gridsize(1)):
        time, channel = divmod(item, padded)
        samples[tile["row"] + time, channel] = means[
            tile["source"] + (tile["start"] + time) % tile["source_rows"], channel
        ]


@gpu_kernel
def find_blanks(tiles: NDArray, first: int, samples: NDArray, is_blank: NDArray) -> None:
    """An item is one spectrum. Stuck ones and the padding are blank."""
    tile = tiles[first + cuda.blockIdx.y]
    for time in range(cuda.grid(1), tile["ntime"], cuda.gridsize(1)):
        is_gap = time >= tile["count"] or is_stuck(samples[tile["row"] :], tile["count"], tile["nchan"], time)
        is_blank[tile["row"] + time] = is_gap
        if is_gap or tile["nbits"] == 32:
            tile["has_gaps"] = 1


@gpu_kernel
def measure_runs(
    tiles: NDArray,
    first: int,
    is_blank: NDArray,
    samples: NDArray,
    calibrations: NDArray,
    moments: NDArray,
    means: NDArray,
) -> None:
    """An item is one run of one vector of channels."""
    index, groups = first + cuda.blockIdx.y, moments.shape[1]
    tile = tiles[index]
    for item in range(cuda.grid(1), tile["ntime"] // RUN * groups, cuda.gridsize(1)):
        run, group = divmod(item, groups)
        own = is_blank[tile["row"] :], samples[tile["row"] :]
        _measure_run(tile, run, group * LANES, own[0], own[1], calibrations[index], moments[index], means)


@inlined
def _means_row(tile: np.record, run: int) -> int:
    """Where a run's means belong, or -1 if nowhere."""
    is_wanted = tile.target_rows > 0 and run * RUN < tile.count
    return tile.target + (tile.start // RUN + run) % tile.target_rows if is_wanted else -1


@inlined
def _measure_run(
    tile: np.record,
    run: int,
    channel: int,
    is_blank: NDArray,
    samples: NDArray,
    calibration: NDArray,
    moments: NDArray,
    means: NDArray,
) -> None:
    has_gaps = tile.has_gaps != 0
    for time in range(run * RUN, (run + 1) * RUN):
        if has_gaps and is_blank[time]:
            store(samples, time * samples.shape[1] + channel, splat(np.nan, np.float32, LANES))
    mean, row = measure_run(samples, has_gaps, run, channel, moments), _means_row(tile, run)
    if row >= 0:
        store_intensity(mean, calibration[0], calibration[1], channel, means, row)


@gpu_kernel
def measure_channels(tiles: NDArray, first: int, moments: NDArray, statistics: NDArray) -> None:
    """An item is one vector of channels."""
    index = first + cuda.blockIdx.y
    tile = tiles[index]
    for group in range(cuda.grid(1), moments.shape[1], cuda.gridsize(1)):
        if measure_group(moments[index], tile["ntime"] // RUN, group, statistics[index]):
            tile["has_wild"] = 1


@gpu_kernel
def drop_wild_means(
    tiles: NDArray, first: int, statistics: NDArray, calibrations: NDArray, means: NDArray
) -> None:
    """An item is one run of one vector of channels."""
    index, groups = first + cuda.blockIdx.y, means.shape[1] // LANES
    tile = tiles[index]
    for item in range(cuda.grid(1), tile["has_wild"] * tile["ntime"] // RUN * groups, cuda.gridsize(1)):
        run, group = divmod(item, groups)
        row = _means_row(tile, run)
        if row >= 0:
            drop_wild(
                statistics[index], calibrations[index, 0], calibrations[index, 1], group * LANES, means, row
            )


@gpu_kernel
def measure_cells(
    tiles: NDArray, first: int, moments: NDArray, weights: NDArray, size: int, cells: NDArray
) -> None:
    """An item is one run of one sub-band."""
    index = first + cuda.blockIdx.y
    runs = tiles[index]["ntime"] // RUN
    for item in range(cuda.grid(1), cells.shape[2] * runs, cuda.gridsize(1)):
        band, run = divmod(item, runs)
        measure_cell(
            moments[index],
            weights[index],
            size,
            kept_channels(weights[index], band, size),
            band,
            run,
            cells[index],
        )


@gpu_kernel
def sum_subbands(
    tiles: NDArray, first: int, samples: NDArray, weights: NDArray, size: int, sums: NDArray
) -> None:
    """An item is four samples of one sub-band."""
    index, bands = first + cuda.blockIdx.y, sums.shape[2]
    tile = tiles[index]
    for item in range(cuda.grid(1), tile["ntime"] // 4 * bands, cuda.gridsize(1)):
        four, band = divmod(item, bands)
        sum_four(samples, tile["has_gaps"] != 0, weights[index], size, tile["row"] + 4 * four, band, sums)


@gpu_kernel
def sum_patches(
    index: int, moments: NDArray, weights: NDArray, size: int, count: int, patches: NDArray, sums: NDArray
) -> None:
    """An item is one patch of the tile `index`."""
    for i in range(cuda.grid(1), count, cuda.gridsize(1)):
        sums[i, 0], sums[i, 1], sums[i, 2] = sum_patch(
            moments[index], weights[index], size, patches[i, 0], patches[i, 1], patches[i, 2]
        )


@gpu_kernel
def store_samples(
    tiles: NDArray,
    first: int,
    samples: NDArray,
    weights: NDArray,
    size: int,
    corrections: NDArray,
    dither: NDArray,
    rings: NDArray,
) -> None:
    """An item is four samples of one vector of channels. Neighbours in time write neighbouring bytes."""
    index = first + cuda.blockIdx.y
    tile = tiles[index]
    fours = tile["ntime"] // 4
    for item in range(cuda.grid(1), samples.shape[1] // LANES * fours, cuda.gridsize(1)):
        group, four = divmod(item, fours)
        _store_four(tile, 4 * four, group * LANES, samples, weights[index], size, corrections, dither, rings)


@inlined
def _store_four(
    tile: np.record,
    time: int,
    channel: int,
    samples: NDArray,
    weights: NDArray,
    size: int,
    corrections: NDArray,
    dither: NDArray,
    rings: NDArray,
) -> None:
    row, sample = tile.row + time, tile.start + time
    correction = corrections_at(corrections, row, channel // size)
    a, b, c, d, ab, cd, abcd = clean_four(
        samples, tile.has_gaps != 0, row, channel, weights, correction, dither, dither_place(sample)
    )
    _store_columns((a, b, c, d), tile, 0, sample, channel, rings)
    _store_columns((ab, cd), tile, 1, sample, channel, rings)
    _store_columns((abcd,), tile, 2, sample, channel, rings)


@inlined
def _store_columns(
    columns: Any, tile: np.record, level: int, sample: int, channel: int, rings: NDArray
) -> None:
    capacity = tile.capacities[level]
    stride = capacity + ROW_PADDING
    at = tile.rings[level] + channel * stride + (sample >> level) % capacity
    for i, column in enumerate(columns):
        for lane in range(LANES):
            rings[at + lane * stride + i] = lane_of(column, lane)
