"""Read a folded candidate in whichever format its first bytes announce."""

import os
from pathlib import Path

import numpy as np

from pulsesift.disk import opened
from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.folded import registry
from pulsesift.formats.folded.strangers import cause_of_refusal

_OPENING_BYTES = 4096


def read_fold(path: str | os.PathLike[str]) -> Fold:
    """The candidate in a file. `InputError` names the file and says why it cannot be used."""
    path = Path(path)
    # Damaged numbers overflow on their way to the checks that refuse them.
    with opened(path) as file, np.errstate(all="ignore"):
        opening = file.read(_OPENING_BYTES)
        if not opening:
            raise InputError("is empty")
        # Formats may share a container, such as XML or FITS. The file's name then decides.
        name = path.name.lower()
        for file_format in sorted(registry.FORMATS, key=lambda each: not name.endswith(each.SUFFIXES)):
            if file_format.recognises(opening):
                file.seek(0)
                return file_format.read(file, os.fstat(file.fileno()).st_size)
        raise InputError(cause_of_refusal(opening))
