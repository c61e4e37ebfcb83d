"""The reader that all raw formats share. A format only says where its spectra lie and their scales."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pulsesift.disk import opened
from pulsesift.formats.encoding import Encoding
from pulsesift.formats.files import OpenFile, read_bytes, read_into
from pulsesift.formats.limits import check_frequencies, check_physical
from pulsesift.observation import Block, Observation

# Small enough to be decoded while it is still in the cache.
_PIECE_BYTES = 1 << 21
OPENING_BYTES = 80
_FAST_BEAM = re.compile(r"-M(0[1-9]|1\d)_")


@dataclass(frozen=True, eq=False)
class Calibration:
    """Intensity is `offset` plus the sum over planes of level times `scale`."""

    scale: NDArray[np.float32]
    """(plane, channel); zero in all planes where a channel is discarded."""
    offset: NDArray[np.float32]
    """(channel,)."""

    @classmethod
    def plain(cls, encoding: Encoding) -> "Calibration":
        """For formats whose samples are the intensities themselves."""
        return cls(
            np.ones((encoding.nplanes, encoding.nchan), np.float32),
            np.full(encoding.nchan, -encoding.zero_level * encoding.nplanes, np.float32),
        )

    def matches(self, other: "Calibration") -> bool:
        return self is other or (
            np.array_equal(self.scale, other.scale) and np.array_equal(self.offset, other.offset)
        )


@dataclass(frozen=True)
class Stretch:
    """Spectra that are stored end to end under one calibration."""

    start: int
    """Sample number in the observation."""
    count: int
    position_bits: int
    """From the start of the file."""
    calibration: Calibration


@dataclass(frozen=True, eq=False)
class Stored:
    """A `Block` whose samples, the sums of the planes' levels, are still to be unpacked."""

    data: NDArray[np.uint8]
    """Flat."""
    encoding: Encoding
    scale: NDArray[np.float32]
    offset: NDArray[np.float32]

    @classmethod
    def of(cls, block: Block) -> "Stored":
        encoding = Encoding(block.samples.shape[1], 8 * block.samples.itemsize)
        return cls(encoding.pack(block.samples), encoding, block.scale, block.offset)


