"""Sets of pictures and masks as CRAFTS-FRT has them: a COCO file, and one `.npy` array a picture."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.maskrcnn.mask import Mask
from pulsesift.bursts.maskrcnn.picture import Picture
from pulsesift.errors import InputError
from pulsesift.results.tables import write_whole

_LARGEST_SIDE = 2**24


@dataclass(frozen=True)
class Annotated:
    """One picture of a set."""

    path: Path
    height: int
    width: int
    masks: tuple[Mask, ...]

    def picture(self) -> Picture:
        """Rows that never change were masked, and become NaN."""
        try:
            stored = np.lib.format.open_memmap(self.path, "r")
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from error
        except Exception as error:  # A damaged header fails in whichever parser meets it.
            raise InputError(f"{self.path}: not a whole .npy array of numbers") from error
        if stored.dtype.kind not in "fiu" or stored.squeeze().shape != (self.height, self.width):
            raise InputError(
                f"{self.path}: holds {stored.dtype} of shape {stored.shape}, "
                f"but its annotations are for {self.height} x {self.width} numbers"
            )
        picture = np.array(stored.squeeze(), np.float32, order="C")
        picture[(picture == picture[:, :1]).all(axis=1)] = np.nan
        return picture


@dataclass(frozen=True)
class CocoSet:
    pictures: tuple[Annotated, ...]
    sha256: str
    """Of the COCO file."""


def read_coco(path: Path, folder: Path | None = None) -> CocoSet:
    """The pictures are in `folder`, by default beside the COCO file. They are not opened yet."""
    text = path.read_bytes()
    with _blaming(f"{path}: not a COCO file"):
        coco = json.loads(text)
        images, annotations = list(coco["images"]), list(coco["annotations"])
        shapes = {image["id"]: (_side(image["height"]), _side(image["width"])) for image in images}
        names = [image["file_name"].replace("\\", "/") for image in images]
        categories = {annotation.get("category_id") for annotation in annotations}
    if len(shapes) < len(images):
        raise InputError(f"{path}: two images share one id")
    if len(categories) > 1:
        raise InputError(f"{path}: has masks of {len(categories)} categories; keep only those of bursts")
    masks = defaultdict(list)
    for place, annotation in enumerate(annotations, 1):
        with _blaming(f"{path}: annotation {place} of {len(annotations)}"):
            if annotation["image_id"] not in shapes:
                raise ValueError(f"no image has the id {annotation['image_id']!r}")
            masks[annotation["image_id"]].append(
                _mask(annotation["segmentation"], *shapes[annotation["image_id"]])
            )
    if not masks:
        raise InputError(f"{path}: holds no masks")
    pictures = (
        Annotated((folder or path.parent) / name, *shape, tuple(masks[key]))
        for name, (key, shape) in zip(names, shapes.items(), strict=True)
    )
    return CocoSet(tuple(pictures), hashlib.sha256(text).hexdigest())


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{place}: {error} is missing") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{place}: {error}") from error


def _side(pixels: Any) -> int:
    if not 2 <= int(pixels) <= _LARGEST_SIDE:
        raise ValueError(f"an image cannot have a side of {pixels} pixels")
    return int(pixels)


def _mask(segmentation: Any, height: int, width: int) -> Mask:
    if isinstance(segmentation, dict):
        mask = _decoded(segmentation, height, width)
    else:
        if not segmentation or not all(isinstance(p, list) and len(p) % 2 == 0 for p in segmentation):
            raise ValueError("its segmentation must be a list of polygons, each a list of x, y, x, y...")
        polygons = [np.array(polygon, np.float64).reshape(-1, 2) for polygon in segmentation]
        if not all((np.abs(polygon) <= _LARGEST_SIDE).all() for polygon in polygons):
            raise ValueError("a corner of its polygon is no place in an image")
        mask = Mask.of_polygons(polygons, height, width)
    if not mask.area:
        raise ValueError("its mask covers no pixel of the image")
    return mask


def _decoded(lengths: dict[str, Any], height: int, width: int) -> Mask:
    """COCO's other form of a mask: run lengths, plain or compressed."""
    from pycocotools import mask as run_lengths

    if list(lengths["size"]) != [height, width]:
        raise ValueError("its run lengths are for an image of another size")
    if not isinstance(lengths["counts"], str):
        lengths = run_lengths.frPyObjects(lengths, height, width)
    return Mask.of_pixels(run_lengths.decode(lengths) > 0)


@dataclass(frozen=True)
class Outline:
    """A simulated burst in its picture."""

    corners: NDArray[np.float64]
    """(corner, 2): column and row."""
    dm: float
    snr: float


@dataclass(frozen=True)
class Entry:
    """What a COCO file says of one picture."""

    file_name: str
    shape: tuple[int, ...]
    outlines: Sequence[Outline]


def write_coco(path: Path, entries: Sequence[Entry]) -> None:
    images, annotations = [], []
    for number, entry in enumerate(entries):
        height, width = entry.shape
        images.append({"file_name": entry.file_name, "height": height, "width": width, "id": number})
        annotations += [{"image_id": number, **_annotation(outline)} for outline in entry.outlines]
    coco = {
        "info": {"description": "Simulated by pulsesift"},
        "images": images,
        "annotations": [annotation | {"id": number} for number, annotation in enumerate(annotations, 1)],
        "categories": [{"supercategory": None, "name": "FRT", "id": 1}],
    }
    write_whole(path, json.dumps(coco))


def _annotation(outline: Outline) -> dict[str, Any]:
    corners = outline.corners.round(2)
    columns, rows = corners.T
    return {
        "segmentation": [corners.ravel().tolist()],
        "bbox": [*corners.min(axis=0).tolist(), *np.ptp(corners, axis=0).round(2).tolist()],
        "area": round(abs(float(columns @ (np.roll(rows, 1) - np.roll(rows, -1)))) / 2, 2),
        "iscrowd": 0,
        "category_id": 1,
        "dm": outline.dm,
        "snr": outline.snr,
    }
