"""Open a raw file in whichever format its first bytes announce."""

import os
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.filterbank import FilterbankFile
from pulsesift.formats.psrfits import PsrfitsFile
from pulsesift.formats.raw_file import RawFile, check_regular, opened

FORMATS: tuple[type[RawFile], ...] = (FilterbankFile, PsrfitsFile)


def open_file(path: str | os.PathLike[str]) -> RawFile:
    """Read a file's header. `InputError` names the file and says why it cannot be searched."""
    path = Path(path)
    check_regular(path)
    with opened(path) as file:
        opening = file.read(80)
        if not opening:
            raise InputError("is empty")
        for file_format in FORMATS:
            if file_format.recognises(opening):
                return file_format(path, file)
        raise InputError(f"is not a {' or '.join(known.format_name for known in FORMATS)} file")


def may_be_unfinished(path: Path) -> bool:
    """Whether a file that cannot be opened starts as one would that is still being written."""
    try:
        check_regular(path)
        with opened(path) as file:
            opening = file.read(80)
    except InputError:
        return False
    return len(opening) < 80 or not any(opening) or any(known.recognises(opening) for known in FORMATS)
