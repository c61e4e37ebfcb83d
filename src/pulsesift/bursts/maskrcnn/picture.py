"""Preprocess, after section II.2 of the FRTSearch paper: downsample, mask interference and z-score.

A picture is (row, column) with the highest frequencies in row 0, in units of its noise, and NaN where masked.
The exponential stretch is the network's first layer, so that coarser pictures can be averaged from this one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.band import Rows, rows_of
from pulsesift.observation import Block, Observation, Source
from pulsesift.signal.bandpass import WILD_SIGMA, measure_bandpass
from pulsesift.signal.clean import prepare
from pulsesift.signal.interference import usable_channels
from pulsesift.threads import Mapper

Picture = NDArray[np.float32]
ROWS = 256
_COLUMN_S = 1.5e-3
TILE_COLUMNS = 1024
"""Columns that share one verdict on each channel."""
_TILES_AT_ONCE = 8
_READ_SAMPLES = 1024
_BASELINE_COLUMNS = 256
_SIGMAS_PER_DEVIATION = 1.4826
_LOUD = 1.4
"""A column or a stretch of a row with this many times the usual scatter holds interference."""


@dataclass(frozen=True)
class Grid:
    """Where an observation's samples lie in its picture."""

    observation: Observation

    @property
    def factor(self) -> int:
        """Samples a column: the power of two that comes nearest to 1.5 ms."""
        return 2 ** max(round(math.log2(_COLUMN_S / self.observation.tsamp_s)), 0)

    @property
    def column_s(self) -> float:
        return self.factor * self.observation.tsamp_s

    @property
    def columns(self) -> int:
        return math.ceil(self.observation.nsamples / self.factor)

    @property
    def rows(self) -> Rows:
        return rows_of(self.observation, min(ROWS, self.observation.nchan))

    def seconds(self, place: NDArray) -> NDArray[np.float64]:
        """The time at a place along the picture, where column `c` reaches from `c` to `c + 1`."""
        return place * self.column_s - self.observation.tsamp_s / 2

    def place(self, seconds: NDArray) -> NDArray[np.float64]:
        return (seconds + self.observation.tsamp_s / 2) / self.column_s


def tiles(source: Source, zapped: NDArray[np.bool_], mapper: Mapper = map) -> Iterator[Picture]:
    """A source's picture, a stretch at a time."""
    spans = list(pairwise(_even_edges(Grid(source.observation).columns, TILE_COLUMNS)))
    for first in range(0, len(spans), _TILES_AT_ONCE):
        yield from mapper(partial(_tile, source, zapped), spans[first : first + _TILES_AT_ONCE])


def _even_edges(length: int, size: int) -> list[int]:
    """Cut a length into equal parts of about `size`."""
    count = max(round(length / size), 1)
    return [part * length // count for part in range(count + 1)]


def _tile(source: Source, zapped: NDArray[np.bool_], span: tuple[int, int]) -> Picture:
    """Channels are judged before they are summed, so that a narrow line does not cost a whole row."""
    observation, grid = source.observation, Grid(source.observation)
    count, nchan = span[1] - span[0], observation.nchan
    block = prepare(Block.unscaled(_columns(source, *span)), zapped)
    bandpass = measure_bandpass(block, np.empty((0, len(block.scale)), np.float32))
    sigma = np.where(usable_channels(bandpass, block.scale, count), bandpass.sigma, np.float32(np.nan))
    with np.errstate(all="ignore"):
        scores = ((block.samples[:count] - bandpass.mean) / sigma)[:, :nchan]
        scores = scores[:, ::-1] if observation.is_rising else scores
        has_data = np.abs(scores) < WILD_SIGMA
        firsts = grid.rows.edges[:-1]
        sums = np.add.reduceat(np.where(has_data, scores, 0), firsts, axis=1)
        # Medians fail on pixels that take only a few values, so they are spread over one step of the data.
        step = np.float32(2.0 ** (2 - observation.nbits) / math.sqrt(grid.factor))
        sums += step * (np.random.default_rng(span[0]).random(sums.shape, np.float32) - 0.5)
        counts = np.add.reduceat(has_data, firsts, axis=1, dtype=np.float32)
        return np.where(counts > 0, sums / np.sqrt(counts), np.float32(np.nan)).T


def _columns(source: Source, first: int, stop: int) -> NDArray[np.float32]:
    """(column, channel): mean intensities. The last column of the data may hold fewer samples."""
    factor, nsamples = Grid(source.observation).factor, source.observation.nsamples
    step, end, parts = max(_READ_SAMPLES, factor), min(stop * factor, nsamples), []
    for start in range(first * factor, end, step):
        block = source.read(start, min(step, end - start))
        whole = len(block.samples) // factor * factor
        groups = [block.samples[:whole].reshape(-1, factor, len(block.scale)), block.samples[None, whole:]]
        with np.errstate(all="ignore"):
            for group in filter(np.size, groups):
                means = group.sum(axis=1, dtype=np.float32) / np.float32(group.shape[1])
                parts.append(Block(means, block.scale, block.offset).intensity())
    return np.concatenate(parts)


def standardise(picture: Picture) -> Picture:
    """Robust z-scores of a picture in any units, less impulses and drift. What is masked becomes zero."""
    with np.errstate(all="ignore"):
        levelled = picture - _medians(picture.T).T
        stretches = [
            levelled[:, first:stop]
            for first, stop in pairwise(_even_edges(picture.shape[1], _BASELINE_COLUMNS))
        ]
        for stretch in stretches:
            stretch -= _medians(stretch)
        scatters = np.concatenate([_scatters(stretch) for stretch in stretches], axis=1)
        weights = np.minimum(_LOUD * _medians(scatters.reshape(1, -1)) / scatters, 1) / scatters
        for stretch, weight in zip(stretches, weights.T, strict=True):
            stretch *= weight[:, None]
        levelled *= np.minimum(_LOUD / _scatters(levelled.T).T, 1)
    return np.where(np.isfinite(levelled), levelled, np.float32(0))


def _medians(values: Picture) -> Picture:
    """(row, 1), of what is not NaN. Sorting is many times faster than `np.nanmedian`."""
    ordered = np.array(values, order="C")
    ordered.sort()
    counts = np.count_nonzero(ordered == ordered, axis=1, keepdims=True)
    return np.take_along_axis(ordered, counts // 2, axis=1)


def _scatters(deviations: Picture) -> Picture:
    """(row, 1): robust standard deviations about zero."""
    return np.float32(_SIGMAS_PER_DEVIATION) * _medians(np.abs(deviations))
