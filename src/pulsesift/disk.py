"""Open a user's file with errors that name it, and write a file that appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from pulsesift.errors import InputError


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


@contextmanager
def whole_or_not_at_all(path: Path) -> Iterator[Path]:
    """Where to write `path`. A killed run must leave no half file, which could pass for the user's."""
    unfinished = path.with_name(f".{path.name}.part")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_whole(path: Path, text: str) -> None:
    with whole_or_not_at_all(path) as unfinished:
        unfinished.write_text(text, "utf-8", "surrogateescape", newline="")
