"""Read a folded candidate in whichever format its first bytes announce."""

import os
import re
from pathlib import Path

import numpy as np

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.folded import npz, pfd, phcx, plot, psrfits
from pulsesift.formats.raw_file import check_regular, opened

# A .pfd has no signature, and its first count can look like another format's, so it is asked first.
_FORMATS = (pfd, phcx, psrfits, plot, npz)
_OPENING_BYTES = 128
# Timer has no signature either, but a date at a fixed place.
_TIMER = re.compile(rb".{88}\d\d-\d\d-\d{4}\0", re.DOTALL)


def read_fold(path: str | os.PathLike[str]) -> Fold:
    """The candidate in a file. `InputError` names the file and says why it cannot be used."""
    path = Path(path)
    check_regular(path)
    # Damaged numbers overflow on their way to the checks that refuse them.
    with opened(path) as file, np.errstate(all="ignore"):
        opening = file.read(_OPENING_BYTES)
        if not opening:
            raise InputError("is empty")
        for file_format in _FORMATS:
            if file_format.recognises(opening):
                file.seek(0)
                return file_format.read(file, os.fstat(file.fileno()).st_size)
        if _TIMER.match(opening):
            raise InputError("is a PSRCHIVE Timer archive; convert it with `psrconv -o PSRFITS`")
        if opening[4:].startswith(b"HEADER_START"):
            raise InputError("is a SIGPROC file, not a folded candidate")
        raise InputError("has no header of a .pfd, .phcx, fold-mode PSRFITS, PNG or .npz file")
