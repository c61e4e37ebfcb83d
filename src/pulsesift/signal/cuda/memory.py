"""Arrays that the GPU can reach. They are reused, since allocating costs more than the work done in them."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.cudadrv import driver
from numpy.typing import DTypeLike, NDArray

from pulsesift.errors import InputError
from pulsesift.signal.cuda.launch import stream

_OUT_OF_MEMORY = 2
"""CUDA_ERROR_OUT_OF_MEMORY."""


@dataclass(frozen=True)
class Mirror:
    """An array on the GPU and its page-locked twin on the host. Copies run in the calling thread's stream."""

    host: NDArray
    device: Any

    def send(self, rows: int) -> None:
        driver.host_to_device(self.device, self.host, rows * self.host.strides[0], stream())

    def fetch(self, rows: int) -> None:
        driver.device_to_host(self.host, self.device, rows * self.host.strides[0], stream())


@dataclass(frozen=True)
class Mapped:
    """One array in the host's memory, which kernels read and write over the bus."""

    host: NDArray
    device: Any


class Buffers:
    """Named, uninitialised arrays with at least the rows asked for.

    A name keeps its array, and so its contents, until it is asked for with more rows or in another shape.
    """

    def __init__(self) -> None:
        self._arrays: dict[str, tuple[tuple[int, ...], Any]] = {}

    def on_device(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
        return self._get(name, shape, dtype, cuda.device_array)

    def mirrored(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Mirror:
        return self._get(
            name, shape, dtype, lambda *kind: Mirror(cuda.pinned_array(*kind), cuda.device_array(*kind))
        )

    def holding(self, name: str, values: NDArray) -> Mirror:
        """Start sending `values`. Wait before the name is used again."""
        mirror = self.mirrored(name, values.shape, values.dtype)
        mirror.host[: len(values)] = values
        mirror.send(len(values))
        return mirror

    def mapped(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Mapped:
        return self._get(name, shape, dtype, _mapped)

    def _get(self, name: str, shape: tuple[int, ...], dtype: DTypeLike, allocate: Callable[..., Any]) -> Any:
        held, _ = self._arrays.get(name, ((-1,), None))
        if held[0] < shape[0] or held[1:] != shape[1:]:
            self._arrays.pop(name, None)
            # A little to spare saves growing again for the slightly larger segments that follow.
            shape = (shape[0] + shape[0] // 8 + 1, *shape[1:])
            try:
                self._arrays[name] = shape, allocate(shape, dtype)
            except driver.CudaAPIError as error:
                if error.code != _OUT_OF_MEMORY:
                    raise
                wanted_mb = math.ceil(math.prod(shape) * np.dtype(dtype).itemsize / 2**20)
                free_mb = cuda.current_context().get_memory_info().free // 2**20
                raise InputError(
                    f"too little GPU memory: {wanted_mb} MB more are needed and {free_mb} MB are free; "
                    "lower --dm-max, or use the device cpu"
                ) from None
        return self._arrays[name][1]


def _mapped(shape: tuple[int, ...], dtype: DTypeLike) -> Mapped:
    array = cuda.mapped_array(shape, dtype)
    return Mapped(np.asarray(array), array)


class _PerThread(threading.local, Buffers):
    pass


own_buffers = _PerThread()
"""For what one thread hands to a kernel and waits for."""
