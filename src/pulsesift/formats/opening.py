"""Open a raw file in whichever format its first bytes announce."""

import inspect
import os
import pkgutil
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from pulsesift.disk import opened
from pulsesift.errors import InputError
from pulsesift.formats import raw
from pulsesift.formats.encoding import SERIES_REFUSAL
from pulsesift.formats.raw_file import OPENING_BYTES, RawFile


def _defined_formats() -> Iterator[type[RawFile]]:
    for _, name, _ in pkgutil.iter_modules(raw.__path__, f"{raw.__name__}."):
        for _, member in inspect.getmembers(import_module(name), inspect.isclass):
            if member.__module__ == name and issubclass(member, RawFile):
                yield member


FORMATS = tuple(_defined_formats())
RAW_SUFFIXES = tuple(dict.fromkeys(suffix for known in FORMATS for suffix in known.suffixes))


def open_file(path: str | os.PathLike[str]) -> RawFile:
    """Read a file's header. `InputError` names the file and says why it cannot be searched."""
    path = Path(path)
    with opened(path) as file:
        opening = file.read(OPENING_BYTES)
        if not opening:
            raise InputError("is empty")
        # The suffix decides between formats that begin alike, as all kinds of FITS do.
        for known in sorted(FORMATS, key=lambda known: not path.name.lower().endswith(known.suffixes)):
            if known.recognises(opening):
                return known(path, file)
        if path.suffix.lower() in (".dat", ".inf"):
            raise InputError(f"is named as {SERIES_REFUSAL}")
        raise InputError(f"is not a {' or '.join(known.format_name for known in FORMATS)} file")


def may_be_unfinished(path: Path) -> bool:
    """Whether a file that cannot be opened starts as one would that is still being written."""
    try:
        with opened(path) as file:
            opening = file.read(OPENING_BYTES)
    except InputError:
        return False
    is_blank = len(opening) < OPENING_BYTES or not any(opening)
    return is_blank or any(known.recognises(opening) for known in FORMATS)
