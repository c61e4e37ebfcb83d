"""Checkpoints, from which a stopped run carries on."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from pulsesift.errors import InputError


def save_checkpoint(path: Path, recipe: Any, **state: object) -> None:
    """The file appears whole or not at all. `recipe` is a dataclass of the run's settings."""
    torch.save({**state, "recipe": asdict(recipe)}, path.with_suffix(".part"))
    path.with_suffix(".part").replace(path)


def load_checkpoint(path: Path, recipe: Any) -> dict[str, Any] | None:
    """What a run with the same recipe saved, if there was one."""
    if not path.exists():
        return None
    try:
        state = torch.load(path, "cpu", weights_only=True)
        saved = state["recipe"]
    except Exception as error:  # PyTorch's errors share no narrower base class.
        raise InputError(f"{path}: not a checkpoint of pulsesift; delete it to start afresh") from error
    if saved != asdict(recipe):
        raise InputError(f"{path}: made with other settings, {saved}; delete it to start afresh")
    return state
