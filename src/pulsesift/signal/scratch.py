"""Working memory that each thread reuses, since fresh pages cost more than the work done in them."""

import math
import threading

import numpy as np
from numpy.typing import DTypeLike, NDArray

_CACHE_LINE = 64
_buffers = threading.local()


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
    """Like `np.empty`, starting on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % _CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(shape)


def scratch(name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
    """An uninitialised array, valid until this thread next asks for the same name."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if len(getattr(_buffers, name, ())) <= size:
        setattr(_buffers, name, aligned_empty((size + 1,), np.uint8))
    return getattr(_buffers, name)[:size].view(dtype).reshape(shape)


def release_scratch() -> None:
    """Give back this thread's working memory."""
    _buffers.__dict__.clear()
