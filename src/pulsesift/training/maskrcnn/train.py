"""Train the `maskrcnn` detector from a seed, and export it."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from pulsesift.bursts.maskrcnn.detect import INPUT, OUTPUTS
from pulsesift.bursts.maskrcnn.picture import ROWS
from pulsesift.errors import InputError
from pulsesift.progress import Progress
from pulsesift.threads import thread_mapper
from pulsesift.training.checkpoint import load_checkpoint, read_checkpoint, require_absent, save_checkpoint
from pulsesift.training.device import require_training_device
from pulsesift.training.export import export, halve_weights
from pulsesift.training.maskrcnn.backbones import backbone_named
from pulsesift.training.maskrcnn.coco import CocoSet
from pulsesift.training.maskrcnn.crops import Crops
from pulsesift.training.maskrcnn.network import MaskRcnn

MODEL, CHECKPOINT = "maskrcnn.onnx", "maskrcnn.pt"
_WARM_UP_STEPS, _WARM_UP_SHARE, _FIRST_RATE = 1000, 0.14, 1e-3
_DECAYS = (27 / 36, 33 / 36)
"""The paper's schedule, as shares of its 36 epochs so that it fits a run of any length."""
_LONGEST_GRADIENT = 10.0
_MOST_BATCH_COLUMNS = 2**19


@dataclass(frozen=True)
class Recipe:
    annotations_sha256: str
    backbone: str
    pretrained: bool
    epochs: int
    batch: int
    columns: int
    bfloat16: bool
    seed: int


def rate_factor(step: int, steps: int) -> float:
    """The learning rate over the optimiser's own: a linear warm-up, and two drops to a tenth."""
    warmed = min(step / min(_WARM_UP_STEPS, _WARM_UP_SHARE * steps), 1)
    return (_FIRST_RATE + (1 - _FIRST_RATE) * warmed) * 0.1 ** sum(step >= at * steps for at in _DECAYS)


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "the GPU's memory is full; use fewer pictures, or lower --batch or --columns"
        ) from error


@_within_memory()
def train(
    folder: Path,
    coco: CocoSet,
    recipe: Recipe,
    device: str,
    threads: int,
    progress: Progress,
    log: Callable[[int, Mapping[str, float]], None],
) -> None:
    """Write the model into `folder`, beside a checkpoint. `log` gets each epoch's number and mean losses."""
    backbone = backbone_named(recipe.backbone)
    if recipe.pretrained and not backbone.has_pretrained:
        raise InputError(f"the backbone {recipe.backbone} has no ImageNet weights")
    if min(recipe.batch, len(coco.pictures)) * recipe.columns > _MOST_BATCH_COLUMNS:
        raise InputError(f"a batch may hold up to {_MOST_BATCH_COLUMNS} columns; lower --batch or --columns")
    require_training_device(device)
    folder.mkdir(parents=True, exist_ok=True)
    state = load_checkpoint(folder / CHECKPOINT, recipe)
    if not state:
        require_absent(folder / MODEL)
    with thread_mapper(threads) as mapper:
        crops = Crops(coco.pictures, recipe.columns, device, mapper, progress)
    torch.set_num_threads(threads)
    torch.manual_seed(recipe.seed)
    model = MaskRcnn(backbone, recipe.pretrained and not state)
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = backbone.optimiser(model.body, model.above_body())
    rates = [group["lr"] for group in optimiser.param_groups]
    if state:
        model.load_state_dict(state["model"])
        optimiser.load_state_dict(state["optimiser"])

    steps, parameters = math.ceil(len(coco.pictures) / recipe.batch), list(model.parameters())
    for epoch in range(state["epochs"] if state else 0, recipe.epochs):
        rng = np.random.default_rng([recipe.seed, epoch])
        torch.manual_seed(rng.integers(2**62))
        history: dict[str, list[torch.Tensor]] = {}
        for step, batch in enumerate(crops.epoch(recipe.batch, rng), epoch * steps):
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * rate_factor(step, recipe.epochs * steps)
            if step >= _DECAYS[0] * recipe.epochs * steps:
                model.freeze_statistics()
            losses = model.losses(batch, recipe.bfloat16)
            optimiser.zero_grad()
            torch.stack(list(losses.values())).sum().backward()
            if not torch.nn.utils.clip_grad_norm_(parameters, _LONGEST_GRADIENT).isfinite():
                raise InputError(
                    f"training diverged in epoch {epoch + 1}; try a larger --batch or another --seed"
                )
            optimiser.step()
            for name, loss in losses.items():
                history.setdefault(name, []).append(loss.detach())
            progress("Training", step + 1, recipe.epochs * steps)
        means = {name: float(torch.stack(values).mean()) for name, values in history.items()}
        saved = {"model": model.state_dict(), "optimiser": optimiser.state_dict(), "epochs": epoch + 1}
        save_checkpoint(folder / CHECKPOINT, recipe, **saved)
        log(epoch + 1, means)
    export_checkpoint(folder / CHECKPOINT, folder / MODEL)


def network_in(checkpoint: Path) -> MaskRcnn:
    """Ready for inference."""
    state = read_checkpoint(checkpoint)
    try:
        model = MaskRcnn(backbone_named(state["recipe"]["backbone"]))
        model.load_state_dict(state["model"])
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{checkpoint}: not a checkpoint of `pulsesift train maskrcnn`") from error
    return model.eval()


def export_checkpoint(checkpoint: Path, path: Path) -> None:
    free_axes = {INPUT: {0: "rows", 1: "columns"}} | {name: {0: "detections"} for name in OUTPUTS}
    with torch.no_grad():
        export(network_in(checkpoint), {INPUT: torch.zeros(ROWS, 2 * ROWS)}, OUTPUTS, path, free_axes)
    halve_weights(path)
