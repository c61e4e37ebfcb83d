"""Open a trained network for inference."""

import functools
import os
from pathlib import Path
from typing import Any

from pulsesift.errors import InputError

_CUDA_PROVIDER = "CUDAExecutionProvider"
_CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
"""Full single precision, and no trial runs for each new size of batch."""


def open_network(path: Path, device: str = "cpu") -> Any:
    """An ONNX Runtime session, kept for later calls until the file changes.

    With the device "cuda" it runs on the GPU, if ONNX Runtime has its CUDA provider.
    """
    try:
        return _session(path, path.stat().st_mtime_ns, device)
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        cause = error.strerror if isinstance(error, OSError) else "not an ONNX model"
        raise InputError(f"{path}: {cause}") from error


@functools.lru_cache(maxsize=4)
def _session(path: Path, modified_ns: int, device: str) -> Any:
    # By default it reports each use to Microsoft, and keeps an identifier in the home folder.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Callers already run one batch on each of their threads.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    providers: list[Any] = ["CPUExecutionProvider"]
    if device == "cuda" and _CUDA_PROVIDER in onnxruntime.get_available_providers():
        providers.insert(0, (_CUDA_PROVIDER, _CUDA_OPTIONS))
    return onnxruntime.InferenceSession(path.read_bytes(), options, providers)
