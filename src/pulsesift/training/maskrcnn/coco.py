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
from pulsesift.disk import check_regular, opened, write_whole
from pulsesift.errors import InputError
from pulsesift.formats.files import check_size

MAX_FILE_BYTES = 256 << 20
MAX_ROWS, MAX_PIXELS = 2**16, 2**28
MAX_CROSSINGS = 2**24
"""Of one mask: its corners times the picture's rows, which is what filling it in takes."""
MAX_RUNS = 2**26
"""Of pixels along rows, in all masks together."""
_FURTHEST_CORNER = 2**24


@dataclass(frozen=True)
class Annotated:
    """One picture of a set."""

    path: Path
    height: int
    width: int
    masks: tuple[Mask, ...]

    def picture(self) -> Picture:
        """Rows that never change were masked, and become NaN."""
        check_regular(self.path)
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
    with opened(path) as file:
        check_size(path.stat().st_size, MAX_FILE_BYTES, "a COCO file")
        text = file.read()
    with _blaming(f"{path}: not a COCO file"):
        coco = json.loads(text)
        images, annotations = list(coco["images"]), list(coco["annotations"])
        shapes = {image["id"]: _shape(image["height"], image["width"]) for image in images}
        names = [image["file_name"].replace("\\", "/") for image in images]
        categories = {annotation.get("category_id") for annotation in annotations}
    if len(shapes) < len(images):
        raise InputError(f"{path}: two images share one id")
    if len(categories) > 1:
        raise InputError(f"{path}: has masks of {len(categories)} categories; keep only those of bursts")
    masks, runs = defaultdict(list), 0
    for place, annotation in enumerate(annotations, 1):
        with _blaming(f"{path}: annotation {place} of {len(annotations)}"):
            if annotation["image_id"] not in shapes:
                raise ValueError(f"no image has the id {annotation['image_id']!r:.40}")
            mask = _mask(annotation["segmentation"], *shapes[annotation["image_id"]])
            if (runs := runs + len(mask.runs)) > MAX_RUNS:
                raise ValueError(f"brings the masks over the limit of {MAX_RUNS:,} runs of pixels")
            masks[annotation["image_id"]].append(mask)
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


def _shape(height: Any, width: Any) -> tuple[int, int]:
    rows, columns = int(height), int(width)
    if min(rows, columns) < 2 or rows > MAX_ROWS or rows * columns > MAX_PIXELS:
        raise ValueError(
            f"an image of {rows:.9g} x {columns:.9g} is not between 2 x 2 and the limits of {MAX_ROWS:,} rows"
            f" and {MAX_PIXELS:,} pixels"
        )
    return rows, columns


def _mask(segmentation: Any, height: int, width: int) -> Mask:
    if isinstance(segmentation, dict):
        mask = _decoded(segmentation, height, width)
    else:
        if not segmentation or not all(isinstance(p, list) and len(p) % 2 == 0 for p in segmentation):
            raise ValueError("its segmentation must be a list of polygons, each a list of x, y, x, y...")
        if (corners := sum(map(len, segmentation)) // 2) * height > MAX_CROSSINGS:
            raise ValueError(
                f"its {corners:,} corners times {height} rows are over the limit of {MAX_CROSSINGS:,}"
            )
        polygons = [np.array(polygon, np.float64).reshape(-1, 2) for polygon in segmentation]
        if not all((np.abs(polygon) <= _FURTHEST_CORNER).all() for polygon in polygons):
            raise ValueError("a corner of its polygon is no place in an image")
        mask = Mask.of_polygons(polygons, height, width)
    if not mask.area:
        raise ValueError("its mask covers no pixel of the image")
    return mask


def _decoded(lengths: dict[str, Any], height: int, width: int) -> Mask:
    """COCO's other form of a mask: run lengths, plain or compressed."""
    if list(lengths["size"]) != [height, width]:
        raise ValueError("its run lengths are for an image of another size")
    counts = _unpacked(lengths["counts"]) if isinstance(lengths["counts"], str) else lengths["counts"]
    if not all(isinstance(count, int) and count >= 0 for count in counts) or sum(counts) != height * width:
        raise ValueError("its run lengths do not add up to the image")
    # They go down each column in turn, and start with the background. Only lit columns are filled in.
    left, above = divmod(counts[0], height)
    counts = [above, *counts[1:]] if len(counts) % 2 == 0 else [above, *counts[1:-1], counts[-1] % height]
    is_lit = np.repeat(np.arange(len(counts)) % 2 == 1, counts)
    return Mask.of_pixels(np.pad(is_lit, (0, -len(is_lit) % height)).reshape(-1, height).T, left=left)


def _unpacked(text: str) -> list[int]:
    """Each letter has five bits of a signed number. From the fourth on, that is added to the last but one.

    pycocotools would do it, but reads past the end of a damaged text.
    """
    counts: list[int] = []
    value = shift = 0
    for letter in text:
        if not 0 <= (bits := ord(letter) - ord("0")) < 64 or shift > 32:
            raise ValueError("its run lengths are damaged")
        value, shift = value | (bits & 31) << shift, shift + 5
        if bits < 32:
            value -= (bits >= 16) << shift
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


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
