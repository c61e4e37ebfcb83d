"""A file that decides a result, known by its content as well as its name."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from pulsesift.disk import opened
from pulsesift.errors import InputError


class Pinned(NamedTuple):
    """A tuple of text, so that it pickles, and is JSON, as it stands."""

    path: str
    """Absolute, since workers start in other folders."""
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "Pinned":
        with opened(path) as file:
            return cls(str(path.absolute()), hashlib.file_digest(file, "sha256").hexdigest())

    def unchanged(self) -> Path:
        """The path, if the content is still the same."""
        if Pinned.of(Path(self.path)) != self:
            raise InputError(f"{self.path}: has changed since the search began")
        return Path(self.path)
