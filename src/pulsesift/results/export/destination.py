"""The folder of one format. Others' formats have no room for our stamp, so a list tells our files."""

import filecmp
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pulsesift.disk import write_whole
from pulsesift.errors import InputError
from pulsesift.pinned import Pinned
from pulsesift.results.folder import claim_folder, numbered_names, writing_into

_LIST = ".pulsesift-export"


class Destination:
    """Files wait in a hidden folder until all are written."""

    def __init__(self, folder: Path, waiting: Path) -> None:
        self.folder, self._waiting = folder, waiting
        self._taken: set[str] = set()
        self._names: dict[tuple[str, str], Iterator[str]] = {}

    def new(self, stem: str, suffix: str) -> Path:
        """Where to write a file. Its name is numbered if this export has used it, in any case of letters."""
        names = self._names.setdefault((stem, suffix), numbered_names(stem, suffix))
        name = next(name for name in names if name.lower() not in self._taken)
        self._taken.add(name.lower())
        return self._waiting / name

    def make_way(self) -> None:
        """Number each waiting file whose name an earlier one has, unless they are the same."""
        for path in sorted(self._waiting.iterdir()):
            free = path
            while os.path.lexists(earlier := self.folder / free.name) and not filecmp.cmp(
                earlier, path, False
            ):
                free = self.new(path.stem, path.suffix)
            path.rename(free)

    def publish(self, keeps_earlier: bool) -> tuple[list[Path], int]:
        """Returns the new files, and how many of earlier exports were kept. An edited file is the user's."""
        new = {path.name: _line(path) for path in sorted(self._waiting.iterdir())}
        earlier = self._earlier()
        for name in new:
            if name not in earlier and os.path.lexists(self.folder / name):
                raise InputError(
                    f"{self.folder / name}: not written by pulsesift, or edited since;"
                    " move it or choose another folder"
                )
        # Old and new are both listed first, so that an interrupted export leaves none unknown.
        write_whole(self.folder / _LIST, "".join([*earlier.values(), *new.values()]))
        for name in new:
            (self._waiting / name).replace(self.folder / name)
        left = earlier.keys() - new.keys()
        while left and not keeps_earlier:
            (self.folder / left.pop()).unlink()
        return [self.folder / name for name in new], len(left)

    def _earlier(self) -> dict[str, str]:
        if not (self.folder / _LIST).exists():
            return {}
        listed = set((self.folder / _LIST).read_text("ascii", "replace").splitlines(keepends=True))
        names = {line.partition("  ")[2].strip() for line in listed}
        paths = (path for path in self.folder.iterdir() if path.name in names)
        lines = {path.name: _line(path) for path in paths if path.is_file() and not path.is_symlink()}
        return {name: line for name, line in lines.items() if line in listed}


@contextmanager
def destination(folder: Path) -> Iterator[Destination]:
    claim_folder(folder, {}, [])
    with writing_into(folder), tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as waiting:
        yield Destination(folder, Path(waiting))


def _line(path: Path) -> str:
    return f"{Pinned.of(path).sha256}  {path.name}\n"
