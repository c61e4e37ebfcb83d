"""Checkpoints, from which a stopped run carries on."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from pulsesift.disk import whole_or_not_at_all
from pulsesift.errors import InputError


def save_checkpoint(path: Path, recipe: Any, **state: object) -> None:
    """`recipe` is a dataclass of the run's settings."""
    with whole_or_not_at_all(path) as unfinished:
        torch.save({**state, "recipe": asdict(recipe)}, unfinished)


def require_absent(model: Path) -> None:
    """A run that does not carry on from a checkpoint must not replace a trained model."""
    if model.exists():
        raise InputError(f"{model}: would be replaced; move it or choose another folder")


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Only tensors and plain values are read, so the file cannot run code."""
    with path.open("rb") as file:
        try:
            state = torch.load(file, "cpu", weights_only=True)
            return {**state, "recipe": dict(state["recipe"])}
        except Exception as error:  # PyTorch's errors share no narrower base class.
            raise InputError(f"{path}: not a checkpoint of pulsesift") from error


def load_checkpoint(path: Path, recipe: Any) -> dict[str, Any] | None:
    """What a run with the same recipe saved, if there was one."""
    if not path.exists():
        return None
    try:
        state = read_checkpoint(path)
    except InputError as error:
        raise InputError(f"{error}; delete it to start afresh") from error
    if (saved := state["recipe"]) != asdict(recipe):
        raise InputError(f"{path}: made with other settings, {saved}; delete it to start afresh")
    return state
