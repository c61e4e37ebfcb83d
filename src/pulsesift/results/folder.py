"""An output folder, which may also hold the user's own files. None of those is ever replaced."""

import itertools
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.results.stamp import head, is_stamped

PLOTS = "plots"
PULSAR_PREFIX = "pulsar_"
"""Opens the names of the plots of folded candidates, which share their folder with those of bursts."""
_LONGEST_STEM = 80


def claim_folder(out: Path, openings: Mapping[str, bytes], subfolders: Iterable[str]) -> None:
    """Make the folders, and refuse if results could not be written there.

    `openings` are patterns for the first bytes of each file that will be written, by which ours are known.
    """
    with writing_into(out):
        for name, opening in openings.items():
            if os.path.lexists(out / name) and not re.match(opening, head(out / name)):
                raise InputError(f"{out / name}: not written by pulsesift; move it or choose another folder")
        for folder in (out, *(out / name for name in subfolders)):
            if os.path.lexists(folder) and not folder.is_dir():
                raise InputError(f"{folder}: is not a folder; move it or choose another folder")
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()


def remove_ours(folder: Path, of_pulsars: bool) -> None:
    for path in folder.iterdir():
        if path.name.startswith(PULSAR_PREFIX) == of_pulsars and is_stamped(path):
            path.unlink()


@contextmanager
def writing_into(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{out}: cannot be written ({error.strerror})") from error


def portable_stem(file: Path) -> str:
    return re.sub(r"[^A-Za-z0-9.+-]+", "_", file.stem)[:_LONGEST_STEM]


def numbered_names(stem: str, suffix: str) -> Iterator[str]:
    return (f"{stem}_{count}{suffix}" if count > 1 else stem + suffix for count in itertools.count(1))


def free_name(out: Path, stem: str, suffix: str) -> str:
    """A path relative to `out` at which the user has no file. An earlier run may have one."""
    names = numbered_names(stem, suffix)
    return next(name for name in names if not os.path.lexists(out / name) or is_stamped(out / name))
