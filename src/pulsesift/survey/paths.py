"""The files behind the paths that a user names."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.results.store import STORE


@dataclass(frozen=True)
class Wanted:
    """Which files to take from a folder."""

    suffixes: tuple[str, ...]
    unless: Callable[[str, str, set[str]], object]
    """Given a folder, a file's name and all the names there, says whether to pass that file over."""

    def listing(self, folder: Path) -> tuple[list[str], list[str]]:
        """The names of its wanted files, and of the subfolders to look into. Links are followed."""
        try:
            with os.scandir(folder) as entries:
                are_folders = {entry.name: _is_folder(entry) for entry in entries}
        except OSError as error:
            raise InputError(f"{folder}: cannot be read ({error.strerror})") from error
        names = {name for name, is_folder in are_folders.items() if not is_folder}
        # Exported cut-outs are not new data.
        passed_over = names | {"export"} if STORE in names else names
        subfolders = [name for name in are_folders if name[0] != "." and name not in passed_over]
        fitting = (name for name in names if name[0] != "." and name.lower().endswith(self.suffixes))
        return [name for name in fitting if not self.unless(str(folder), name, names)], subfolders


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def find_files(
    paths: Iterable[str | os.PathLike[str]], wanted: Wanted, errors: list[InputError]
) -> list[Path]:
    """Each file once."""
    first_names: dict[Hashable, Path] = {}
    for given in paths:
        for path in files_under(Path(given), wanted, errors):
            first_names.setdefault(identity(path), path)
    return list(first_names.values())


def files_under(path: Path, wanted: Wanted, errors: list[InputError]) -> Iterator[Path]:
    """Folders that cannot be read, or that hold nothing wanted, add to `errors`."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises without permission)
        yield path
        return
    is_empty, visited, waiting = True, set(), [path]
    while waiting:
        # Links are followed, so a folder can turn up inside itself.
        if (place := identity(folder := waiting.pop())) in visited:
            continue
        visited.add(place)
        try:
            names, subfolders = wanted.listing(folder)
        except InputError as error:
            errors.append(error)
            is_empty = False
            continue
        is_empty &= not names
        waiting += (folder / name for name in sorted(subfolders, reverse=True))
        yield from (folder / name for name in sorted(names))
    if is_empty:
        errors.append(InputError(f"{path}: folder holds no {', '.join(wanted.suffixes)} files"))


def identity(path: Path) -> Hashable:
    """The same for all names of one file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return path
    # Some network file systems give every file the inode number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
