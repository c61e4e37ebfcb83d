"""Tell our plots and masks from a user's files, so that a rerun removes only ours.

Each holds its own name near its start. A copy kept under another name is therefore the user's.
"""

import os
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


def is_stamped(path: Path) -> bool:
    return stamp_for(path) in head(path)
