"""Just enough of FITS to find a binary table. Importing Astropy would take a third of a whole search."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.formats.raw_file import OpenFile, one_line, read_bytes

BLOCK_BYTES = 2880
_CARD_BYTES = 80
_MAX_HEADER_BLOCKS = 200
_MAX_EXTENSIONS = 100
_MAX_COLUMNS = 999
_TFORM = re.compile(r"(\d*)([A-Z])")
_ELEMENT_BITS = {"X": 1, "L": 8, "A": 8, "B": 8, "I": 16, "J": 32, "E": 32, "M": 128, "Q": 128}
_ELEMENT_BITS |= dict.fromkeys("KDCP", 64)
NUMBER_TYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}


class Header:
    """The cards of one header, converted only when asked for."""

    def __init__(self, file: OpenFile, position: int) -> None:
        self._cards: dict[bytes, bytes] = {}
        file.seek(position)
        for nblocks in range(1, _MAX_HEADER_BLOCKS + 1):
            block = file.read(BLOCK_BYTES)
            if len(block) < BLOCK_BYTES:
                raise InputError("header is cut short")
            for first in range(0, BLOCK_BYTES, _CARD_BYTES):
                key = block[first : first + 8].rstrip()
                if key == b"END":
                    self.data_position = position + nblocks * BLOCK_BYTES
                    return
                if block[first + 8] == ord("="):
                    self._cards.setdefault(key, block[first + 9 : first + _CARD_BYTES])
        raise InputError("header has no END card")

    def text(self, key: str) -> str:
        """The value without quotes or comment; empty if absent."""
        value = one_line(self._cards.get(key.encode(), b""))
        quoted = re.match(r"'((?:[^']|'')*)", value)
        return (quoted[1].replace("''", "'") if quoted else value.partition("/")[0]).strip()

    def number(self, key: str, default: float | None = None) -> float:
        """A finite number. Absent or unset (`*`) gives `default`, or an error if there is none."""
        try:
            value = float(self.text(key).upper().replace("D", "E"))
        except ValueError:
            value = math.nan
        if math.isfinite(value):
            return value
        if default is None:
            raise InputError(f"header has no usable {key}")
        return default

    def count(self, key: str, default: int | None = None) -> int:
        """A whole number that is not negative, though it may be written as a float."""
        value = self.number(key, default)
        if value >= 0 and value == int(value):
            return int(value)
        if default is None:
            raise InputError(f"{key} = {value:g} is not a count")
        return default

    def next_position(self) -> int:
        """Where the following header starts."""
        naxis = min(self.count("NAXIS"), _MAX_COLUMNS)
        elements = math.prod(self.count(f"NAXIS{axis + 1}") for axis in range(naxis)) if naxis else 0
        size = abs(int(self.number("BITPIX", 8))) // 8 * (elements + self.count("PCOUNT", 0))
        return self.data_position + size + -size % BLOCK_BYTES


@dataclass(frozen=True)
class Column:
    position: int
    """Bytes from the start of a row."""
    length: int
    code: str
    zero: float
    """TZERO, which is added to each stored value."""

    @property
    def size(self) -> int:
        return (self.length * _ELEMENT_BITS[self.code] + 7) // 8


class Table:
    """The layout of a binary table."""

    def __init__(self, header: Header) -> None:
        self._position = header.data_position
        self.row_bytes = header.count("NAXIS1")
        self.columns: dict[str, Column] = {}
        used = 0
        for number in range(1, min(header.count("TFIELDS"), _MAX_COLUMNS) + 1):
            form = _TFORM.match(header.text(f"TFORM{number}").upper())
            if not form or form[2] not in _ELEMENT_BITS:
                raise InputError(f"header has no usable TFORM{number}")
            column = Column(used, int(form[1] or 1), form[2], header.number(f"TZERO{number}", 0.0))
            self.columns[header.text(f"TTYPE{number}").upper()] = column
            used += column.size
        if used != self.row_bytes:
            raise InputError(f"columns take {used} bytes a row but NAXIS1 is {self.row_bytes}")

    def position(self, row: int, name: str) -> int:
        return self._position + row * self.row_bytes + self.columns[name].position

    def numbers_in(self, name: str) -> int:
        """How many numbers a row holds in this column; 0 if it is absent or holds something else."""
        column = self.columns.get(name)
        return column.length if column and column.code in NUMBER_TYPES else 0

    def read(self, file: OpenFile, row: int, name: str, count: int) -> NDArray:
        """The first `count` numbers of one cell, in their stored type."""
        dtype = np.dtype(NUMBER_TYPES[self.columns[name].code])
        return read_bytes(file, self.position(row, name), count * dtype.itemsize).view(dtype)

    def scalar(self, file: OpenFile, row: int, name: str) -> float:
        """The first number of one cell; 0 if there is no such column."""
        return float(self.read(file, row, name, 1)[0]) if self.numbers_in(name) else 0.0


def extensions(file: OpenFile, size: int, primary: Header) -> Iterator[Header]:
    header = primary
    for _ in range(_MAX_EXTENSIONS):
        position = header.next_position()
        if position >= size:
            return
        yield (header := Header(file, position))


def find_extension(file: OpenFile, size: int, primary: Header, name: str) -> Header:
    for header in extensions(file, size, primary):
        if header.text("EXTNAME").upper() == name:
            return header
    raise InputError(f"is a FITS file without a {name} table")
