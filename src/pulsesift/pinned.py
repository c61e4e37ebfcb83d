"""A file that decides a result, known by its content as well as its name."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from pulsesift.errors import InputError


class Pinned(NamedTuple):
    """A tuple of text, so that it pickles, and is JSON, as it stands."""

    path: str
    """Absolute, since workers start in other folders."""
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "Pinned":
        # Opening a pipe would wait for its writer.
        if os.path.exists(path) and not path.is_file():  # noqa: PTH110 (Path.exists raises without permission)
            raise InputError(f"{path}: is not a regular file")
        try:
            with path.open("rb") as file:
                return cls(str(path.absolute()), hashlib.file_digest(file, "sha256").hexdigest())
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror})") from None

    def unchanged(self) -> Path:
        """The path, if the content is still the same."""
        if Pinned.of(Path(self.path)) != self:
            raise InputError(f"{self.path}: has changed since the search began")
        return Path(self.path)
