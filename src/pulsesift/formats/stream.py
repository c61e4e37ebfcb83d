"""Files that follow each other in time, read as one."""

import copy
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, zip_longest

import numpy as np
from numpy.typing import NDArray

from pulsesift.formats.raw_file import RawFile, Stored, check_range
from pulsesift.observation import Block


class Stream:
    """A `Source` over files of one set-up, given in order."""

    def __init__(self, files: Iterable[RawFile], gaps: Sequence[int] = ()) -> None:
        """`gaps` counts the samples that are missing before each file. By default there are none."""
        self.files = tuple(files)
        lengths = [file.observation.nsamples for file in self.files]
        stops = list(accumulate(map(sum, zip_longest(lengths, gaps, fillvalue=0))))
        self._starts = [stop - length for stop, length in zip(stops, lengths, strict=True)]
        self.observation = replace(self.files[0].observation, nsamples=stops[-1])

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(f"{file.path}: {note}" for file in self.files for note in file.warnings)

    def anywhere(self) -> "Stream":
        """With absolute paths, for a process in another working folder."""
        stream = copy.copy(self)
        stream.files = tuple(map(copy.copy, self.files))
        for file in stream.files:
            file.path = file.path.absolute()
        return stream

    def locate(self, seconds: float) -> tuple[RawFile, float]:
        """The file in which a moment falls (else the nearest), and the seconds from that file's start."""
        tsamp_s = self.observation.tsamp_s
        index = max(bisect_right(self._starts, seconds, key=lambda start: start * tsamp_s) - 1, 0)
        return self.files[index], seconds - self._starts[index] * tsamp_s

    def read(self, start: int, count: int) -> Block:
        """Samples `start` to `start + count`, across the edges of files."""
        check_range(self.observation, start, count)
        blocks: list[Block] = []
        end = start + count
        while start < end or not blocks:
            index = bisect_right(self._starts, start) - 1
            file, first = self.files[index], start - self._starts[index]
            if (left := file.observation.nsamples - first) > 0:
                blocks.append(file.read(first, min(end - start, left)))
            else:
                missing = min([end, *self._starts[index + 1 : index + 2]]) - start
                blocks.append(Block.unscaled(np.full((missing, file.observation.nchan), np.nan, np.float32)))
            start += len(blocks[-1].samples)
        return join_blocks(blocks)

    def read_stored(self, start: int, count: int, room: NDArray[np.uint8]) -> Stored | None:
        """As `RawFile.read_stored`, and None across the edge of a file."""
        index = bisect_right(self._starts, start) - 1
        file, first = self.files[index], start - self._starts[index]
        return file.read_stored(first, count, room) if first + count <= file.observation.nsamples else None


def join_blocks(blocks: list[Block]) -> Block:
    first, *rest = blocks
    if not rest:
        return first
    if all(np.array_equal(b.scale, first.scale) and np.array_equal(b.offset, first.offset) for b in rest):
        samples: NDArray = np.concatenate([block.samples for block in blocks])
        return replace(first, samples=samples)
    return Block.unscaled(np.concatenate([block.intensity() for block in blocks]))
