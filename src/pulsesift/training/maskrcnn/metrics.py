"""The FRTSearch paper's measures of a network (its section III.2.2), on a set with masks."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as run_lengths
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from pulsesift.bursts.maskrcnn.detect import Detection, detect
from pulsesift.bursts.maskrcnn.mask import Box, Mask
from pulsesift.bursts.maskrcnn.windows import scale_factors
from pulsesift.progress import Progress
from pulsesift.threads import Mapper
from pulsesift.training.maskrcnn.coco import Annotated

_AP_IOU, _MATCH_IOU = 0.5, 0.1


@dataclass(frozen=True)
class Metrics:
    """Recalls and APs are shares. The counts are of detections from the lowest score up."""

    files: int
    instances: int
    box_ap: float
    mask_ap: float
    min_score: float
    candidates: int
    false_positives: int
    """Detections that match no true mask."""
    instance_recall: float
    instance_fppi: float
    file_recall: float
    """Of the files that have a true mask."""
    file_fppi: float


def evaluate(
    model: Path, pictures: Sequence[Annotated], min_score: float, mapper: Mapper, progress: Progress
) -> Metrics:
    found = []
    for detections in mapper(partial(detections_in, model), pictures):
        found.append(detections)
        progress("Detecting", len(found), len(pictures))
    return measure(pictures, found, min_score)


def detections_in(model: Path, annotated: Annotated) -> list[Detection]:
    """As in a search whose longest sweep is half of the picture."""
    factors = scale_factors(annotated.width / 2 / annotated.height, annotated.width)
    return [each for final, _ in detect(model, [annotated.picture()], factors) for each in final]


def measure(pictures: Sequence[Annotated], found: Sequence[Sequence[Detection]], min_score: float) -> Metrics:
    """`found` holds each picture's detections."""
    matches = []
    for picture, detections in zip(pictures, found, strict=True):
        masks = [detection.mask for detection in detections if detection.score >= min_score]
        ious = [mask.iou(true) for mask in masks for true in picture.masks]
        matches.append(np.reshape(ious, (len(masks), len(picture.masks))) > _MATCH_IOU)
    instances = sum(len(picture.masks) for picture in pictures)
    false_positives = sum(int(np.sum(~match.any(axis=1))) for match in matches)
    box_ap, mask_ap = _average_precisions(pictures, found)
    return Metrics(
        files=len(pictures),
        instances=instances,
        box_ap=box_ap,
        mask_ap=mask_ap,
        min_score=min_score,
        candidates=sum(map(len, matches)),
        false_positives=false_positives,
        instance_recall=sum(int(match.any(axis=0).sum()) for match in matches) / instances,
        instance_fppi=false_positives / instances,
        file_recall=float(np.mean([match.any() for match in matches if match.shape[1]])),
        file_fppi=false_positives / len(pictures),
    )


def _average_precisions(pictures: Sequence[Annotated], found: Sequence[Sequence[Detection]]) -> list[float]:
    """Of the boxes and of the masks."""
    true, detected = [], []
    for number, (picture, detections) in enumerate(zip(pictures, found, strict=True)):
        true += [_annotation(number, picture, mask.box, mask) for mask in picture.masks]
        detected += [_annotation(number, picture, d.box, d.mask) | {"score": d.score} for d in detections]
    precisions = []
    with redirect_stdout(io.StringIO()):
        for kind in ("bbox", "segm"):
            evaluation = COCOeval(_indexed(pictures, true), _indexed(pictures, detected), kind)
            evaluation.params.iouThrs = np.array([_AP_IOU])
            evaluation.params.areaRng, evaluation.params.maxDets = [[0, np.inf]], [max(len(detected), 1)]
            evaluation.evaluate()
            evaluation.accumulate()
            precisions.append(float(evaluation.eval["precision"].mean()))
    return precisions


def _annotation(number: int, picture: Annotated, box: Box, mask: Mask) -> dict[str, Any]:
    """COCO's runs go down columns, so the mask is handed over transposed, which changes no overlap."""
    edges = (mask.runs[:, :1] * picture.width + mask.runs[:, 1:]).ravel()
    counts = np.diff(edges, prepend=0, append=picture.width * picture.height).tolist()
    size = [picture.width, picture.height]
    return {
        "image_id": number,
        "category_id": 1,
        "iscrowd": 0,
        "area": mask.area,
        "bbox": [box[0], box[1], box[2] - box[0], box[3] - box[1]],
        "segmentation": run_lengths.frPyObjects({"size": size, "counts": counts}, *size),
    }


def _indexed(pictures: Sequence[Annotated], annotations: Sequence[dict[str, Any]]) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": n, "height": p.width, "width": p.height} for n, p in enumerate(pictures)],
        # The evaluation takes an id of 0 for no match.
        "annotations": [annotation | {"id": number} for number, annotation in enumerate(annotations, 1)],
        "categories": [{"id": 1}],
    }
    coco.createIndex()
    return coco
