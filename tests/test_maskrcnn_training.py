"""Training the maskrcnn detector, at a size that shows only that it works."""

import json
import shutil

import numpy as np
import pytest
from searching import run, search_source, standard

from pulsesift.bursts.maskrcnn import detect
from pulsesift.network import open_network
from pulsesift.progress import silent
from pulsesift.simulate import Burst
from pulsesift.training.maskrcnn.coco import read_coco, write_coco
from pulsesift.training.maskrcnn.scenes import write_picture

torch = pytest.importorskip("torch")
pytest.importorskip("torchvision")
pytest.importorskip("timm")


@pytest.fixture(scope="module", autouse=True)
def few_detections():
    """An untrained network fills its whole quota, and drawing those masks is most of an export."""
    from pulsesift.training.maskrcnn import network

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network, "_MOST_DETECTIONS", 8)
        yield


@pytest.fixture(scope="module")
def annotations(tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    sources = [standard([Burst(dm, 0.3, 400, 0.02)], seed=dm, nsamples=3072) for dm in (50, 80)]
    write_coco(folder / "a.json", [write_picture(folder / f"{s.seed}.npy", s, s.tracks) for s in sources])
    return folder / "a.json"


def train(annotations, out, *options):
    return run("train", "maskrcnn", annotations, "-o", out, "--epochs", 2, "--columns", 128, *options)


@pytest.fixture(scope="module")
def trained(annotations, tmp_path_factory):
    """The folder of a whole run, and one as that run had left it after its first epoch."""
    from pulsesift.training.maskrcnn import train as training

    whole, stopped = map(tmp_path_factory.mktemp, ("whole", "stopped"))
    save = training.save_checkpoint

    def keep_the_first(path, recipe, **state):
        save(path, recipe, **state)
        if state["epochs"] == 1:
            shutil.copy(path, stopped)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "save_checkpoint", keep_the_first)
        assert train(annotations, whole).exit_code == 0
    return whole, stopped


def test_a_stopped_run_carries_on_to_the_same_model(annotations, trained):
    whole, stopped = trained
    messages = train(annotations, stopped).stderr
    assert "Epoch 2 of 2" in messages
    assert "Epoch 1" not in messages
    assert (stopped / "maskrcnn.onnx").read_bytes() == (whole / "maskrcnn.onnx").read_bytes()
    assert "other settings" in train(annotations, stopped, "--batch", 1).stderr


def test_the_export_answers_as_the_network_does_at_another_size(trained):
    from pulsesift.training.maskrcnn.train import network_in

    picture = np.random.default_rng(0).standard_normal((320, 192), np.float32)
    with torch.no_grad():
        _, scores, _ = network_in(trained[0] / "maskrcnn.pt")(torch.from_numpy(picture))
    (exported,) = open_network(trained[0] / "maskrcnn.onnx").run(["scores"], {"picture": picture})
    assert len(scores) >= 5
    assert exported[:5] == pytest.approx(scores[:5].numpy(), abs=2e-3)


def test_search_takes_a_checkpoint_as_its_model(trained, tmp_path, monkeypatch):
    used = set()
    monkeypatch.setattr(
        detect, "open_network", lambda path: used.add(path.read_bytes()) or open_network(path)
    )
    options = ("--detector", "maskrcnn", "--model", trained[0] / "maskrcnn.pt", "--dm-max", 100)
    out = search_source(tmp_path, standard([], nsamples=1024), *options).out
    summary = json.loads((out / "search.json").read_text())
    assert summary["settings"]["model"]["name"] == "maskrcnn.pt"
    assert used == {(trained[0] / "maskrcnn.onnx").read_bytes()}


class _Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_checkpoint_cannot_run_code(annotations, tmp_path):
    torch.save({"recipe": {}, "model": _Trap(tmp_path / "sprung")}, tmp_path / "model.pt")
    result = run("evaluate", "masks", annotations, "-o", tmp_path, "--model", tmp_path / "model.pt")
    assert (result.exit_code, (tmp_path / "sprung").exists()) == (1, False)
    assert "model.pt: not a checkpoint" in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--backbone", "vgg"], "the backbones are"),
        (["--pretrained"], "no ImageNet weights"),
        (["--device", "tpu"], "cpu or cuda"),
        (["--images", "elsewhere"], "50.npy: No such file"),
    ],
)
def test_impossible_settings_are_refused_in_one_line(annotations, tmp_path, options, cause):
    result = train(annotations, tmp_path, *options)
    assert result.exit_code == 1
    assert cause in result.stderr.splitlines()[-1]


def test_a_model_without_its_checkpoint_is_not_replaced(annotations, tmp_path):
    (tmp_path / "maskrcnn.onnx").write_bytes(b"trained")
    assert "would be replaced" in train(annotations, tmp_path).stderr
    assert (tmp_path / "maskrcnn.onnx").read_bytes() == b"trained"


def test_cropped_and_pasted_bursts_keep_their_masks_and_their_rows(annotations):
    from pulsesift.training.maskrcnn.crops import Crops

    crops, rng = Crops(read_coco(annotations).pictures, 256, "cpu", map, silent), np.random.default_rng(0)
    batches = [batch for _ in range(10) for batch in crops.epoch(1, rng)]
    assert {len(batch.masks) for batch in batches} == {1, 2, 3, 4}
    for batch in batches:
        for mask, box in zip(batch.masks.bool(), batch.boxes[0], strict=True):
            rows, columns = torch.nonzero(mask).T
            assert box.tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            assert batch.pictures[0][mask].mean() > 1
        assert (batch.boxes[0][1:, [1, 3]] == torch.tensor([0, 256])).all()


def test_the_schedule_is_the_papers_at_its_length():
    from pulsesift.training.maskrcnn.train import rate_factor

    steps = [0, 1000, 27 * 200 - 1, 27 * 200, 33 * 200]
    assert [rate_factor(step, 36 * 200) for step in steps] == pytest.approx([1e-3, 1, 1, 0.1, 0.01])


@pytest.mark.parametrize(
    ("name", "kind", "rate", "decays"),
    [
        *(
            (name, "SGD", 0.02, {1e-4})
            for name in ("resnet18", "resnet50", "resnet101", "resnext101", "hrnet")
        ),
        *((name, "AdamW", 1e-4, {0, 0.05}) for name in ("swin-t", "convnext")),
    ],
)
def test_each_backbone_fits_the_pyramid_and_has_the_papers_optimiser(name, kind, rate, decays):
    from pulsesift.training.maskrcnn.backbones import BACKBONES
    from pulsesift.training.maskrcnn.network import MaskRcnn

    with torch.device("meta"):
        model = MaskRcnn(BACKBONES[name])
    assert model.body.feature_info.reduction() == [4, 8, 16, 32]
    optimiser = BACKBONES[name].optimiser(model.body, model.above_body())
    groups = optimiser.param_groups
    rates = sorted({group["lr"] for group in groups})
    assert (type(optimiser).__name__, rates[-1], {g["weight_decay"] for g in groups}) == (kind, rate, decays)
    assert rates[-2:-1] == pytest.approx([0.95 * rate] * (name == "convnext"))
    assert sum(len(group["params"]) for group in groups) == len(list(model.parameters()))
