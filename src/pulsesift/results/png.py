"""Write a PNG quickly: Pillow's search for each row's best filter takes longer than drawing the plot."""

import struct
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulsesift.disk import whole_or_not_at_all
from pulsesift.results.stamp import stamp_for

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_RGBA = 6
_MINUS_ROW_ABOVE = 2


def write_png(path: Path, pixels: NDArray[np.uint8]) -> None:
    """`pixels` is (row, column, RGBA)."""
    height, width, _ = pixels.shape
    rows = pixels.reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _MINUS_ROW_ABOVE, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    chunks = (
        _chunk(b"IHDR", struct.pack(">2I5B", width, height, 8, _RGBA, 0, 0, 0)),
        _chunk(b"tEXt", b"Software\0" + stamp_for(path)),
        _chunk(b"IDAT", zlib.compress(filtered.data, 1)),
        _chunk(b"IEND", b""),
    )
    with whole_or_not_at_all(path) as unfinished:
        unfinished.write_bytes(_SIGNATURE + b"".join(chunks))


def _chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
