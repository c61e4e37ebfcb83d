"""Reading bytes from users' files, with errors that name the file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedRandom, BytesIO, FileIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError

OpenFile = FileIO | BufferedRandom | BytesIO


def check_regular(path: Path) -> None:
    # Opening a pipe would wait for its writer.
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110 (Path.exists raises without permission)
        raise InputError(f"{path}: is not a regular file")


@contextmanager
def opened(path: Path) -> Iterator[FileIO]:
    """A regular file, unbuffered. Whatever goes wrong with it leaves as an `InputError` that names it."""
    check_regular(path)
    try:
        with FileIO(path) as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_bytes(file: OpenFile, position: int, size: int) -> NDArray[np.uint8]:
    stored = np.empty(size, np.uint8)
    read_into(file, position, stored)
    return stored


def read_into(file: OpenFile, position: int, out: NDArray) -> None:
    file.seek(position)
    rest = out.data.cast("B")
    while rest:
        got = file.readinto(rest)
        if not got:
            raise InputError("has become shorter since it was opened")
        rest = rest[got:]


def one_line(text: bytes) -> str:
    """Header text, made safe to print."""
    return re.sub(rb"[^ -~]", b" ", text).decode().strip()
