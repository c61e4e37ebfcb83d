"""Clean all the tiles of a segment together: the GPU measures, the host decides, and the GPU stores."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.formats.encoding import Encoding
from pulsesift.signal.bandpass import LANES, RUN, STATISTICS
from pulsesift.signal.blanking import CELL_PLANES, PATCH_SUMS, find_patches
from pulsesift.signal.channels import WEIGHTS, weigh_channels
from pulsesift.signal.clean import calibrate, dither_table, padded_shape
from pulsesift.signal.cuda import tiles as kernels
from pulsesift.signal.cuda.launch import launch, wait
from pulsesift.signal.cuda.memory import Buffers, Mirror, own_buffers
from pulsesift.signal.cuda.upload import Upload
from pulsesift.signal.mask_log import TileMask
from pulsesift.signal.plan import LEVELS_PER_STAGE, TILE_SAMPLES, Plan
from pulsesift.signal.pyramid import LONGEST_TILE, Mapper, Segment
from pulsesift.signal.treatment import CORRECTIONS, treat_tile

_MOST_RUNS = LONGEST_TILE // RUN
_FEWEST_PATCHES = 256


class Cleaner:
    def __init__(
        self,
        plan: Plan,
        rings: Sequence[Sequence[Any]],
        zapped: NDArray[np.bool_],
        pool: Any,
        buffers: Buffers,
    ) -> None:
        """`rings` are those of each stage, and `pool` holds their samples."""
        self._rings, self._zapped, self._pool, self._buffers = rings, zapped, pool, buffers
        self._observation, self._size = plan.observation, rings[-1][0].subband_size
        _, self._nchan = padded_shape(0, plan.observation.nchan)
        # A later stage's input waits in a circle, with room for a segment and what is left of the last.
        sizes = [plan.segment_samples // RUN**stage + 2 * TILE_SAMPLES for stage in range(1, len(rings))]
        *firsts, rows = accumulate(sizes, initial=0)
        self._circles = [(0, 0), *zip(firsts, sizes, strict=True), (0, 0)]
        self._means = buffers.on_device("run means", (rows, self._nchan), np.float32)
        self._means_calibration = np.empty((2, self._nchan), np.float32)
        calibrate(np.ones(self._nchan), np.zeros(self._nchan), zapped, self._means_calibration)
        self._dither = buffers.holding("dither", dither_table(self._nchan)).device
        wait()

    def clean(self, segment: Segment, upload: Upload, mapper: Mapper) -> list[TileMask]:
        stages = [stage for stage, tiles in enumerate(segment.tiles) for _ in tiles]
        if not stages:
            return []
        table, calibrations = self._describe(segment, upload)
        count, rows, nchan, buffers = (
            len(stages),
            int(table["row"][-1] + table["ntime"][-1]),
            self._nchan,
            self._buffers,
        )
        tiles = buffers.holding("tiles", table).device
        samples = buffers.on_device("samples", (rows, nchan), np.float32)
        moments = buffers.on_device("moments", (count, nchan // LANES, _MOST_RUNS, 2, LANES), np.float32)
        statistics = self._measure(segment, upload, tiles, calibrations.device, samples, moments)

        # The first stages may serve only to make the next one's input.
        first = sum(not self._rings[stage] for stage in stages)
        bands, jobs = math.ceil(nchan / self._size), count - first
        weights = buffers.mirrored("weights", (count, len(WEIGHTS), nchan), np.float32)
        cells = buffers.mirrored("cells", (count, len(CELL_PLANES), bands, _MOST_RUNS), np.float32)
        sums = buffers.mirrored("sums", (rows, 2, bands), np.float32)
        corrections = buffers.mirrored("corrections", (rows // 4, bands, CORRECTIONS), np.float32)
        scales, extents = calibrations.host[:, 0], table[["start", "count", "ntime", "row"]].tolist()

        def weigh(index: int) -> None:
            weigh_channels(statistics[index], scales[index], extents[index][1], weights.host[index])

        def treat(index: int) -> TileMask:
            start, length, ntime, row = extents[index]
            sum_over = partial(_sum_patches, index, moments, weights.device, self._size)
            patches = find_patches(cells.host[index], ntime // RUN, self._size, self._observation, sum_over)
            own = sums.host[row:][:ntime], patches, weights.host[index], scales[index]
            return treat_tile(
                *own, start, length, self._rings[stages[index]], corrections.host[row // 4 :][: ntime // 4]
            )

        list(mapper(weigh, range(first, count)))
        weights.send(count)
        launch(
            kernels.measure_cells,
            jobs,
            bands * _MOST_RUNS,
            tiles,
            first,
            moments,
            weights.device,
            self._size,
            cells.device,
        )
        launch(
            kernels.sum_subbands,
            jobs,
            bands * TILE_SAMPLES // 4,
            tiles,
            first,
            samples,
            weights.device,
            self._size,
            sums.device,
        )
        cells.fetch(count)
        sums.fetch(rows)
        wait()

        masks = list(mapper(treat, range(first, count)))
        corrections.send(rows // 4)
        inputs = samples, weights.device, self._size, corrections.device, self._dither
        launch(
            kernels.store_samples, jobs, nchan // LANES * TILE_SAMPLES // 4, tiles, first, *inputs, self._pool
        )
        wait()
        return masks

    def _describe(self, segment: Segment, upload: Upload) -> tuple[NDArray[np.void], Mirror]:
        """The table of the tiles, and their scales and offsets, (tile, 2, channel), which it sends."""
        calibrations = self._buffers.mirrored(
            "calibrations", (sum(map(len, segment.tiles)), 2, self._nchan), np.float32
        )
        entries: list[tuple] = []
        row = 0
        for stage, tiles in enumerate(segment.tiles):
            rings = [(ring.place, ring.capacity) for ring in self._rings[stage]] or [
                (0, 0)
            ] * LEVELS_PER_STAGE
            ends = *self._circles[stage], *self._circles[stage + 1], *zip(*rings, strict=True)
            for start, stop in tiles:
                if stage:
                    position, encoding = 0, Encoding(self._nchan, 32)
                    calibrations.host[len(entries)] = self._means_calibration
                else:
                    position, stored = upload.tiles[len(entries)]
                    encoding = stored.encoding
                    calibrate(stored.scale, stored.offset, self._zapped, calibrations.host[len(entries)])
                ntime, _ = padded_shape(stop - start, self._nchan)
                layout = (getattr(encoding, name) for name in kernels.ENCODING)
                entries.append((start, stop - start, ntime, row, False, False, position, *layout, *ends))
                row += ntime
        calibrations.send(len(entries))
        return np.array(entries, kernels.TILE), calibrations

    def _measure(
        self, segment: Segment, upload: Upload, tiles: Any, calibrations: Any, samples: Any, moments: Any
    ) -> NDArray:
        """Fill `samples` and `moments` a stage at a time, and return the statistics, (tile, row, channel)."""
        count, nchan, means = sum(map(len, segment.tiles)), self._nchan, self._means
        statistics = self._buffers.mirrored("statistics", (count, len(STATISTICS), nchan), np.float32)
        is_blank = self._buffers.on_device("blanks", (samples.shape[0],), np.bool_)
        first, runs = 0, TILE_SAMPLES // RUN
        for stage, jobs in enumerate(map(len, segment.tiles)):
            if stage:
                launch(kernels.gather_means, jobs, TILE_SAMPLES * nchan, tiles, first, means, samples)
            else:
                launch(kernels.unpack, jobs, runs * nchan, tiles, upload.data, samples)
            launch(kernels.find_blanks, jobs, TILE_SAMPLES, tiles, first, samples, is_blank)
            launch(
                kernels.measure_runs,
                jobs,
                runs * nchan // LANES,
                tiles,
                first,
                is_blank,
                samples,
                calibrations,
                moments,
                means,
            )
            launch(kernels.measure_channels, jobs, nchan // LANES, tiles, first, moments, statistics.device)
            if stage + 1 < len(segment.tiles):
                launch(
                    kernels.drop_wild_means,
                    jobs,
                    runs * nchan // LANES,
                    tiles,
                    first,
                    statistics.device,
                    calibrations,
                    means,
                )
            first += jobs
        statistics.fetch(count)
        wait()
        return statistics.host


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
