"""Where PyTorch trains."""

import torch

from pulsesift.errors import InputError


def require_training_device(device: str) -> None:
    if device not in ("cpu", "cuda"):
        raise InputError(f"the device must be cpu or cuda, not {device!r}")
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device; train with --device cpu")
