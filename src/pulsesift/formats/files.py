"""Read bytes from an open file: exactly as many as were asked for, and no more than a limit allows."""

import re
import zlib
from io import BufferedRandom, BytesIO, FileIO

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError

OpenFile = FileIO | BufferedRandom | BytesIO
GZIP = b"\x1f\x8b"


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


def check_size(size: int, most_bytes: int, what: str) -> None:
    if size > most_bytes:
        raise InputError(f"is larger than the {most_bytes >> 20} MiB allowed for {what}")


def unpacked(file: FileIO, most_bytes: int, what: str) -> bytes:
    """All of a file that may be gzipped."""
    import gzip

    is_packed = file.read(len(GZIP)) == GZIP
    file.seek(0)
    try:
        text = (gzip.GzipFile(fileobj=file) if is_packed else file).read(most_bytes + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"is a damaged gzip file ({error})") from None
    if len(text) > most_bytes:
        raise InputError(f"unpacks to more than the {most_bytes >> 20} MiB allowed for {what}")
    return text


def one_line(text: bytes) -> str:
    """Header text, made safe to print."""
    return re.sub(rb"[^ -~]", b" ", text).decode().strip()
