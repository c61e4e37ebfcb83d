"""Just enough of FITS to find a binary table. Importing Astropy would take a third of a whole search."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.formats.files import OpenFile, one_line, read_bytes

BLOCK_BYTES = 2880
MAX_HEADER_CARDS = 7200
MAX_EXTENSIONS = 100
MAX_COLUMNS = 999
"""The standard's own limit, which also holds for axes."""
MAX_ROW_BYTES = 2**32
_CARD_BYTES = 80
_MAX_COUNT = 2**63
_TFORM = re.compile(r"(\d*)([A-Z])")
_ELEMENT_BITS = {"X": 1, "L": 8, "A": 8, "B": 8, "I": 16, "J": 32, "E": 32, "M": 128, "Q": 128}
_ELEMENT_BITS |= dict.fromkeys("KDCP", 64)
NUMBER_TYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}


class Header:
    """The cards of one header, converted only when asked for."""

    def __init__(self, file: OpenFile, position: int) -> None:
        self._cards: dict[bytes, bytes] = {}
        file.seek(position)
        for nblocks in range(1, MAX_HEADER_CARDS * _CARD_BYTES // BLOCK_BYTES + 1):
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
        raise InputError(f"header has no END within the limit of {MAX_HEADER_CARDS:,} cards")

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
        if 0 <= value < _MAX_COUNT and value == int(value):
            return int(value)
        if default is None:
            raise InputError(f"{key} = {value:g} is not a count")
        return default

    def dimension(self, key: str) -> int:
        """A number of axes or columns."""
        if (count := self.count(key)) > MAX_COLUMNS:
            raise InputError(f"{key} = {count} is above the limit of {MAX_COLUMNS}")
        return count

    def next_position(self) -> int:
        """Where the following header starts."""
        naxis = self.dimension("NAXIS")
        elements = math.prod(self.count(f"NAXIS{axis + 1}") for axis in range(naxis)) if naxis else 0
        size = abs(int(self.number("BITPIX", 8))) // 8 * (elements + self.count("PCOUNT", 0))
        return self.data_position + size + -size % BLOCK_BYTES


@dataclass(frozen=True)
class Column:
    position: int
    """Bytes from the start of a row."""
    length: int
    code: str
    scale: float
    zero: float
    """A value is TZERO plus TSCAL times what is stored."""

    @property
    def size(self) -> int:
        return (self.length * _ELEMENT_BITS[self.code] + 7) // 8


class Table:
    """The layout of a binary table."""

    def __init__(self, header: Header) -> None:
        self._position = header.data_position
        self.row_bytes = header.count("NAXIS1")
        if self.row_bytes > MAX_ROW_BYTES:
            raise InputError(
                f"NAXIS1 = {self.row_bytes} is above the limit of {MAX_ROW_BYTES >> 30} GiB a row"
            )
        self.columns: dict[str, Column] = {}
        used = 0
        for number in range(1, header.dimension("TFIELDS") + 1):
            form = _TFORM.match(header.text(f"TFORM{number}").upper())
            if not form or form[2] not in _ELEMENT_BITS:
                raise InputError(f"header has no usable TFORM{number}")
            scale, zero = header.number(f"TSCAL{number}", 1.0) or 1.0, header.number(f"TZERO{number}", 0.0)
            column = Column(used, int(form[1] or 1), form[2], scale, zero)
            self.columns.setdefault(header.text(f"TTYPE{number}").upper(), column)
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
        """The first `count` numbers of one cell, in their stored type unless TSCAL or TZERO apply."""
        column = self.columns[name]
        dtype = np.dtype(NUMBER_TYPES[column.code])
        stored = read_bytes(file, self.position(row, name), count * dtype.itemsize).view(dtype)
        if (column.scale, column.zero) == (1, 0):
            return stored
        with np.errstate(all="ignore"):
            return stored.astype(np.float64) * column.scale + column.zero

    def scalar(self, file: OpenFile, row: int, name: str) -> float:
        """The first number of one cell; 0 if there is no such column."""
        return float(self.read(file, row, name, 1)[0]) if self.numbers_in(name) else 0.0


def starts_header(opening: bytes) -> bool:
    return opening.startswith(b"SIMPLE  =")


def starts_extension(file: OpenFile, position: int) -> bool:
    file.seek(position)
    return file.read(8) == b"XTENSION"


def extensions(file: OpenFile, size: int, primary: Header) -> Iterator[Header]:
    """The standard allows anything to follow the last one."""
    header, count = primary, 0
    while (position := header.next_position()) < size and starts_extension(file, position):
        if (count := count + 1) > MAX_EXTENSIONS:
            raise InputError(f"has more extensions than the limit of {MAX_EXTENSIONS}")
        yield (header := Header(file, position))


def find_extension(file: OpenFile, size: int, primary: Header, name: str) -> Header:
    for header in extensions(file, size, primary):
        if header.text("EXTNAME").upper() == name:
            return header
    raise InputError(f"is a FITS file without a {name} table, or is cut short")
