"""The record of what cleaning took out, which goes to disk once it is large."""

import struct
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile

import numpy as np
from numpy.typing import NDArray

_IN_MEMORY_BYTES = 32 * 2**20
_HEADER = struct.Struct("7q")


@dataclass(frozen=True)
class TileMask:
    """What cleaning took out of one tile, as bits packed along the last axis."""

    factor: int
    """Raw samples in one of the stage's."""
    start: int
    count: int
    channels: NDArray[np.uint8]
    """(channel,): set where the channel was left out."""
    impulses: NDArray[np.uint8]
    """(sub-band, run of 8 samples): set where an impulse was turned down or a packet blanked."""
    gaps: NDArray[np.uint8]
    """(sample,): set where no channel had data."""


class MaskLog:
    """Tile masks in the order in which they were added."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 (closed with the log)
        self._size = 0
        weakref.finalize(self, self._file.close)

    def append(self, mask: TileMask) -> None:
        sizes = (len(mask.channels), *mask.impulses.shape, len(mask.gaps))
        parts = (mask.channels.tobytes(), mask.impulses.tobytes(), mask.gaps.tobytes())
        self._file.seek(self._size)
        self._size += self._file.write(
            b"".join([_HEADER.pack(mask.factor, mask.start, mask.count, *sizes), *parts])
        )

    def __iter__(self) -> Iterator[TileMask]:
        position = 0
        while position < self._size:
            self._file.seek(position)
            factor, start, count, nchannels, rows, columns, ngaps = _HEADER.unpack(
                self._file.read(_HEADER.size)
            )
            channels, impulses, gaps = (
                np.frombuffer(self._file.read(size), np.uint8) for size in (nchannels, rows * columns, ngaps)
            )
            position = self._file.tell()
            yield TileMask(factor, start, count, channels, impulses.reshape(rows, columns), gaps)
