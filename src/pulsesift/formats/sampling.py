"""Judge from a sample of the data what a header leaves open."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pulsesift.formats.encoding import Encoding
from pulsesift.formats.files import OpenFile, read_bytes

_PLACES = 16
_SAMPLE_BYTES = 2**16


def sample_rows(file: OpenFile, encoding: Encoding, rows: range, row_spectra: int) -> NDArray[np.uint8]:
    """Bytes of a few spectra from all along the file, whose rows start at the positions `rows`.

    Spectra that hold one value are fill for lost data, and are left out unless there are no others.
    """
    size = encoding.spectrum_bits // 8
    places = rows[:: -(-len(rows) // _PLACES)]
    count = min(row_spectra, max(_PLACES, _SAMPLE_BYTES // size) // len(places))
    skipped = (row_spectra - count) // 2 * size
    stored = np.concatenate([read_bytes(file, place + skipped, count * size) for place in places])
    spectra = stored.view(encoding.level_type).reshape(count * len(places), -1)
    is_data = (spectra != spectra[:, :1]).any(axis=1)
    return spectra[is_data].ravel().view(np.uint8) if is_data.any() else stored


def sample_spectra(file: OpenFile, encoding: Encoding, position: int, count: int) -> NDArray[np.uint8]:
    """`sample_rows` of `count` spectra that lie end to end from `position`."""
    row_spectra = max(count // _PLACES, 1)
    row_bytes = row_spectra * encoding.spectrum_bits // 8
    rows = range(position, position + min(count, _PLACES) * row_bytes, row_bytes)
    return sample_rows(file, encoding, rows, row_spectra)


def with_likelier_sign(encoding: Encoding, sample: NDArray[np.uint8]) -> Encoding:
    """Signed or unsigned, whichever spreads the channels less.

    The wrong reading wraps noise round the ends of the range. A tie goes to unsigned.
    """
    count = len(sample) * 8 // encoding.spectrum_bits
    readings = replace(encoding, signed=False), replace(encoding, signed=True)
    unsigned, signed = (e.planes(sample, count)[:, : e.nplanes].std(axis=0).mean() for e in readings)
    return readings[bool(signed < 0.99 * unsigned)]


def looks_like_stokes(encoding: Encoding, sample: NDArray[np.uint8]) -> bool:
    """The second of four planes is BB if its bandpass is like AA's, and Q if it is like U's."""
    levels = np.nan_to_num(encoding.unpack(sample), posinf=0, neginf=0)
    first, second, third = levels.reshape(-1, encoding.npol, encoding.nchan).mean(axis=0, dtype=float)[:3]
    return bool(np.abs(second - third).sum() < 0.5 * np.abs(second - first).sum())
