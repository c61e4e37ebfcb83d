"""A checkpoint as a model. The `train` extra is imported only if one is given."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pulsesift.extras import require_extra

MASKRCNN_PACKAGES = ("torch", "torchvision", "timm", "onnx", "pycocotools")


@contextmanager
def as_onnx(model: Path, detector: str) -> Iterator[Path]:
    """The model itself, or for a checkpoint of the maskrcnn detector an export that lasts for the block."""
    if detector != "maskrcnn" or model.suffix.lower() not in (".pt", ".pth"):
        yield model
        return
    require_extra("train", "using a checkpoint as the model", *MASKRCNN_PACKAGES)
    from pulsesift.training.maskrcnn.train import export_checkpoint

    with TemporaryDirectory() as folder:
        export_checkpoint(model, exported := Path(folder, f"{model.name}.onnx"))
        yield exported
