"""Train a CFHAPNet from a seed, or fine-tune one, and export it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from pulsesift.disk import whole_or_not_at_all
from pulsesift.errors import InputError
from pulsesift.fold import VIEWS
from pulsesift.formats.labels import Labelled
from pulsesift.progress import Progress
from pulsesift.pulsars.decide import THRESHOLD, decide
from pulsesift.pulsars.inputs import SHAPES
from pulsesift.pulsars.metrics import Tally
from pulsesift.pulsars.model import METADATA_KEY, OUTPUTS, Model
from pulsesift.training.checkpoint import load_checkpoint, require_absent
from pulsesift.training.device import require_training_device
from pulsesift.training.export import export
from pulsesift.training.screen.design import Design, Schedule
from pulsesift.training.screen.examples import make_examples
from pulsesift.training.screen.fit import Recipe, fit, head_probabilities
from pulsesift.training.screen.network import CFHAPNet

MODEL_NAME = "screen.onnx"
_LEAST_REAL_SHARE, _MOST_REAL_SHARE = 0.02, 0.5
_LARGEST_BATCH = 4096
_MOST_HELD_OUT = 10_000


def train(
    folder: Path,
    start: Design | Path,
    schedule: Schedule,
    labelled: Sequence[Labelled],
    seed: int,
    device: str,
    threads: int,
    progress: Progress,
) -> Tally:
    """Write `folder/screen.onnx`, from a fresh network or a trained one's file.

    Returns how it does on simulated candidates that training never saw.
    """
    require_training_device(device)
    if min(schedule.batch, schedule.examples) > _LARGEST_BATCH:
        raise InputError(f"a batch may hold up to {_LARGEST_BATCH} examples; lower --batch")
    torch.set_num_threads(threads)
    torch.manual_seed(seed)
    model = load(start) if isinstance(start, Path) else CFHAPNet(start)
    recipe = Recipe(seed, model.design, schedule, _fingerprint(start, labelled))
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = folder / "screen.pt"
    # Another run's checkpoint is refused before the long wait for examples.
    if not load_checkpoint(checkpoint, recipe):
        require_absent(folder / MODEL_NAME)
    others, pulsars = ([e.fold or e.file for e in labelled if e.is_pulsar == kind] for kind in (False, True))
    share = min(max(len(labelled) / schedule.examples, _LEAST_REAL_SHARE), _MOST_REAL_SHARE)
    share = _MOST_REAL_SHARE if isinstance(start, Path) else share
    examples = make_examples([seed, 0], schedule.examples, threads, progress, (others, pulsars), share)
    held_out = make_examples([seed, 1], min(schedule.examples // 4 + 1, _MOST_HELD_OUT), threads, progress)
    fit(model.to(device), examples, recipe, checkpoint, progress)
    heads, labels = head_probabilities(model, held_out, schedule.batch), held_out["is_pulsar"] > 0
    accuracies = view_accuracies(heads, labels)
    save(model.cpu(), accuracies, folder / MODEL_NAME)
    return Tally.of(decide(heads, accuracies, model.design.decision), labels)


def view_accuracies(heads: NDArray[np.floating], labels: NDArray[np.bool_]) -> list[float]:
    """(view,), on the candidates that have the view. One right and one wrong are added, so none is zero."""
    views = heads[:, : len(VIEWS)]
    is_right = ((views >= THRESHOLD) == labels[:, None]) & ~np.isnan(views)
    return ((is_right.sum(axis=0) + 1) / ((~np.isnan(views)).sum(axis=0) + 2)).tolist()


def save(model: CFHAPNet, accuracies: Sequence[float], path: Path) -> None:
    """The file holds every weight under its own name, so it is also all that fine-tuning needs."""
    # The centres serve only the loss, so the graph lacks them.
    centres = {name: value.tolist() for name, value in model.state_dict().items() if name.endswith("centres")}
    about = {"design": asdict(model.design), "accuracies": accuracies, "centres": centres}
    inputs = {name: torch.ones(2, *shape) for name, shape in SHAPES.items()}
    with whole_or_not_at_all(path) as unfinished:
        export(model, inputs, OUTPUTS, unfinished, keeps_names=True)
        graph = onnx.load(unfinished)
        onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(about)})
        onnx.save(graph, unfinished)


def load(path: Path) -> CFHAPNet:
    about = Model.load(path).about
    design: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in about["design"].items()}
    model = CFHAPNet(Design(**design))
    weights = onnx.load_from_string(path.read_bytes()).graph.initializer
    values = {weight.name: onnx.numpy_helper.to_array(weight) for weight in weights} | about["centres"]
    model.load_state_dict({name: torch.tensor(values[name]) for name in model.state_dict()})
    return model


def _fingerprint(start: Design | Path, labelled: Sequence[Labelled]) -> str:
    digest = hashlib.sha256(start.read_bytes() if isinstance(start, Path) else b"")
    facts = [
        (e.file.name, e.fold.period_s if e.fold else e.file.stat().st_size, e.is_pulsar) for e in labelled
    ]
    digest.update(ascii(facts).encode())
    return digest.hexdigest()[:12]
