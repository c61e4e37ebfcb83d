"""A `Fold` as NumPy's .npz, one array a field."""

import dataclasses
import io
import math
import os
import struct
import zipfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.files import check_size, one_line
from pulsesift.formats.output import new_file
from pulsesift.formats.text import quoted

SUFFIXES = (".npz",)
MAX_ARRAY_BYTES = 1 << 26
MAX_DIRECTORY_BYTES = 1 << 20
"""Of the list of arrays, which is enough for ten thousand."""
_END, _END_64 = b"PK\5\6", b"PK\6\7"
_FIELDS = [field.name for field in dataclasses.fields(Fold)]


def write_fold(path: str | os.PathLike[str], fold: Fold) -> None:
    """Save under exactly this name. `read_fold` gives the same numbers back."""
    arrays = {name: value for name in _FIELDS if (value := getattr(fold, name)) is not None}
    with new_file(path) as file:
        np.savez(file, **arrays)


def recognises(opening: bytes) -> bool:
    return opening.startswith((b"PK\3\4", _END))


def read(file: io.FileIO, size: int) -> Fold:
    check_size(size, len(_FIELDS) * MAX_ARRAY_BYTES, "a .npz file")
    try:
        _check_directory(file, size)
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
    if not arrays.keys() & {"profile", "time_phase", "freq_phase"}:
        others = quoted(", ".join(sorted(name.removesuffix(".npy") for name in stored)))
        raise InputError(f"has no array named profile, time_phase or freq_phase, but {others}")
    for name in ("time_phase", "freq_phase"):
        if name in arrays and arrays[name].ndim == 3:
            raise InputError(f"{name} is a stack of {len(arrays[name])} images; save one candidate a file")
    return Fold(**arrays)


def _check_directory(file: io.FileIO, size: int) -> None:
    """zipfile would read it whole. Only one of over 65,535 entries needs the 64-bit end record here."""
    file.seek(max(size - (1 << 17), 0))
    before, end, fields = file.read().rpartition(_END)
    if end and (
        before[-20:].startswith(_END_64) or struct.unpack_from("<8xI", fields)[0] > MAX_DIRECTORY_BYTES
    ):
        raise InputError(
            f"lists more arrays than fit in the {MAX_DIRECTORY_BYTES >> 20} MiB allowed for that"
        )


def _array(archive: zipfile.ZipFile, name: str) -> NDArray:
    member = archive.getinfo(f"{name}.npy")
    # zipfile unpacks its other methods without a bound.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name} is compressed in a way that NumPy does not write")
    if member.file_size > MAX_ARRAY_BYTES:
        raise InputError(f"{name} is larger than the {MAX_ARRAY_BYTES >> 20} MiB allowed for an array")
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
