"""Cleaning and the dispersion transform on an NVIDIA GPU.

The arithmetic is the processor's own code, compiled for both. The kernels here only share it out to threads.
This file is the only one that can be imported without numba-cuda.
"""

from pulsesift.errors import InputError
from pulsesift.extras import require_extra


def require_gpu() -> None:
    """Start CUDA, or raise `InputError` with the reason why it cannot be used."""
    require_extra("cuda", "the device cuda", "numba_cuda")
    try:
        from numba import cuda

        cuda.current_context()
    except Exception as error:  # Drivers, bindings and broken installations share no narrower base class.
        cause = " ".join(str(error).split()).rstrip(" .:")
        raise InputError(
            f"the device cuda needs an NVIDIA GPU and its driver, and none is usable ({cause})"
        ) from error
    if not cuda.is_available():
        raise InputError("the device cuda needs CUDA's compiler library, NVVM, which the cuda extra brings")
