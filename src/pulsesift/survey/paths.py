"""The files behind the paths that a user names."""

import os
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path

from pulsesift.errors import InputError


@dataclass(frozen=True)
class Wanted:
    """Which files to take from a folder."""

    suffixes: tuple[str, ...]
    unless: re.Pattern[str] | None = None

    def takes(self, name: str) -> bool:
        is_excluded = name[0] == "." or (self.unless and self.unless.search(name))
        return name.lower().endswith(self.suffixes) and not is_excluded


def find_files(
    paths: Iterable[str | os.PathLike[str]], wanted: Wanted, errors: list[InputError]
) -> list[Path]:
    """Each file once. Folders that cannot be read, or that hold nothing wanted, add to `errors`."""
    first_names: dict[Hashable, Path] = {}
    for given in paths:
        for path in _files_under(Path(given), wanted, errors):
            first_names.setdefault(_identity(path), path)
    return list(first_names.values())


def _files_under(path: Path, wanted: Wanted, errors: list[InputError]) -> list[Path]:
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises without permission)
        return [path]
    found = []
    visited = set()
    errors_before = len(errors)

    def report(error: OSError) -> None:
        errors.append(InputError(f"{error.filename}: cannot be read ({error.strerror})"))

    for folder, subfolders, names in os.walk(path, onerror=report, followlinks=True):
        # Links are followed, so a folder can turn up inside itself.
        if (identity := _identity(Path(folder))) in visited:
            subfolders.clear()
            continue
        visited.add(identity)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        found += [Path(folder, name) for name in sorted(names) if wanted.takes(name)]
    if not found and len(errors) == errors_before:
        errors.append(InputError(f"{path}: folder holds no {', '.join(wanted.suffixes)} files"))
    return found


def _identity(path: Path) -> Hashable:
    """The same for all names of one file."""
    try:
        status = path.stat()
    except OSError:
        return path
    # Some network file systems give every file the inode number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
