"""The training loop."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pulsesift.fold import VIEWS
from pulsesift.progress import Progress
from pulsesift.pulsars.decide import where_present
from pulsesift.pulsars.facts import DM_FACTS, PERIOD_FACTS
from pulsesift.pulsars.inputs import SHAPES
from pulsesift.training.checkpoint import load_checkpoint, save_checkpoint
from pulsesift.training.screen.design import Design, Schedule
from pulsesift.training.screen.examples import STEP
from pulsesift.training.screen.loss import head_loss
from pulsesift.training.screen.network import CFHAPNet, have_views

_HEAD_WEIGHTS = (0.3, 0.3, 0.3, 0.3, 0.6)
"""Of the four views and the fusion module, beside 1 for the joint head."""
_SHOWN_SHARE, _TIME_SERIES_SHARE = 0.75, 0.3
_SCORING_BATCH = 8
"""In training batches."""


@dataclass(frozen=True)
class Recipe:
    seed: int
    design: Design
    schedule: Schedule
    sources: str = ""
    """Tells apart the labelled files, and the weights that training started from."""


def fit(
    model: CFHAPNet, examples: NDArray[np.void], recipe: Recipe, checkpoint: Path, progress: Progress
) -> None:
    """Train on the model's device. An epoch that `checkpoint` holds is not run again."""
    schedule, device = recipe.schedule, next(model.parameters()).device
    optimiser = torch.optim.AdamW(
        model.parameters(), betas=(0.9, 0.98), weight_decay=schedule.weight_decay, fused=True
    )
    state = load_checkpoint(checkpoint, recipe)
    if state:
        model.load_state_dict(state["model"])
        optimiser.load_state_dict(state["optimiser"])
    tensors = _tensors(examples, device)
    size = min(schedule.batch, len(examples))
    steps = len(examples) // size
    for epoch in range(state["epochs"] if state else 0, schedule.epochs):
        torch.manual_seed(int(np.random.default_rng([recipe.seed, epoch]).integers(2**62)))
        for step, chosen in enumerate(torch.randperm(len(examples), device=device).split(size)[:steps]):
            done = (epoch + (step + 1) / steps) / schedule.epochs
            factor = min(done / 0.05, (1.001 - done) / 0.7, 1) if schedule.is_annealed else 1
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * factor
            optimiser.zero_grad()
            _loss(model, _batch(tensors, chosen), schedule.bfloat16).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            progress("Training", round(1000 * done), 1000)
        saved = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
        save_checkpoint(checkpoint, recipe, **saved, epochs=epoch + 1)


@torch.no_grad()
def head_probabilities(model: CFHAPNet, examples: NDArray[np.void], batch: int) -> NDArray[np.floating]:
    """(example, head), with NaN where a head lacks its views."""
    tensors = _tensors(examples, next(model.parameters()).device)
    batches = torch.arange(len(examples)).split(_SCORING_BATCH * batch)
    heads = torch.cat([model(*_batch(tensors, chosen)[:-1])[0] for chosen in batches])
    return where_present(heads.cpu().numpy(), examples["present"])


def _tensors(examples: NDArray[np.void], device: torch.device) -> dict[str, Tensor]:
    """Views of one block of bytes, which is not copied on the CPU and only once to a GPU."""
    block = torch.from_numpy(examples.view(np.int8).reshape(len(examples), -1)).to(device)
    fields = {}
    for name, (dtype, start, *_) in (examples.dtype.fields or {}).items():
        field = block[:, start : start + dtype.itemsize]
        fields[name] = (field if name in VIEWS else field.view(torch.float32)).view(-1, *dtype.shape)
    return fields


def _batch(tensors: dict[str, Tensor], chosen: Tensor) -> list[Tensor]:
    """The network's inputs, then the labels."""
    return [tensors[name][chosen] * (STEP if name in VIEWS else 1) for name in (*SHAPES, "is_pulsar")]


def _loss(model: CFHAPNet, batch: list[Tensor], bfloat16: bool) -> Tensor:
    *views, present, facts, labels = batch
    # Time may run either way, and plots put the band either way up.
    for index in (2, 3):
        views[index] = (
            views[index].flip(2).where(torch.rand_like(labels)[:, None, None, None] < 0.5, views[index])
        )
    with torch.autocast(labels.device.type, torch.bfloat16, enabled=bfloat16):
        features = model.encode(views)
    features = [feature.float() for feature in features]
    # The joint head learns from each candidate as it is, and again with views and facts withheld.
    shown, known = _withheld(present, facts)
    twice = [feature.repeat(2, 1) for feature in features]
    joint = model.join(twice, torch.cat([present, shown]), torch.cat([facts, known]))
    is_judged = torch.cat([present, shown]).amax(dim=1)
    loss = head_loss(model.design, model.heads[-1], joint, labels.repeat(2), is_judged)
    if model.design.is_mosaic:
        return loss
    for head, feature, is_present, weight in zip(
        model.heads, features, have_views(present), _HEAD_WEIGHTS, strict=False
    ):
        loss = loss + weight * head_loss(model.design, head, feature, labels, is_present)
    return loss


def _withheld(present: Tensor, facts: Tensor) -> tuple[Tensor, Tensor]:
    shown, known = present * (torch.rand_like(present) < _SHOWN_SHARE), facts.clone()
    is_time_series, lacks_facts = (
        torch.rand_like(present[:, :1]) < share for share in (_TIME_SERIES_SHARE, 0.3)
    )
    shown[:, 1::2] *= ~is_time_series
    known[:, PERIOD_FACTS] *= ~lacks_facts
    known[:, DM_FACTS] *= ~lacks_facts * shown[:, 1::2].amax(dim=1, keepdim=True)
    return shown, known
