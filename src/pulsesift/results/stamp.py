"""Tell our plots and masks from a user's files, so that a rerun removes only ours.

Each holds its own name near its start. A copy kept under another name is therefore the user's.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_HEAD_BYTES = 1024


def stamp_for(path: Path) -> bytes:
    return b"pulsesift <" + os.fsencode(path.name) + b">"


def head(path: Path) -> bytes:
    """The first bytes of a regular file; nothing for a link, a folder or a file that cannot be read."""
    try:
        if path.is_symlink() or not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError:
        return b""


@contextmanager
def whole_or_not_at_all(path: Path) -> Iterator[Path]:
    """Where to write `path`. A killed run must leave no half file, which could pass for the user's."""
    unfinished = path.with_name(f".{path.name}.part")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def is_stamped(path: Path) -> bool:
    return stamp_for(path) in head(path)
