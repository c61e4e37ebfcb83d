"""Paths as users type them and move them."""

import os
from itertools import takewhile
from pathlib import Path, PurePath


def home_path(path: str | os.PathLike[str]) -> Path:
    """With a leading tilde expanded. `Path.expanduser` would raise on a name such as `~a.pfd`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def shared_ending(one: PurePath, other: PurePath) -> int:
    """How many of their last parts agree, by which a file is known after its folder has moved."""
    pairs = zip(reversed(one.parts), reversed(other.parts), strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
