"""Small text files: their lines, the numbers on them, and errors that say where."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pulsesift.disk import opened
from pulsesift.errors import InputError
from pulsesift.formats.files import check_size, unpacked

MAX_TEXT_BYTES = 64 << 20
MAX_LINES = 2_000_000
MAX_LINE_CHARACTERS = 1 << 16
NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][-+]?\d+)?", re.ASCII)
"""Also with Fortran's D for the exponent."""
_QUOTED_CHARACTERS = 40

Lines = list[tuple[int, str]]
"""Those that are not blank, each with its number from 1. They are stripped, but for tabs at the start."""


@contextmanager
def lines_of(
    path: Path, most_bytes: int = MAX_TEXT_BYTES, unpacks: bool = False, errors: str = "replace"
) -> Iterator[Lines]:
    """An `InputError` raised meanwhile leaves with the file's name before it. `errors` is for decoding."""
    with opened(path) as file:
        check_size(path.stat().st_size, most_bytes, "a text file")
        stored = unpacked(file, most_bytes, "a text file") if unpacks else file.read()
        if max(stored.count(b"\n"), stored.count(b"\r")) > MAX_LINES:
            raise InputError(f"has more than the {MAX_LINES:,} lines allowed for a text file")
        yield _numbered(io.TextIOWrapper(io.BytesIO(stored), "utf-8-sig", errors))


def _numbered(text: io.TextIOWrapper) -> Lines:
    lines = []
    for count, line in enumerate(text, 1):
        if "\0" in line:
            raise InputError("is not UTF-8 text")
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(f"line {count}: is longer than the {MAX_LINE_CHARACTERS:,} characters allowed")
        if not line.isspace():
            lines.append((count, line.rstrip() if line[0] == "\t" else line.strip()))
    return lines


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
