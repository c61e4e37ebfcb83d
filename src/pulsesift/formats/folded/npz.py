"""A `Fold` as NumPy's .npz, one array a field."""

import dataclasses
import io
import math
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.raw_file import one_line

MAX_ARRAY_BYTES = 1 << 26
_FIELDS = [field.name for field in dataclasses.fields(Fold)]


def write_fold(path: str | os.PathLike[str], fold: Fold) -> None:
    """Save under exactly this name. `read_fold` gives the same numbers back."""
    arrays = {name: value for name in _FIELDS if (value := getattr(fold, name)) is not None}
    try:
        with Path(path).open("wb") as file:
            np.savez(file, **arrays)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None


def recognises(opening: bytes) -> bool:
    return opening.startswith(b"PK")


def read(file: io.FileIO, size: int) -> Fold:
    if size > len(_FIELDS) * MAX_ARRAY_BYTES:
        raise InputError(f"is larger than the {len(_FIELDS) * MAX_ARRAY_BYTES >> 20} MiB allowed for a .npz")
    try:
        with zipfile.ZipFile(file) as archive:
            stored = set(archive.namelist())
            arrays: dict[str, Any] = {
                name: _array(archive, name) for name in _FIELDS if f"{name}.npy" in stored
            }
    except InputError:
        raise
    # Between them, zipfile and NumPy's header parser raise a dozen unrelated types.
    except Exception as error:
        raise InputError(f"is a damaged .npz file ({one_line(str(error).encode())[:80]})") from None
    return Fold(**arrays)


def _array(archive: zipfile.ZipFile, name: str) -> NDArray:
    member = archive.getinfo(f"{name}.npy")
    # zipfile unpacks its other methods without a bound.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name} is compressed in a way that NumPy does not write")
    if member.file_size > MAX_ARRAY_BYTES:
        raise InputError(f"{name} is larger than the {MAX_ARRAY_BYTES >> 20} MiB allowed")
    with archive.open(member) as packed:
        stream = io.BytesIO(packed.read(member.file_size))
    # np.load would allocate whatever shape the header claims.
    is_first_version = np.lib.format.read_magic(stream) == (1, 0)
    header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    shape, is_fortran, dtype = header(stream)
    if dtype.kind not in "iuf":
        raise InputError(f"{name} is not an array of real numbers")
    values = np.frombuffer(bytearray(stream.read()), dtype, math.prod(shape))
    return values.reshape(shape, order="F" if is_fortran else "C")
