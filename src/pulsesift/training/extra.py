"""What commands need of the `train` extra before they import it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from pulsesift.errors import InputError

MASKRCNN_PACKAGES = ("torch", "torchvision", "timm", "onnx", "pycocotools")


def require_packages(purpose: str, *names: str) -> None:
    if missing := [name for name in names if not find_spec(name)]:
        raise InputError(f'{purpose} needs {", ".join(missing)}: in the checkout, run pip install ".[train]"')


@contextmanager
def as_onnx(model: Path, detector: str) -> Iterator[Path]:
    """The model itself, or for a checkpoint of the maskrcnn detector an export that lasts for the block."""
    if detector != "maskrcnn" or model.suffix.lower() not in (".pt", ".pth"):
        yield model
        return
    require_packages("using a checkpoint as the model", *MASKRCNN_PACKAGES)
    from pulsesift.training.maskrcnn.train import export_checkpoint

    with TemporaryDirectory() as folder:
        export_checkpoint(model, exported := Path(folder, f"{model.name}.onnx"))
        yield exported
