"""Open a raw file in whichever format its first bytes announce."""

import os
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.filterbank import FilterbankFile
from pulsesift.formats.psrfits import PsrfitsFile
from pulsesift.formats.raw_file import RawFile, opened

FORMATS: tuple[type[RawFile], ...] = (FilterbankFile, PsrfitsFile)


def open_file(path: str | os.PathLike[str]) -> RawFile:
    """Read a file's header. `InputError` names the file and says why it cannot be searched."""
    path = Path(path)
    # Opening a pipe would wait for its writer.
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110 (Path.exists raises without permission)
        raise InputError(f"{path}: is not a regular file")
    with opened(path) as file:
        opening = file.read(80)
        if not opening:
            raise InputError("is empty")
        for file_format in FORMATS:
            if file_format.recognises(opening):
                return file_format(path, file)
        raise InputError(f"is not a {' or '.join(known.format_name for known in FORMATS)} file")
