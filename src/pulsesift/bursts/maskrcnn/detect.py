"""Run the network on each window of a picture, and merge its instances across windows and scales."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.maskrcnn.mask import Box, Mask
from pulsesift.bursts.maskrcnn.picture import ROWS, Picture, standardise
from pulsesift.bursts.maskrcnn.windows import EDGE_COLUMNS, Window, windows
from pulsesift.errors import InputError
from pulsesift.network import open_network
from pulsesift.threads import Mapper

INPUT, OUTPUTS = "picture", ("boxes", "scores", "masks")
STRIDE = 64
"""The network takes pictures whose sides are multiples of this."""
_WINDOWS_AT_ONCE = 8
_SAME_IOU = 0.3
"""Two masks are of one pulse from this IoU. A thin mask inside a thick one may well be of another."""


@dataclass(frozen=True, eq=False)
class Detection:
    """In the pixels of the full picture."""

    score: float
    box: Box
    mask: Mask
    factor: int
    """The scale on which it was found."""


def load_model(path: Path) -> Any:
    session = open_network(path)
    if [entry.name for entry in (*session.get_inputs(), *session.get_outputs())] != [INPUT, *OUTPUTS]:
        raise InputError(f"{path}: not a maskrcnn model, as written by `pulsesift train maskrcnn`")
    return session


def detect(
    model: Path, tiles: Iterable[Picture], factors: list[int], mapper: Mapper = map
) -> Iterator[tuple[list[Detection], float]]:
    """Detections as they become final, each time with a column before which no later one starts."""
    upcoming, pending = windows(tiles, factors), []
    while batch := list(islice(upcoming, _WINDOWS_AT_ONCE)):
        for found in mapper(partial(_detections, model), batch):
            pending += found
        merged, horizon = _merged(pending), batch[-1].horizon
        pending = [detection for detection in merged if detection.box[2] > horizon]
        final = [detection for detection in merged if detection.box[2] <= horizon]
        yield final, min([horizon, *(detection.box[0] for detection in pending)])


def padded_shape(height: int, width: int) -> tuple[int, int]:
    """The size at which the network sees a picture, with zeros below and after it."""
    return max(ROWS, STRIDE * math.ceil(height / STRIDE)), STRIDE * math.ceil(width / STRIDE)


def _detections(model: Path, window: Window) -> list[Detection]:
    height, width = window.picture.shape
    picture = np.zeros(padded_shape(height, width), np.float32)
    picture[:height, :width] = standardise(window.picture)
    boxes, scores, masks = load_model(model).run(OUTPUTS, {INPUT: picture})
    boxes = np.minimum(boxes.astype(np.float64), [width, height, width, height])
    detections = []
    for (left, top, right, bottom), score, probabilities in zip(boxes.tolist(), scores, masks, strict=True):
        is_cut = (window.start and left < EDGE_COLUMNS) or (
            not window.is_last and right > width - EDGE_COLUMNS
        )
        low, high = window.slopes
        if is_cut or not low * (bottom - top) <= right - left <= high * (bottom - top):
            continue
        mask = _pasted(probabilities, *map(round, (left, top, right, bottom)))
        if mask.area:
            box = ((window.start + left) * window.factor, top, (window.start + right) * window.factor, bottom)
            mask = mask.moved(window.start).stretched(window.factor)
            detections.append(Detection(float(score), box, mask, window.factor))
    return detections


def _pasted(probabilities: NDArray[np.float32], left: int, top: int, right: int, bottom: int) -> Mask:
    """The network's square mask, stretched over its box."""
    # Every search imports this module, and only this detector needs Pillow.
    from PIL import Image

    if left >= right or top >= bottom:
        return Mask.of_pixels(np.zeros((1, 1), np.bool_))
    resized = Image.fromarray(probabilities).resize((right - left, bottom - top), Image.Resampling.BILINEAR)
    return Mask.of_pixels(np.asarray(resized) > 0.5, top, left)


def _merged(detections: Iterable[Detection]) -> list[Detection]:
    """Masks decide, since the boxes of crossing or parallel sweeps overlap far more than the sweeps do."""
    kept: list[Detection] = []
    for detection in sorted(detections, key=lambda detection: -detection.score):
        if not any(detection.mask.iou(other.mask) > _SAME_IOU for other in kept):
            kept.append(detection)
    return kept
