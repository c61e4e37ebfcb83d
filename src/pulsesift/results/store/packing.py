"""Records as bytes: a line of JSON, then the bytes of its arrays, all deflated.

Unlike a pickle, it can make nothing but the records listed here. Their fields are part of the store's format.
"""

import json
import math
import zlib
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from pulsesift.bursts.candidate import Candidate, Image, Instance, Measurement, Sweep, Views
from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.observation import Observation
from pulsesift.signal.mask_log import TileMask

_RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (Candidate, Fold, Image, Instance, Measurement, Observation, Sweep, TileMask, Views)
}


def pack(value: object) -> bytes:
    """Lists come back as tuples."""
    arrays: list[bytes] = []

    def describe(part: Any) -> Any:
        if is_dataclass(part):
            return {"record": type(part).__name__, **{f.name: getattr(part, f.name) for f in fields(part)}}
        if isinstance(part, np.ndarray):
            arrays.append(part.tobytes())
            return {"array": part.dtype.str, "shape": part.shape}
        return part.item()

    return zlib.compress(b"".join([json.dumps(value, default=describe).encode(), b"\n", *arrays]), 1)


def unpack(packed: bytes) -> Any:
    position = 0

    def make(described: dict[str, Any]) -> Any:
        nonlocal position
        if "array" in described:
            array = np.frombuffer(data, described["array"], math.prod(described["shape"]), position)
            position += array.nbytes
            return array.reshape(described["shape"]).copy()
        return _RECORDS[described.pop("record")](**{name: _frozen(part) for name, part in described.items()})

    try:
        text, data = zlib.decompress(packed).split(b"\n", 1)
        return _frozen(json.loads(text, object_hook=make))
    except (zlib.error, KeyError, TypeError, ValueError) as error:
        raise InputError(f"the store holds a damaged record ({error!r})") from error


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
