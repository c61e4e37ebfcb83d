"""Working memory that is reused, since fresh pages cost more than the work done in them."""

import math
import threading
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

_CACHE_LINE = 64
Kind = TypeVar("Kind")


class Workspace:
    """Named arrays whose memory is reused."""

    def __init__(self) -> None:
        self._buffers: dict[str, NDArray[np.uint8]] = {}
        self._companions: dict[type, Any] = {}

    def companion(self, kind: type[Kind]) -> Kind:
        """The one instance of `kind` that is reused for as long as this workspace is."""
        if kind not in self._companions:
            self._companions[kind] = kind()
        return self._companions[kind]

    def array(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
        """Uninitialised, starting on a cache line, and valid until the same name is next asked for."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if len(self._buffers.get(name, ())) < size + _CACHE_LINE:
            self._buffers.pop(name, None)
            self._buffers[name] = np.empty(size + _CACHE_LINE, np.uint8)
        skip = -self._buffers[name].ctypes.data % _CACHE_LINE
        return self._buffers[name][skip : skip + size].view(dtype).reshape(shape)


class _PerThread(threading.local, Workspace):
    pass


scratch = _PerThread().array
"""`Workspace.array` in a workspace that belongs to the calling thread."""