class RawFile(ABC):
    """One telescope file as a `Source`. It holds no open descriptor, and threads may read it at once."""

    format_name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]
    """What to look for in a folder, such as ".fil", in lower case."""
    observation: Observation
    encoding: Encoding

    def __init__(self, path: Path, file: OpenFile) -> None:
        self.path = path
        self.warnings: tuple[str, ...] = ()
        self.encoding, observation = self.parse(file, file.seek(0, os.SEEK_END))
        check_physical(observation)
        # FAST's headers often lack the beam, or give the same one for all nineteen.
        named_beams = _FAST_BEAM.findall(path.name)
        self.observation = replace(
            observation,
            beam=int(named_beams[-1]) if named_beams else observation.beam,
            freqs_mhz=shared_frequencies(observation.freqs_mhz.astype(np.float64).tobytes()),
        )

    @staticmethod
    @abstractmethod
    def recognises(opening: bytes) -> bool:
        """Whether a file that starts with these bytes, `OPENING_BYTES` at most, is in this format."""

    @abstractmethod
    def parse(self, file: OpenFile, size: int) -> tuple[Encoding, Observation]:
        """Read the header of a file of `size` bytes, or raise `InputError` with the cause alone."""

    @abstractmethod
    def stretches(self, file: OpenFile, start: int, count: int) -> list[Stretch]:
        """The stored parts of samples `start` to `start + count`, in order. The rest is missing data."""

    def retimed(self) -> Self:
        """This file with its start taken from the header's second clock, if the format has one."""
        return self

    def warn(self, note: str) -> None:
        self.warnings += (note,)

    def read(self, start: int, count: int) -> Block:
        """Total intensity of samples `start` to `start + count`, with channels in the file's order."""
        check_range(self.observation, start, count)
        with opened(self.path) as file:
            return self._decode(file, start, count)

    def _decode(self, file: OpenFile, start: int, count: int) -> Block:
        shape = (count, self.observation.nchan)
        stretches = self.stretches(file, start, count)
        if self._adds_as_levels(stretches, count):
            calibration = stretches[0].calibration
            block = Block(np.empty(shape, self.encoding.sum_type), calibration.scale[0], calibration.offset)
            fill = self._fill_levels
        else:
            complete = _cover(stretches, count)
            samples = np.empty(shape, np.float32) if complete else np.full(shape, np.nan, np.float32)
            block = Block.unscaled(samples)
            fill = self._fill_intensity
        for piece in self._pieces(stretches):
            fill(file, piece, block.samples[piece.start - start :][: piece.count])
        return block

    def read_stored(self, start: int, count: int, room: NDArray[np.uint8]) -> Stored | None:
        """What `read` would unpack, at the start of `room`; None where it needs more than unpacking."""
        check_range(self.observation, start, count)
        size, spare_bits = divmod(self.encoding.spectrum_bits, 8)
        with opened(self.path) as file:
            stretches = self.stretches(file, start, count)
            if spare_bits or count * size > len(room) or not self._adds_as_levels(stretches, count):
                return None
            for stretch in stretches:
                read_into(
                    file,
                    stretch.position_bits // 8,
                    room[(stretch.start - start) * size :][: stretch.count * size],
                )
        calibration = stretches[0].calibration
        return Stored(room[: count * size], self.encoding, calibration.scale[0], calibration.offset)

    def _adds_as_levels(self, stretches: list[Stretch], count: int) -> bool:
        return _cover(stretches, count) and self.encoding.sum_type is not None and _have_one_scale(stretches)

    def stored_bytes(self, file: OpenFile, stretch: Stretch) -> NDArray[np.uint8]:
        """The bytes that `stretch` lies in; the first and last may be shared with its neighbours."""
        position, first_bit = divmod(stretch.position_bits, 8)
        return read_bytes(file, position, (first_bit + stretch.count * self.encoding.spectrum_bits + 7) // 8)

    def _pieces(self, stretches: list[Stretch]) -> Iterator[Stretch]:
        bits = self.encoding.spectrum_bits
        step = _PIECE_BYTES * 8 // bits
        for stretch in stretches:
            for done in range(0, stretch.count, step):
                count = min(step, stretch.count - done)
                yield Stretch(
                    stretch.start + done, count, stretch.position_bits + done * bits, stretch.calibration
                )

    def _planes(self, file: OpenFile, piece: Stretch) -> NDArray:
        return self.encoding.planes(self.stored_bytes(file, piece), piece.count, piece.position_bits % 8)

    def _fill_levels(self, file: OpenFile, piece: Stretch, out: NDArray) -> None:
        if self.encoding.stored_as_levels:
            read_into(file, piece.position_bits // 8, out)
        elif self.encoding.nplanes == 1:
            out[:] = self._planes(file, piece)[:, 0]
        else:
            from pulsesift.formats.kernels import add_planes

            add_planes(self._planes(file, piece), out)

    def _fill_intensity(self, file: OpenFile, piece: Stretch, out: NDArray) -> None:
        from pulsesift.formats.kernels import scale_planes

        scale = piece.calibration.scale
        offset = np.where(scale.any(axis=0), piece.calibration.offset, np.float32(np.nan))
        scale_planes(self._planes(file, piece), scale, offset, out)


def check_range(observation: Observation, start: int, count: int) -> None:
    if not 0 <= start <= start + count <= observation.nsamples:
        raise IndexError(f"samples {start} to {start + count} are not within 0 to {observation.nsamples}")


def typical_spacing(freqs_mhz: NDArray[np.float64]) -> float:
    """The signed step between channels, ignoring holes in the band."""
    check_frequencies(freqs_mhz)
    steps = np.diff(freqs_mhz)
    middle = (len(steps) - 1) // 2
    return float(steps[np.argpartition(np.abs(steps), middle)[middle]])


def shortfall(lost_s: float) -> str:
    return f"cut short: {lost_s:.6g} s less data than the header says"


@lru_cache(maxsize=16)
def shared_frequencies(stored: bytes) -> NDArray[np.float64]:
    """One array for all files of a set-up; a copy each would take 330 MB for 10,000 FAST files."""
    return np.frombuffer(stored).copy()


def _cover(stretches: list[Stretch], count: int) -> bool:
    return sum(stretch.count for stretch in stretches) == count > 0


def _have_one_scale(stretches: list[Stretch]) -> bool:
    first = stretches[0].calibration
    planes_agree = len(first.scale) == 1 or np.array_equal(*first.scale)
    return planes_agree and all(first.matches(stretch.calibration) for stretch in stretches)
