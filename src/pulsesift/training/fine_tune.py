"""Fine-tune a trained sweep network on a reviewer's labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import nn

from pulsesift.bursts.segment import load_model
from pulsesift.errors import InputError
from pulsesift.progress import Progress
from pulsesift.training import train
from pulsesift.training.sweep_net import SweepNet

_SIMULATED_A_STEP, _LABELLED_A_STEP = 48, 16
_LEARNING_RATE = 1e-4


@dataclass(frozen=True)
class Outcome:
    """Each pair is before and after."""

    scores: tuple[NDArray[np.float32], NDArray[np.float32]]
    """(row,): of the network's first look at each labelled row."""
    validations: tuple[train.Validation, train.Validation]


def load(path: Path) -> SweepNet:
    """The export has folded each convolution's normalisation into it, so those come back as mere offsets."""
    load_model(path)
    model, graph = SweepNet().eval(), onnx.load_from_string(path.read_bytes()).graph
    stored = {weight.name: torch.tensor(onnx.numpy_helper.to_array(weight)) for weight in graph.initializer}
    state = model.state_dict()
    state.update({name: stored[name] for name in state.keys() & stored.keys()})
    layers = [(name, layer) for name, layer in model.named_modules() if isinstance(layer, nn.Conv2d)]
    try:
        for (name, layer), node in zip(layers, (n for n in graph.node if n.op_type == "Conv"), strict=True):
            offset = name if layer.bias is not None else f"{name.removesuffix('.0')}.1"
            state[f"{name}.weight"], state[f"{offset}.bias"] = (stored[each] for each in node.input[1:])
        model.load_state_dict(state)
    except (KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: not a sweep model, as written by `pulsesift train`") from error
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eps = 1e-12
    return model


def fine_tune(
    folder: Path,
    model: SweepNet,
    labelled: NDArray[np.void],
    recipe: train.Recipe,
    threads: int,
    progress: Progress,
) -> Outcome:
    """Write `folder/sweep.onnx`. `labelled` is (row, look). Simulated examples stop it forgetting.

    The model stays in evaluation mode: the statistics of its normalisation are those of a far larger set.
    """
    examples, training, held_out = train.simulated(folder, recipe, _SIMULATED_A_STEP, threads, progress)
    torch.set_num_threads(threads)
    model = model.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
    optimiser = torch.optim.AdamW(model.parameters(), _LEARNING_RATE, weight_decay=0, fused=True)
    first_looks, looks = labelled[:, 0], labelled.ravel()
    before = _logits(model, first_looks).sigmoid().numpy(), train.validate(model, examples, held_out)
    logits, rng = _logits(model, examples).numpy()[training], np.random.default_rng(recipe.seed)
    # Both classes are shown alike, since a review finds a few bursts among much interference.
    chances = 1 / np.bincount(looks["is_burst"])[looks["is_burst"].astype(np.intp)]
    chances /= chances.sum()

    for epoch in range(recipe.epochs):
        order = train.epoch_order(examples, training, logits, rng)
        steps = max(len(order) // _SIMULATED_A_STEP, len(labelled) // _LABELLED_A_STEP, 1)
        for step, chosen in enumerate(np.resize(order, (steps, _SIMULATED_A_STEP))):
            done = (epoch + step / steps) / recipe.epochs
            optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(0.2 + done / 0.05, (1 - done) / 0.7, 1)
            mixed = np.concatenate(
                [examples[chosen], looks[rng.choice(len(looks), _LABELLED_A_STEP, p=chances)]]
            )
            train.learn(model, optimiser, next(train.batches(mixed, np.arange(len(mixed)), rng)), recipe)
            progress("Training", round(1000 * done), 1000)

    train.save(model, examples, folder)
    after = _logits(model, first_looks).sigmoid().numpy(), train.validate(model, examples, held_out)
    return Outcome((before[0], after[0]), (before[1], after[1]))


@torch.no_grad()
def _logits(model: SweepNet, examples: NDArray[np.void]) -> torch.Tensor:
    return torch.cat([model(*batch[:2])[0] for batch in train.batches(examples, np.arange(len(examples)))])
