"""Train the `sweep` detector from a seed, and export it."""

import math
import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pulsesift.bursts.cutout import ALIGNED_VIEWS, VIEWS
from pulsesift.disk import whole_or_not_at_all
from pulsesift.errors import InputError
from pulsesift.progress import Progress
from pulsesift.training.checkpoint import load_checkpoint, require_absent, save_checkpoint
from pulsesift.training.examples import EXAMPLE, IMAGE_STEP, examples_of
from pulsesift.training.export import export
from pulsesift.training.memory import room_for
from pulsesift.training.sweep_net import SweepNet, box_loss, dice_loss, focal_loss

MODEL_NAME = "sweep.onnx"
_BATCH = 128
_LEARNING_RATE = 4e-3
_HELD_OUT_EVERY = 20
_EXAMPLES_A_SET_UP = 190
"""On average."""
_EASY_LOGIT, _EASY_SHARE = -2.2, 0.2
"""An epoch takes only this share of the negatives that were last scored below this."""
_SCORE_WEIGHT = 8.0
"""The focal loss is small beside the others, and it is the one that users rely on."""


@dataclass(frozen=True)
class Recipe:
    seed: int
    set_ups: int
    epochs: int
    bfloat16: bool
    """Faster on processors that have it, and far slower on others."""


@dataclass(frozen=True)
class Validation:
    """Measured on simulated set-ups that training never saw."""

    examples: int
    recall: float
    false_rate: float
    """Share of the other proposals that are accepted."""
    mask_iou: float


def train(folder: Path, recipe: Recipe, threads: int, progress: Progress) -> Validation:
    """Write `folder/sweep.onnx`. Examples and a checkpoint stay there, for a second run to carry on from."""
    checkpoint = folder / "checkpoint.pt"
    if not checkpoint.exists():
        require_no_model(folder)
    examples, training, held_out = simulated(folder, recipe, _BATCH, threads, progress)
    torch.set_num_threads(threads)
    torch.manual_seed(recipe.seed)
    model = SweepNet().to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
    optimiser = torch.optim.AdamW(model.parameters(), _LEARNING_RATE, weight_decay=0.05, fused=True)
    last_logits = torch.zeros(len(examples))

    for epoch in range(_resume(checkpoint, recipe, model, optimiser, last_logits), recipe.epochs):
        rng = np.random.default_rng([recipe.seed, epoch])
        order = epoch_order(examples, training, last_logits.numpy()[training], rng)
        steps = len(order) // _BATCH
        for step, batch in enumerate(batches(examples, order[: steps * _BATCH], rng)):
            done = (epoch + (step + 1) / steps) / recipe.epochs
            optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(done / 0.03, (1.001 - done) / 0.7, 1)
            last_logits[order[step * _BATCH : (step + 1) * _BATCH]] = learn(model, optimiser, batch, recipe)
            progress("Training", round(1000 * done), 1000)
        state = {"model": model.state_dict(), "optimiser": optimiser.state_dict(), "logits": last_logits}
        save_checkpoint(checkpoint, recipe, **state, epochs=epoch + 1)

    model.eval()
    save(model, examples, folder)
    return validate(model, examples, held_out)


def require_no_model(folder: Path) -> None:
    require_absent(folder / MODEL_NAME)


def simulated(
    folder: Path, recipe: Recipe, fewest: int, threads: int, progress: Progress
) -> tuple[NDArray[np.void], NDArray[np.intp], NDArray[np.intp]]:
    """The examples, the indices of those to train on, and those of the ones held out."""
    examples = _examples(folder / f"examples-{recipe.seed}", recipe, threads, progress)
    is_held_out = examples["set_up"] % _HELD_OUT_EVERY == 0
    training, held_out = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
    if len(training) < fewest or not len(held_out):
        raise InputError(f"{recipe.set_ups} set-ups give too few examples to train on")
    return examples, training, held_out


def epoch_order(
    examples: NDArray[np.void], training: NDArray[np.intp], logits: NDArray, rng: np.random.Generator
) -> NDArray[np.intp]:
    """`training` shuffled, without most of the negatives that `logits` show to be easy."""
    is_easy = ~examples["is_burst"][training] & (logits < _EASY_LOGIT)
    return rng.permutation(training[~is_easy | (rng.random(len(training)) < _EASY_SHARE)])


