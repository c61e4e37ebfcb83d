"""Where to keep what is slow to make and can be made again."""

import functools
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pulsesift.home import home_path


@functools.cache
def cache_folder() -> Path | None:
    """The first that can be written. Compute nodes and containers often leave only the temporary folder."""
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def _folders() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, "pulsesift").absolute()
    yield Path(__file__).with_name("__pycache__")
    if (users := home_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")).is_absolute():
        yield users / "pulsesift"
    with suppress(OSError):
        temporary = Path(tempfile.gettempdir(), f"pulsesift-{os.getuid()}")
        temporary.mkdir(0o700, exist_ok=True)
        # Kernels are loaded from it as code, so it must not be one that another user has prepared.
        found = temporary.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o022:
            yield temporary
