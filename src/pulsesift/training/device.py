"""Where PyTorch trains."""

import torch

from pulsesift.choices import require_known_device
from pulsesift.errors import InputError


def require_training_device(device: str) -> None:
    require_known_device(device)
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device; train with --device cpu")
