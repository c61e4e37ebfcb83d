"""Small text files: their lines, the numbers on them, and errors that say where."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.raw_file import check_regular, opened

MAX_TEXT_BYTES = 64 << 20
NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][-+]?\d+)?", re.ASCII)
"""Also with Fortran's D for the exponent."""
_QUOTED_CHARACTERS = 40

Lines = list[tuple[int, str]]
"""Those that are not blank, stripped, each with its number from 1."""


@contextmanager
def lines_of(path: Path) -> Iterator[Lines]:
    """An `InputError` raised meanwhile leaves with the file's name before it."""
    check_regular(path)
    with opened(path) as file:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"is larger than the {MAX_TEXT_BYTES >> 20} MiB that a text file may have")
        text = file.read().decode("utf-8-sig", "replace")
        if "\0" in text:
            raise InputError("is not UTF-8 text")
        yield [(count, line.strip()) for count, line in enumerate(text.splitlines(), 1) if line.strip()]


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
