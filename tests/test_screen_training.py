"""CFHAPNet and its training, at a size that shows only that they work."""

import math
from dataclasses import replace

import numpy as np
import pytest
from folded_files import pulsar_cube, write_pfd
from searching import run

import pulsesift
from pulsesift.pulsars.inputs import SHAPES, prepare
from pulsesift.pulsars.model import SHIPPED, Model
from pulsesift.simulate.folds import random_candidate
from pulsesift.training.screen.design import PRESETS, Design, Schedule

torch = pytest.importorskip("torch")


def test_the_shipped_file_holds_the_whole_compact_network():
    from pulsesift.training.screen.train import load

    candidates = [prepare(random_candidate(np.random.default_rng(seed), "noise")) for seed in range(3)]
    model = load(SHIPPED)
    heads, _ = model(*(torch.tensor(np.stack([c.inputs[name] for c in candidates])) for name in SHAPES))
    assert model.design == PRESETS["compact"][0]
    assert heads.detach().numpy() == pytest.approx(
        np.array([v.heads for v in Model.load().judge([c.inputs for c in candidates])]), abs=1e-4
    )


@pytest.mark.parametrize(
    "change", [{"patch": 4}, {"optional_layer": "stb"}, {"optional_layer": "mlb"}, {"optional_layer": "none"}]
)
def test_every_weight_of_a_variant_is_trained(change):
    from pulsesift.training.screen.fit import _loss
    from pulsesift.training.screen.network import CFHAPNet

    torch.manual_seed(0)
    model = CFHAPNet(Design(**change))
    _loss(
        model, [*(torch.rand(4, *shape) for shape in SHAPES.values()), torch.arange(4.0) % 2], False
    ).backward()
    assert all(0 < weight.grad.abs().max() < math.inf for weight in model.parameters())


def test_the_paper_preset_has_the_papers_shapes():
    from pulsesift.training.screen.network import CFHAPNet
    from pulsesift.training.screen.swin import Block

    with torch.device("meta"):
        model = CFHAPNet(PRESETS["paper"][0])
    blocks = [
        (layer.size[0], layer.width, layer.window)
        for layer in model.encoders[0].layers
        if isinstance(layer, Block)
    ]
    assert (blocks[0], blocks[-1], len(blocks)) == ((112, 48, (7, 7)), (7, 768, (7, 7)), 14)


def test_shifted_windows_do_not_join_opposite_edges():
    from pulsesift.training.screen.swin import Block

    torch.manual_seed(0)
    grid = torch.randn(1, 8, 16, 8, requires_grad=True)
    for is_shifted, cell, reach in ((False, 0, (4, 8)), (True, 0, (2, 4)), (True, 4, (4, 8))):
        out = Block(Design(), 8, 2, (8, 16), is_shifted)(grid)[0, cell, cell].sum()
        is_seen = torch.autograd.grad(out, grid)[0][0].abs().amax(dim=2) > 1e-12
        assert (is_seen.any(dim=1).sum(), is_seen.any(dim=0).sum()) == reach


def test_the_loss_is_cross_entropy_until_margins_and_centres_add_to_it():
    from pulsesift.training.screen.loss import head_loss, margin_cosine
    from pulsesift.training.screen.network import Head

    assert (margin_cosine(torch.linspace(0, math.pi, 200), 3, 0.2).diff() < 0).all()
    torch.manual_seed(0)
    head, features, labels = Head(8), torch.randn(6, 8), torch.arange(6.0) % 2
    plain = Design(margin=0, centre_weight=0, cosine_weight=0)

    def loss(**change):
        return head_loss(replace(plain, **change), head, features, labels, torch.ones(6)).item()

    assert loss() == pytest.approx(
        torch.nn.functional.cross_entropy(head(features), labels.long()).item(), rel=1e-4
    )
    centres = head.centres[labels.long()].detach().numpy()
    pearson = np.mean([np.corrcoef(*pair)[0, 1] for pair in zip(features.numpy(), centres, strict=True)])
    assert loss(cosine_weight=1) - loss() == pytest.approx((1 - pearson) ** 2, rel=1e-3)
    assert loss(centre_weight=1) - loss() == pytest.approx(
        ((features.numpy() - centres) ** 2).sum() / 12, rel=1e-3
    )
    assert loss(margin=0.3) > loss()


def test_a_stopped_run_carries_on_to_the_same_weights(tmp_path):
    from pulsesift.training.screen.examples import _shard
    from pulsesift.training.screen.fit import Recipe, fit
    from pulsesift.training.screen.network import CFHAPNet

    examples, recipe = _shard([0], 0, [None] * 8), Recipe(0, Design(patch=4), Schedule(8, 2, 4, 1e-3))

    def trained(name, progress=lambda *_: None):
        torch.manual_seed(0)
        fit(model := CFHAPNet(recipe.design), examples, recipe, tmp_path / name, progress)
        return torch.cat([weight.ravel() for weight in model.parameters()])

    def stop_late(task, done, total):
        if done > 0.6 * total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained("stopped.pt", stop_late)
    assert torch.equal(trained("stopped.pt"), trained("whole.pt"))


def test_fine_tuning_learns_what_a_user_calls_interference(tmp_path):
    """A local transmitter that looks like a pulsar, at one period."""
    for folder, period_s in (("pulsars", 0.9), ("rfi", 0.0043)):
        (tmp_path / folder).mkdir()
        for seed in range(6):
            write_pfd(tmp_path / folder / f"{seed}.pfd", pulsar_cube(20, seed, (7, 16, 64)), period_s)
    unseen = [write_pfd(tmp_path / f"{p}.dat", pulsar_cube(20, 9, (7, 16, 64)), p) for p in (0.9, 0.0043)]
    command = ("train", "screen", tmp_path / "pulsars", tmp_path / "rfi", "-o", tmp_path / "model")
    assert run(*command, "--examples", 240, "--epochs", 3, "--batch", 12, "--threads", 1).exit_code == 0
    assert pulsesift.screen(unseen).candidates.accepted == 2
    assert [
        row.file for row in pulsesift.screen(unseen, model=tmp_path / "model" / "screen.onnx").pulsars
    ] == unseen[:1]
    assert "other settings" in run(*command).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give labelled"),
        (["--preset", "huge"], "compact or paper"),
        (["absent.csv"], "absent.csv"),
        (["--preset", "compact", "--batch", 10**9], "lower --batch"),
    ],
)
def test_training_mistakes_are_named(tmp_path, arguments, cause):
    result = run("train", "screen", *arguments, "-o", tmp_path)
    assert result.exit_code == 1 and cause in result.stderr
