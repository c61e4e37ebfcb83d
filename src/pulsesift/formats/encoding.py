"""How samples are packed into bytes, in the [time][polarisation][channel] order that all formats share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError

SERIES_REFUSAL = "a time series, not a dynamic spectrum; only `periodic` and `fold` take those"
DEPTHS = (1, 2, 4, 8, 16, 32)
MAX_CHANNELS = 65536
MAX_POLARISATIONS = 4


@dataclass(frozen=True)
class Encoding:
    """A *level* is a stored sample as an unsigned integer, or at 32 bits the float itself."""

    nchan: int
    nbits: int
    npol: int = 1
    nplanes: int = 1
    """How many of the leading polarisations add up to total intensity: 1 or 2."""
    signed: bool = False
    big_endian: bool = False
    high_bits_first: bool = False

    def __post_init__(self) -> None:
        if self.nbits not in DEPTHS:
            raise InputError(f"{self.nbits}-bit samples are not supported (1, 2, 4, 8, 16 and 32 are)")
        if self.nchan == 1:
            raise InputError(f"holds {SERIES_REFUSAL}")
        if not 1 < self.nchan <= MAX_CHANNELS:
            raise InputError(f"claims {self.nchan} channels; 2 to {MAX_CHANNELS} are supported")
        if not 0 < self.npol <= MAX_POLARISATIONS:
            raise InputError(f"claims {self.npol} polarisations; 1 to {MAX_POLARISATIONS} are supported")

    @property
    def spectrum_bits(self) -> int:
        """Size of one time sample, with all its polarisations."""
        return self.nchan * self.npol * self.nbits

    @property
    def top_level(self) -> int:
        return (1 << self.nbits) - 1

    @property
    def zero_level(self) -> int:
        """The level of a stored zero."""
        return 1 << (self.nbits - 1) if self.signed and self.nbits < 32 else 0

    @cached_property
    def level_type(self) -> np.dtype:
        return np.dtype({16: np.uint16, 32: np.float32}.get(self.nbits, np.uint8))

    @cached_property
    def sum_type(self) -> np.dtype | None:
        """The narrowest type for the unscaled sum of the planes; None if they must be scaled first."""
        if self.nplanes == 1 or self.nbits < 8:
            return self.level_type
        return np.dtype(np.uint16) if self.nbits == 8 else None

    @cached_property
    def stored_as_levels(self) -> bool:
        """Whether the file's bytes already are a (time, channel) array of levels."""
        return self.npol == 1 and self.nbits >= 8 and self._stored_type.isnative and not self.zero_level

    @cached_property
    def _stored_type(self) -> np.dtype:
        return self.level_type.newbyteorder(">" if self.big_endian else "<")

    def unpack(self, stored: NDArray[np.uint8]) -> NDArray:
        """Every level in the bytes `stored`, flat. May be a view of them."""
        if self.nbits < 8:
            return self._spread(stored[np.newaxis], len(stored))[0]
        return self._flip_sign(stored.view(self._stored_type).astype(self.level_type, copy=False))

    def pack(self, levels: NDArray) -> NDArray[np.uint8]:
        """The inverse of `unpack`. A last byte that is not full is completed with zeros."""
        flat = self._flip_sign(levels.astype(self.level_type, copy=False).ravel())
        if self.nbits >= 8:
            return flat.astype(self._stored_type, copy=False).view(np.uint8)
        per_byte = 8 // self.nbits
        stored = np.zeros(-(-len(flat) // per_byte), np.uint8)
        for place, shift in enumerate(range(0, 8, self.nbits)[:: -1 if self.high_bits_first else 1]):
            samples = flat[place::per_byte]
            stored[: len(samples)] |= samples * np.uint8(1 << shift)
        return stored

    def spectra(self, levels: NDArray, count: int, first_bit: int) -> NDArray:
        """A (time, polarisation, channel) view of `count` spectra that began `first_bit` into a byte."""
        skipped = first_bit // self.nbits
        return levels[skipped : skipped + count * self.npol * self.nchan].reshape(count, -1, self.nchan)

    def planes(self, stored: NDArray[np.uint8], count: int, first_bit: int = 0) -> NDArray:
        """Levels (time, plane, channel); polarisations past `nplanes` are left out where that saves work."""
        if self.nbits < 8 and self.nchan * self.nbits % 8 == 0:
            used_bytes = self.nplanes * self.nchan * self.nbits // 8
            return self._spread(stored.reshape(count, -1), used_bytes).reshape(count, -1, self.nchan)
        return self.spectra(self.unpack(stored), count, first_bit)

    def _spread(self, packed: NDArray[np.uint8], width: int) -> NDArray[np.uint8]:
        from pulsesift.formats.kernels import spread_bytes

        words = np.empty((len(packed), width), f"u{8 // self.nbits}")
        spread_bytes(packed, self.high_bits_first, words)
        return self._flip_sign(words.view(np.uint8))

    def _flip_sign(self, values: NDArray) -> NDArray:
        """Two's complement to levels, and back."""
        return values ^ self.level_type.type(self.zero_level) if self.zero_level else values