def learn(
    model: SweepNet, optimiser: torch.optim.Optimizer, batch: Sequence[Tensor], recipe: Recipe
) -> Tensor:
    """Take one step, and return the logits from before it. An example without a mask has no box either."""
    images, facts, is_burst, boxes, masks = batch
    with torch.autocast("cpu", torch.bfloat16, recipe.bfloat16):
        logits, predicted_boxes, mask_logits = (output.float() for output in model(images, facts))
    has_box = is_burst & (masks.amax(dim=(1, 2)) > 0)
    loss = _SCORE_WEIGHT * focal_loss(logits, is_burst)
    loss = loss + box_loss(predicted_boxes, boxes, has_box) + dice_loss(mask_logits, masks)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return logits.detach()


def save(model: SweepNet, examples: NDArray[np.void], folder: Path) -> None:
    images, facts, *_ = next(batches(examples, np.arange(len(examples))))
    with whole_or_not_at_all(folder / MODEL_NAME) as unfinished:
        export(model, {"images": images, "facts": facts}, ["score", "box", "mask"], unfinished)


def _examples(folder: Path, recipe: Recipe, workers: int, progress: Progress) -> NDArray[np.void]:
    room_for(recipe.set_ups * _EXAMPLES_A_SET_UP, EXAMPLE, "--set-ups")  # Refuse before the long wait.
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{set_up}.npy" for set_up in range(recipe.set_ups)]
    missing = [set_up for set_up, path in enumerate(paths) if not path.exists()]
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for set_up, examples in zip(
            missing, pool.map(partial(examples_of, recipe.seed), missing), strict=True
        ):
            with whole_or_not_at_all(paths[set_up]) as unfinished, unfinished.open("wb") as file:
                np.save(file, examples)
            progress("Simulating", set_up + 1, recipe.set_ups)
    sizes = np.cumsum([0, *(len(np.load(path, mmap_mode="r")) for path in paths)])
    examples = room_for(int(sizes[-1]), EXAMPLE, "--set-ups")
    for path, start, stop in zip(paths, sizes, sizes[1:], strict=False):
        examples[start:stop] = np.load(path)
    return examples


def _resume(
    checkpoint: Path, recipe: Recipe, model: SweepNet, optimiser: torch.optim.Optimizer, last_logits: Tensor
) -> int:
    """Epochs already done."""
    if (state := load_checkpoint(checkpoint, recipe)) is None:
        return 0
    model.load_state_dict(state["model"])
    optimiser.load_state_dict(state["optimiser"])
    last_logits.copy_(state["logits"])
    return state["epochs"]


def batches(
    examples: NDArray[np.void], order: NDArray[np.intp], rng: np.random.Generator | None = None
) -> Iterator[tuple[Tensor, ...]]:
    """(images, facts, is_burst, boxes, masks); with `rng`, some views are dropped."""
    for start in range(0, len(order), _BATCH):
        batch = examples[order[start : start + _BATCH]]
        images = batch["images"] * np.float32(IMAGE_STEP)
        if rng is not None:
            # A verdict must not rest on one view of the surroundings, where real data differ most.
            images[:, ALIGNED_VIEWS + 1 :][rng.random((len(batch), len(VIEWS) - ALIGNED_VIEWS - 1)) < 0.1] = 0
        masks = np.unpackbits(batch["mask"], axis=2).astype(np.float32)
        fields = images, batch["facts"], batch["is_burst"], batch["box"], masks
        yield tuple(torch.from_numpy(np.ascontiguousarray(field)) for field in fields)


@torch.no_grad()
def validate(model: SweepNet, examples: NDArray[np.void], held_out: NDArray[np.intp]) -> Validation:
    accepted, overlaps = [], []
    for images, facts, _, _, masks in batches(examples, held_out):
        logits, _, mask_logits = model(images, facts)
        predicted, true = mask_logits > 0, masks > 0
        accepted.append(logits > 0)
        overlaps.append((predicted & true).sum(dim=(1, 2)) / (predicted | true).sum(dim=(1, 2)).clamp(min=1))
    is_burst, is_accepted = examples["is_burst"][held_out], torch.cat(accepted).numpy()

    def mean(values: NDArray) -> float:
        return float(values.mean()) if len(values) else math.nan

    overlap = torch.cat(overlaps).numpy()[is_burst]
    return Validation(len(held_out), mean(is_accepted[is_burst]), mean(is_accepted[~is_burst]), mean(overlap))
