"""Small text files: their lines, the numbers on them, and errors that say where."""

import csv
import gzip
import math
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.raw_file import check_regular, opened

MAX_TEXT_BYTES = 64 << 20
NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][-+]?\d+)?", re.ASCII)
"""Also with Fortran's D for the exponent."""
GZIP = b"\x1f\x8b"
_QUOTED_CHARACTERS = 40
_LINES_BEFORE_HEADER = 20

Lines = list[tuple[int, str]]
"""Those that are not blank, stripped, each with its number from 1."""


@contextmanager
def lines_of(path: Path, unpacks: bool = False) -> Iterator[Lines]:
    """An `InputError` raised meanwhile leaves with the file's name before it."""
    check_regular(path)
    with opened(path) as file:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"is larger than the {MAX_TEXT_BYTES >> 20} MiB that a text file may have")
        stored = unpacked(file, MAX_TEXT_BYTES, "a text file") if unpacks else file.read()
        text = stored.decode("utf-8-sig", "replace")
        if "\0" in text:
            raise InputError("is not UTF-8 text")
        yield [(count, line.strip()) for count, line in enumerate(text.splitlines(), 1) if line.strip()]


def unpacked(file: FileIO, most_bytes: int, what: str) -> bytes:
    """All of a file that may be gzipped."""
    is_packed = file.read(len(GZIP)) == GZIP
    file.seek(0)
    try:
        text = (gzip.GzipFile(fileobj=file) if is_packed else file).read(most_bytes + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"is a damaged gzip file ({error})") from None
    if len(text) > most_bytes:
        raise InputError(f"unpacks to more than the {most_bytes >> 20} MiB allowed for {what}")
    return text


def table_header(
    lines: Iterator[str], plain: Callable[[str], str], is_header: Callable[[list[str]], object]
) -> tuple[int, str, list[str]] | None:
    """Its place among the lines from 1, its separator and its `plain` names. A title may stand above it."""
    for count, line in zip(range(1, _LINES_BEFORE_HEADER), lines, strict=False):
        for separator in ",;\t| ":
            names = list(map(plain, next(csv.reader([line], delimiter=separator, skipinitialspace=True))))
            if is_header(names):
                return count, separator, names
    return None


@contextmanager
def at_line(count: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"line {count}: {error}") from None


def quoted(text: str) -> str:
    """Short and safe to print."""
    return repr(text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "...")


def number(word: str, what: str) -> float:
    """The finite number in `word`, which an error calls `what`."""
    if NUMBER.fullmatch(word) and math.isfinite(value := float(word.lower().replace("d", "e"))):
        return value
    raise InputError(f"{what} is {quoted(word)}, not a number")


def whole_number(word: str, what: str) -> int:
    value = number(word, what)
    if value < 0 or value % 1:
        raise InputError(f"{what} is {quoted(word)}, not a count")
    return int(value)
