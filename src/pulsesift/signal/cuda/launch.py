"""How CUDA kernels are compiled and started. Each thread of the host has its own stream."""

import threading
from collections.abc import Callable
from typing import Any

from numba import cuda

from pulsesift.kernel import kept_on_disk

_BLOCK_THREADS = 128
_MOST_BLOCKS = 2048

# Small grids are meant: a cut-out has only a few thousand pixels.
cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False


class _PerThread(threading.local):
    stream: Any = None


_own = _PerThread()


def stream() -> Any:
    if _own.stream is None:
        _own.stream = cuda.stream()
    return _own.stream


def wait() -> None:
    """Until all is done that this thread has asked of the GPU."""
    stream().synchronize()


def gpu_kernel(function: Callable[..., None]) -> Any:
    """Compile once and keep on disk.

    A kernel works on job `cuda.blockIdx.y`, and its threads take turns through that job's items.
    """
    with kept_on_disk(function) as cache:
        return cuda.jit(function, cache=cache)


def launch(kernel: Any, jobs: int, items: int, *arguments: Any) -> None:
    """Start `kernel` on jobs of up to `items` items each, and do not wait for it."""
    if jobs and items:
        kernel[(min(-(-items // _BLOCK_THREADS), _MOST_BLOCKS), jobs), _BLOCK_THREADS, stream()](*arguments)
