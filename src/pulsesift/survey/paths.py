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

    def takes(self, folder: str, name: str, beside: set[str]) -> bool:
        is_ours = name[0] != "." and name.lower().endswith(self.suffixes)
        return is_ours and not self.unless(folder, name, beside)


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
    is_empty = True
    visited = set()

    def report(error: OSError) -> None:
        nonlocal is_empty
        is_empty = False
        errors.append(InputError(f"{error.filename}: cannot be read ({error.strerror})"))

    for folder, subfolders, names in os.walk(path, onerror=report, followlinks=True):
        # Links are followed, so a folder can turn up inside itself.
        if (place := identity(Path(folder))) in visited:
            subfolders.clear()
            continue
        visited.add(place)
        beside = set(names)
        # Exported cut-outs are not new data.
        passed_over = "export" if STORE in beside else ""
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and name != passed_over)
        for name in sorted(names):
            if wanted.takes(folder, name, beside):
                is_empty = False
                yield Path(folder, name)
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
