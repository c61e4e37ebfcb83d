"""Which files of a folder are candidates."""

from collections.abc import Container

_ARCHIVE_SUFFIXES = (".ar", ".rf", ".fits", ".zap", ".pazi", ".calib", ".fp", ".tp", ".ftp")
_DATA_SUFFIXES = (".pfd", ".phcx", ".phcx.gz", *_ARCHIVE_SUFFIXES, ".npz")
SUFFIXES = (*_DATA_SUFFIXES, ".png")
"""For `name.lower().endswith(SUFFIXES)`."""


def is_plot_of_another(name: str, names: Container[str]) -> bool:
    """Whether `name` is x.png or x.pfd.png, and its folder's `names` hold x.pfd or the like."""
    if not name.lower().endswith(".png"):
        return False
    stem = name[: -len(".png")]
    others = (stem + cased for suffix in ("", ".gz", *_DATA_SUFFIXES) for cased in (suffix, suffix.upper()))
    return any(other in names and other.lower().endswith(_DATA_SUFFIXES) for other in others)
