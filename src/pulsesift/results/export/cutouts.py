"""The raw data around each burst, as a filterbank file that every tool can read."""

import math
from dataclasses import replace

import numpy as np

from pulsesift.formats import Stream, write_filterbank
from pulsesift.formats.output import BLOCK_SAMPLES
from pulsesift.observation import Block
from pulsesift.results.export.choosing import scans_of
from pulsesift.results.export.job import Job
from pulsesift.results.export.raw_data import RawData

_MARGIN_WIDTHS = 8


class Excerpt:
    """A `Source`: total intensity from `start_s` to `stop_s`, or the part of that which there is.

    Channels fall. The depth is the least of 8, 16 and 32 bits that keeps the values, and missing data take
    their channel's mean, since other tools know neither scales nor NaN.
    """

    def __init__(self, stream: Stream, start_s: float, stop_s: float) -> None:
        whole = stream.observation
        self._stream, self.order = stream, slice(None, None, -1 if whole.is_rising else 1)
        self.first = min(max(math.floor(start_s / whole.tsamp_s), 0), whole.nsamples - 1)
        stop = min(max(math.ceil(stop_s / whole.tsamp_s), self.first) + 1, whole.nsamples)
        sums, counts, nbits = np.zeros(whole.nchan), np.zeros(whole.nchan), 8
        for start in range(self.first, stop, BLOCK_SAMPLES):
            block = stream.read(start, min(BLOCK_SAMPLES, stop - start))
            if _holds_levels(block):
                nbits = max(nbits, 8 * block.samples.itemsize)
                sums += block.samples.sum(axis=0, dtype=np.uint32)
                counts += len(block.samples)
            else:
                nbits, values = 32, block.intensity()
                is_known = np.isfinite(values)
                sums += values.sum(axis=0, dtype=np.float64, where=is_known)
                counts += is_known.sum(axis=0)
        self.means = (sums / np.maximum(counts, 1)).astype(np.float32)[self.order]
        file, into_s = stream.locate((self.first + 0.5) * whole.tsamp_s)
        self.observation = replace(
            file.observation,
            freqs_mhz=whole.freqs_mhz[self.order],
            nsamples=stop - self.first,
            nbits=nbits,
            start_seconds=file.observation.start_seconds + into_s - 0.5 * whole.tsamp_s,
        )

    def read(self, start: int, count: int) -> Block:
        block = self._stream.read(self.first + start, count)
        if _holds_levels(block):
            return replace(block, samples=block.samples[:, self.order].copy())
        values = block.intensity()[:, self.order]
        return Block.unscaled(np.ascontiguousarray(np.where(np.isfinite(values), values, self.means)))


def _holds_levels(block: Block) -> bool:
    """Whether its samples are whole numbers that need no scaling. Those are never missing."""
    return block.samples.dtype.kind == "u" and bool((block.scale == 1).all()) and not block.offset.any()


def write_cutouts(job: Job) -> None:
    raw = RawData(job)
    for scan in scans_of(job.store, job.ids):
        for burst in scan.bursts:
            with job.attempt():
                margin_s = max(job.request.margin_s, _MARGIN_WIDTHS * burst.pulse.width_ms / 1e3)
                near = raw.around(scan, burst, margin_s, margin_s)
                excerpt = Excerpt(near.stream, near.toa_s - margin_s, near.toa_s + burst.sweep_s + margin_s)
                write_filterbank(job.destination.new(burst.stem, ".fil"), excerpt)
    # An earlier cut-out of the same name may hold data that are now gone, or those of another beam.
    job.destination.make_way()
