"""Data without the channels and intervals that a mask of PRESTO's rfifind discards."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pulsesift.formats.rfifind_file import RfifindMask, read_mask
from pulsesift.observation import Block, Observation, Source
from pulsesift.pinned import Pinned


class Masked:
    """A `Source` without what a mask discards.

    A channel that is masked anywhere in a block is discarded throughout it, which keeps the samples in their
    narrow type, and is what the record of cleaning can show. Wholly masked intervals are cut exactly.
    """

    def __init__(self, source: Source, mask: RfifindMask) -> None:
        self.observation = source.observation
        self._source, self._interval_samples = source, mask.interval_samples
        self._start = mask.start_of(source.observation)
        self._cells = mask.cells if self.observation.is_rising else mask.cells[:, ::-1]
        self._is_blank = np.asarray(mask.cells.all(axis=1))

    def read(self, start: int, count: int) -> Block:
        block = self._source.read(start, count)
        samples = self._start + np.arange(start, start + count)
        intervals = (samples // self._interval_samples).clip(0, len(self._cells) - 1)
        is_blank = self._is_blank[intervals]
        discarded = self._cells[np.unique(intervals[~is_blank])].any(axis=0) | is_blank.all()
        values = block.samples
        if is_blank.any() and not is_blank.all():
            values = np.where(is_blank[:, None], np.float32(np.nan), values)
        return Block(values, np.where(discarded, np.float32(0), block.scale), block.offset)


def masked(source: Source, mask: Pinned | None) -> Source:
    return Masked(source, _read_pinned(mask)) if mask else source


def mask_remarks(pinned: Pinned | None, observation: Observation) -> Iterator[str]:
    if pinned:
        mask = _read_pinned(pinned)
        beyond = mask.start_of(observation) + observation.nsamples - mask.nsamples
        # rfifind leaves out a last interval that is not whole.
        if beyond > mask.interval_samples:
            yield f"the mask ends {beyond * mask.tsamp_s:.3g} s before the data, so its last interval goes on"


def pin_mask(path: Path | None) -> Pinned | None:
    """A mask as settings hold it. One that cannot be read is refused at once."""
    if path is None:
        return None
    _read_pinned(mask := Pinned.of(path))
    return mask


@functools.lru_cache(maxsize=1)
def _read_pinned(mask: Pinned) -> RfifindMask:
    return read_mask(mask.unchanged())
