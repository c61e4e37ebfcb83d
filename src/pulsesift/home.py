"""Paths as users type them."""

import os
from pathlib import Path


def home_path(path: str | os.PathLike[str]) -> Path:
    """With a leading tilde expanded. `Path.expanduser` would raise on a name such as `~a.pfd`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
