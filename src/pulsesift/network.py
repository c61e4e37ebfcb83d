"""Open a trained network for inference."""

import functools
from pathlib import Path
from typing import Any

from pulsesift.errors import InputError


def open_network(path: Path) -> Any:
    """An ONNX Runtime session, kept for later calls until the file changes."""
    try:
        return _session(path, path.stat().st_mtime_ns)
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        cause = error.strerror if isinstance(error, OSError) else "not an ONNX model"
        raise InputError(f"{path}: {cause}") from error


@functools.lru_cache(maxsize=4)
def _session(path: Path, modified_ns: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Callers already run one batch on each of their threads.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
