"""Clean all the tiles of a segment together: the GPU measures, the host decides, and the GPU stores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pulsesift.formats.encoding import Encoding
from pulsesift.signal.bandpass import LANES, RUN, STATISTICS
from pulsesift.signal.blanking import CELL_PLANES, PATCH_SUMS, find_patches
from pulsesift.signal.channels import WEIGHTS, weigh_channels
from pulsesift.signal.clean import calibrate, dither_table, padded_shape
from pulsesift.signal.cuda import tiles as kernels
from pulsesift.signal.cuda.launch import launch, wait
from pulsesift.signal.cuda.memory import Buffers, own_buffers
from pulsesift.signal.cuda.upload import Upload
from pulsesift.signal.mask_log import TileMask
from pulsesift.signal.plan import TILE_SAMPLES, Plan
from pulsesift.signal.pyramid import LONGEST_TILE, Segment
from pulsesift.signal.ring import subband_size
from pulsesift.signal.treatment import CORRECTIONS, treat_tile
from pulsesift.threads import Mapper

_RUNS, _FOURS = TILE_SAMPLES // RUN, TILE_SAMPLES // 4
"""In a usual tile. They size the grids, whose threads go round again for a longer one."""
_MOST_RUNS = LONGEST_TILE // RUN
_FEWEST_PATCHES = 256


@dataclass(frozen=True)
class _Jobs:
    """Consecutive tiles of a table on the GPU."""

    table: Any
    first: int
    stop: int

    def run(self, kernel: Any, items: int, *arguments: Any) -> None:
        launch(kernel, self.stop - self.first, items, self.table, self.first, *arguments)


class _Batch:
    """The arrays for `count` tiles with `rows` samples in all."""

    def __init__(self, buffers: Buffers, count: int, rows: int, nchan: int, bands: int) -> None:
        self.count, self.rows = count, rows
        self.samples = buffers.on_device("samples", (rows, nchan), np.float32)
        self.is_blank = buffers.on_device("blanks", (rows,), np.bool_)
        self.moments = buffers.on_device("moments", (count, nchan // LANES, _MOST_RUNS, 2, LANES), np.float32)
        self.calibrations = buffers.mirrored("calibrations", (count, 2, nchan), np.float32)
        self.statistics = buffers.mirrored("statistics", (count, len(STATISTICS), nchan), np.float32)
        self.weights = buffers.mirrored("weights", (count, len(WEIGHTS), nchan), np.float32)
        self.cells = buffers.mirrored("cells", (count, len(CELL_PLANES), bands, _MOST_RUNS), np.float32)
        self.sums = buffers.mirrored("sums", (rows, 2, bands), np.float32)
        self.corrections = buffers.mirrored("corrections", (rows // 4, bands, CORRECTIONS), np.float32)


class _Tile(NamedTuple):
    index_in_batch: int
    stage: int
    start: int
    length: int
    ntime: int
    """With the padding."""
    row: int


class Cleaner:
    def __init__(
        self, plan: Plan, rings: Sequence[Sequence[Any]], zapped: NDArray, pool: Any, buffers: Buffers
    ) -> None:
        """`rings` are those of each stage, and `pool` holds their samples."""
        self._rings, self._zapped, self._pool, self._buffers = rings, zapped, pool, buffers
        self._observation, self._size = plan.observation, subband_size(plan.observation.nchan)
        _, self._nchan = padded_shape(0, plan.observation.nchan)
        self._bands, self._groups = math.ceil(self._nchan / self._size), self._nchan // LANES
        # A later stage's input waits in a circle, with room for a segment and what is left of the last.
        sizes = [plan.segment_samples // RUN**stage + 2 * TILE_SAMPLES for stage in range(1, len(rings))]
        *firsts, rows = accumulate(sizes, initial=0)
        self._circles = [(0, 0), *zip(firsts, sizes, strict=True), (0, 0)]
        self._means = buffers.on_device("run means", (rows, self._nchan), np.float32)
        self._dither = buffers.holding("dither", dither_table(self._nchan)).device
        wait()

    def clean(self, segment: Segment, upload: Upload, mapper: Mapper) -> list[TileMask]:
        tiles: list[_Tile] = []
        rows = 0
        for stage, extents in enumerate(segment.tiles):
            for start, stop in extents:
                ntime, _ = padded_shape(stop - start, self._nchan)
                tiles.append(_Tile(len(tiles), stage, start, stop - start, ntime, rows))
                rows += ntime
        if not tiles:
            return []
        batch, size = _Batch(self._buffers, len(tiles), rows, self._nchan, self._bands), self._size
        entries = np.array([self._describe(tile, upload, batch) for tile in tiles], kernels.TILE)
        table = self._buffers.holding("tiles", entries).device
        self._measure(segment, upload, table, batch)

        # The first stages may serve only to make the next one's input.
        stored = [tile for tile in tiles if self._rings[tile.stage]]
        jobs, weights = _Jobs(table, len(tiles) - len(stored), len(tiles)), batch.weights.device
        list(mapper(partial(_weigh, batch), stored))
        batch.weights.send(batch.count)
        jobs.run(kernels.measure_cells, self._bands * _RUNS, batch.moments, weights, size, batch.cells.device)
        jobs.run(kernels.sum_subbands, self._bands * _FOURS, batch.samples, weights, size, batch.sums.device)
        batch.cells.fetch(batch.count)
        batch.sums.fetch(rows)
        wait()

        masks = list(mapper(partial(self._treat, batch), stored))
        batch.corrections.send(rows // 4)
        inputs = batch.samples, weights, size, batch.corrections.device, self._dither
        jobs.run(kernels.store_samples, self._groups * _FOURS, *inputs, self._pool)
        wait()
        return masks

    def _describe(self, tile: _Tile, upload: Upload, batch: _Batch) -> tuple:
        """A tile's entry in the table. Its scales and offsets go into the batch."""
        calibration = batch.calibrations.host[tile.index_in_batch]
        if tile.stage:
            position, encoding = 0, Encoding(self._nchan, 32)
            calibrate(np.ones(self._nchan), np.zeros(self._nchan), self._zapped, calibration)
        else:
            position, stored = upload.tiles[tile.index_in_batch]
            encoding = stored.encoding
            calibrate(stored.scale, stored.offset, self._zapped, calibration)
        source = position, *(getattr(encoding, name) for name in kernels.ENCODING), *self._circles[tile.stage]
        rings = [(ring.place, ring.capacity) for ring in self._rings[tile.stage]]
        targets = *self._circles[tile.stage + 1], *(zip(*rings, strict=True) if rings else (0, 0))
        return tile.start, tile.length, tile.ntime, tile.row, False, False, *source, *targets

    def _measure(self, segment: Segment, upload: Upload, table: Any, batch: _Batch) -> None:
        """Fill the batch's samples, moments and statistics, each stage from the run means of the last."""
        samples, moments, means, vectors = batch.samples, batch.moments, self._means, _RUNS * self._groups
        calibrations, statistics = batch.calibrations.device, batch.statistics.device
        batch.calibrations.send(batch.count)
        for stage, ends in enumerate(pairwise(accumulate(map(len, segment.tiles), initial=0))):
            jobs = _Jobs(table, *ends)
            if stage:
                jobs.run(kernels.gather_means, TILE_SAMPLES * self._nchan, means, samples)
            else:
                jobs.run(kernels.unpack, _RUNS * self._nchan, upload.data, samples)
            jobs.run(kernels.find_blanks, TILE_SAMPLES, samples, batch.is_blank)
            jobs.run(kernels.measure_runs, vectors, batch.is_blank, samples, calibrations, moments, means)
            jobs.run(kernels.measure_channels, self._groups, moments, statistics)
            jobs.run(kernels.drop_wild_means, vectors, statistics, calibrations, means)
        batch.statistics.fetch(batch.count)
        wait()

    def _treat(self, batch: _Batch, tile: _Tile) -> TileMask:
        index, stage, start, length, ntime, row = tile
        sum_over = partial(_sum_patches, index, batch.moments, batch.weights.device, self._size)
        patches = find_patches(batch.cells.host[index], ntime // RUN, self._size, self._observation, sum_over)
        sums, corrections = batch.sums.host[row:][:ntime], batch.corrections.host[row // 4 :][: ntime // 4]
        weights, scale = batch.weights.host[index], batch.calibrations.host[index, 0]
        return treat_tile(sums, patches, weights, scale, start, length, self._rings[stage], corrections)


def _weigh(batch: _Batch, tile: _Tile) -> None:
    index = tile.index_in_batch
    statistics, scale = batch.statistics.host[index], batch.calibrations.host[index, 0]
    weigh_channels(statistics, scale, tile.length, batch.weights.host[index])


def _sum_patches(
    index: int, moments: Any, weights: Any, size: int, patches: NDArray[np.intp]
) -> NDArray[np.float64]:
    count = len(patches)
    table = own_buffers.mapped("patches", (max(count, _FEWEST_PATCHES), patches.shape[1]), np.intp)
    sums = own_buffers.mapped("patch sums", (max(count, _FEWEST_PATCHES), PATCH_SUMS), np.float64)
    table.host[:count] = patches
    launch(kernels.sum_patches, 1, count, index, moments, weights, size, count, table.device, sums.device)
    wait()
    return sums.host[:count]
