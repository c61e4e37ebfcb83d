"""Training, at a size that shows only that it works."""

import numpy as np
import pytest
from searching import run, search_source, standard

from pulsesift.training.examples import IMAGE_STEP, examples_of

torch = pytest.importorskip("torch")


def test_examples_are_seeded_and_their_masks_lie_on_the_light():
    examples = examples_of(seed=3, set_up=0)
    assert examples.tobytes() == examples_of(seed=3, set_up=0).tobytes()
    bursts = examples[examples["is_burst"]]
    assert 0 < len(bursts) < len(examples)
    masks, images = np.unpackbits(bursts["mask"], axis=2).astype(bool), bursts["images"][:, 1] * IMAGE_STEP
    assert images[masks].mean() > images[~masks].mean() + 0.2


def test_the_losses_vanish_for_right_answers_and_ignore_absent_targets():
    from pulsesift.training.sweep_net import box_loss, dice_loss, focal_loss

    is_burst, masks = torch.tensor([True, False]), torch.zeros(2, 4, 4)
    masks[0, :, 1] = 1
    logits = torch.stack([40 * masks[0] - 20, torch.full((4, 4), 20.0)])
    assert dice_loss(logits, masks) < 1e-4 < 0.99 < dice_loss(-logits, masks)
    assert focal_loss(torch.tensor([9.0, -9.0]), is_burst) < 1e-6
    assert focal_loss(torch.zeros(2), is_burst) == pytest.approx(0.25 * np.log(2))
    assert box_loss(torch.tensor([[1.0] * 4, [9.0] * 4]), torch.zeros(2, 4), is_burst) == pytest.approx(0.95)


def test_more_examples_than_memory_holds_are_refused_at_once(tmp_path):
    result = run("train", "-o", tmp_path, "--set-ups", 10**15)
    assert result.exit_code == 1
    assert "lower --set-ups" in result.stderr


def test_train_writes_a_model_that_search_uses_and_resumes_to_the_same(tmp_path):
    command = ("train", "-o", tmp_path, "--set-ups", 3, "--epochs", 2)
    assert run(*command).exit_code == 0
    model = (tmp_path / "sweep.onnx").read_bytes()
    assert run(*command).exit_code == 0
    assert (tmp_path / "sweep.onnx").read_bytes() == model
    assert "other settings" in run(*command[:-1], 3).stderr

    source = standard(nsamples=16384).in_memory()
    tables = []
    for options in ([], ["--model", tmp_path / "sweep.onnx"]):
        out = search_source(tmp_path, source, *options).out
        tables.append((out / "bursts.csv").read_text())
    assert tables[0] != tables[1]
