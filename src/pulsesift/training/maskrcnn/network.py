"""Mask R-CNN from torchvision's parts, sized for sweeps, with focal, smooth L1 and Dice losses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.mask_rcnn import MaskRCNNPredictor
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import (
    Conv2dNormActivation,
    FeaturePyramidNetwork,
    MultiScaleRoIAlign,
    roi_align,
    sigmoid_focal_loss,
)
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from pulsesift.training.maskrcnn.backbones import Backbone
from pulsesift.training.sweep_net import dice_loss

_STRETCH_SIGMAS = 6.0
_LEVELS = ("4", "8", "16", "32")
"""By their stride. The pyramid adds one of 64."""
_ANCHOR_WIDTHS = ((14, 22, 36), (54, 80, 120), (170, 240, 340), (480, 700, 1100))
_ANCHOR_HEIGHTS = (40, 76, 140, 240)
"""DM sets a sweep's width and bandwidth its height, so each width at strides 8 to 64 has every height."""
_BOX_CELLS, _MASK_CELLS = 16, 48
"""The mask has twice as many cells a side: with the usual 28, a sweep would be thinner than one."""
_COLUMNS_A_PROPOSAL, _COLUMNS_A_BOX, _COLUMNS_A_MASK = 8, 20, 128
"""Training takes one of each for this many columns of a crop."""
_NARROWEST_HEAD = 48
_SMOOTH_L1_BETA = 1 / 9
_MOST_DETECTIONS = 200
_PRIOR_LOGIT = -4.6

Narrowed = Callable[[], torch.autocast]
"""Computes in bfloat16, if asked to. Only for features: it could not hold a box's place in a long picture."""


@dataclass(frozen=True)
class Batch:
    pictures: Tensor
    """(picture, row, column), standardised."""
    boxes: list[Tensor]
    """For each picture, (instance, 4)."""
    masks: Tensor
    """(instance, row, column): zeros and ones, for one picture's instances after another's."""


def _score_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The focal loss over the bursts found. Labels are 1 for a burst, 0 for none, and negative to ignore."""
    is_burst = (labels > 0).float()
    losses = sigmoid_focal_loss(logits, is_burst, alpha=0.5) * (labels >= 0)
    return losses.sum() / is_burst.sum().clamp(min=1)


def _box_loss(deltas: Tensor, targets: Tensor, labels: Tensor) -> Tensor:
    bursts = torch.nonzero(labels > 0)[:, 0]
    loss = functional.smooth_l1_loss(deltas[bursts], targets[bursts], reduction="sum", beta=_SMOOTH_L1_BETA)
    return loss / max(len(bursts), 1)


class _Anchors(AnchorGenerator):
    def generate_anchors(self, widths: Any, heights: Any, *_: Any) -> Tensor:
        sizes = torch.tensor([[width, height] for width in widths for height in heights], dtype=torch.float32)
        return torch.cat([-sizes, sizes], dim=1) / 2


class _Proposals(RegionProposalNetwork):
    def __init__(self, width: int) -> None:
        anchors = _Anchors(_ANCHOR_WIDTHS, (_ANCHOR_HEIGHTS,) * len(_ANCHOR_WIDTHS))
        super().__init__(
            anchors,
            RPNHead(width, anchors.num_anchors_per_location()[0], conv_depth=2),
            fg_iou_thresh=0.55,
            bg_iou_thresh=0.4,
            batch_size_per_image=0,
            positive_fraction=0,
            pre_nms_top_n={"testing": 1000},
            post_nms_top_n={"testing": 300},
            nms_thresh=0.8,
        )
        for layer in self.head.conv:
            nn.init.kaiming_normal_(layer[0].weight)
        nn.init.constant_(self.head.cls_logits.bias, _PRIOR_LOGIT)

    def train_on(self, columns: int) -> None:
        self._post_nms_top_n["training"] = columns // _COLUMNS_A_PROPOSAL
        self._pre_nms_top_n["training"] = 3 * columns // _COLUMNS_A_PROPOSAL

    def compute_loss(
        self, logits: Tensor, deltas: Tensor, labels: list[Tensor], targets: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Over every anchor: the focal loss finds the hard ones, which a random sample would miss."""
        label = torch.cat(labels)
        return 2 * _score_loss(logits.flatten(), label), _box_loss(deltas, torch.cat(targets), label)


class _MaskHead(nn.Module):
    """Knows where in the box it is, and sees far, to follow the box's own sweep past those that cross it."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.position = nn.Parameter(torch.zeros(width, _MASK_CELLS, _MASK_CELLS))
        self.first = Conv2dNormActivation(inputs, width)
        self.rest = nn.Sequential(
            *(Conv2dNormActivation(width, width, dilation=step) for step in (2, 4, 8, 1))
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.rest(self.first(features) + self.position)


class _Heads(RoIHeads):
    def __init__(self, inputs: int) -> None:
        width = max(inputs, _NARROWEST_HEAD)
        box_head = nn.Sequential(
            Conv2dNormActivation(inputs, width, stride=2),
            Conv2dNormActivation(width, width),
            Conv2dNormActivation(width, width, stride=2),
            nn.Flatten(),
            nn.Linear(width * (_BOX_CELLS // 4) ** 2, 4 * width),
            nn.ReLU(),
        )
        super().__init__(
            MultiScaleRoIAlign(list(_LEVELS), _BOX_CELLS, sampling_ratio=1, canonical_scale=320),
            box_head,
            FastRCNNPredictor(4 * width, num_classes=2),
            fg_iou_thresh=0.55,
            bg_iou_thresh=0.5,
            batch_size_per_image=0,
            positive_fraction=0.4,
            bbox_reg_weights=None,
            score_thresh=0.2,
            # Neighbouring sweeps share most of their boxes, so masks settle which detections are repeats.
            nms_thresh=0.75,
            detections_per_img=_MOST_DETECTIONS,
            # However long a sweep is, it is thin, and only the finest features show where it runs.
            mask_roi_pool=MultiScaleRoIAlign([_LEVELS[0]], _MASK_CELLS, sampling_ratio=1),
            mask_head=_MaskHead(inputs, width // 2),
            mask_predictor=MaskRCNNPredictor(width // 2, width // 4, num_classes=2),
        )
        # torchvision scales this layer for hundreds of classes; with two, masks would start saturated.
        nn.init.normal_(self.mask_predictor.mask_fcn_logits.weight, std=0.05)

    def losses(
        self, features: dict[str, Tensor], proposals: list[Tensor], batch: Batch, narrowed: Narrowed
    ) -> dict[str, Tensor]:
        shapes, columns = [batch.pictures.shape[1:]] * len(proposals), batch.pictures.shape[2]
        self.fg_bg_sampler.batch_size_per_image = columns // _COLUMNS_A_BOX
        truths = [
            {"boxes": boxes, "labels": torch.ones_like(boxes[:, 0], dtype=torch.int64), "masks": None}
            for boxes in batch.boxes
        ]
        boxes, instances, labels, targets = self.select_training_samples(proposals, truths)
        pooled = self.box_roi_pool(features, boxes, shapes)
        with narrowed():
            described = self.box_head(pooled.contiguous(memory_format=torch.channels_last))
        logits, deltas = self.box_predictor(described.float())
        label = torch.cat(labels)
        losses = {
            "score": 2 * _score_loss(logits[:, 1] - logits[:, 0], label),
            "box": _box_loss(deltas[:, 4:], torch.cat(targets), label) / 4,
        }
        if not len(batch.masks):
            return losses
        regions, first = [], 0
        for box, instance, own_label, truth in zip(boxes, instances, labels, batch.boxes, strict=True):
            bursts = torch.nonzero(own_label > 0)[:, 0]
            bursts = bursts[torch.randperm(len(bursts), device=bursts.device)[: columns // _COLUMNS_A_MASK]]
            regions.append(torch.cat([first + instance[bursts, None], box[bursts]], dim=1))
            first += len(truth)
        pooled = self.mask_roi_pool(features, [region[:, 1:] for region in regions], shapes)
        # In bfloat16, the dilated convolutions' gradients come out NaN on the CPU.
        drawn = self.mask_predictor(self.mask_head(pooled))[:, 1]
        true = roi_align(batch.masks[:, None], torch.cat(regions), 2 * _MASK_CELLS, 1.0, 2, aligned=True)
        return losses | {"mask": 2 * dice_loss(drawn, true[:, 0])}


class MaskRcnn(nn.Module):
    def __init__(self, backbone: Backbone, pretrained: bool = False) -> None:
        super().__init__()
        self.body = backbone.build(pretrained)
        channels = self.body.feature_info.channels()
        self.pyramid = FeaturePyramidNetwork(channels, backbone.width, LastLevelMaxPool(), nn.BatchNorm2d)
        self.proposals = _Proposals(backbone.width)
        self.heads = _Heads(backbone.width)
        self.presence = nn.Conv2d(backbone.width, 1, 1)
        """Where any sweep is. It serves training only, to give the backbone a target at every pixel."""
        nn.init.constant_(self.presence.bias, _PRIOR_LOGIT)  # type: ignore[arg-type]

    def above_body(self) -> nn.Module:
        return nn.ModuleList(child for child in self.children() if child is not self.body)

    def freeze_statistics(self) -> None:
        """Normalise as a search will. A small batch's own statistics depend on its brightest interference."""
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From a standardised (row, column) picture: boxes (n, 4), scores (n,) and masks (n, 96, 96)."""
        features = self._features(picture[None])
        proposals, _ = self._propose(picture[None], features)
        (found,), _ = self.heads(features, proposals, [picture.shape])
        return found["boxes"], found["scores"], found["masks"][:, 0]

    def losses(self, batch: Batch, bfloat16: bool) -> dict[str, Tensor]:
        narrowed = partial(torch.autocast, batch.pictures.device.type, torch.bfloat16, bfloat16)
        with narrowed():
            features = self._features(batch.pictures)
        features = {name: level.float() for name, level in features.items()}
        self.proposals.train_on(batch.pictures.shape[2])
        proposals, losses = self._propose(batch.pictures, features, [{"boxes": b} for b in batch.boxes])
        lit = torch.stack([masks.sum(dim=0) for masks in batch.masks.split(list(map(len, batch.boxes)))])
        shares = functional.avg_pool2d(lit.clamp(max=1)[:, None], 4)
        presence = functional.binary_cross_entropy_with_logits(self.presence(features[_LEVELS[0]]), shares)
        return losses | self.heads.losses(features, proposals, batch, narrowed) | {"presence": 20 * presence}

    def _features(self, pictures: Tensor) -> dict[str, Tensor]:
        # The paper's stretch, on a fixed scale where the paper takes each picture's brightest pixel.
        stretched = _STRETCH_SIGMAS * ((pictures[:, None] / _STRETCH_SIGMAS).clamp(-1, 1).exp() - 1)
        levels = self.body(stretched)
        if getattr(self.body, "output_fmt", None) == "NHWC":
            levels = [level.permute(0, 3, 1, 2) for level in levels]
        return self.pyramid(dict(zip(_LEVELS, levels, strict=True)))

    def _propose(
        self, pictures: Tensor, features: dict[str, Tensor], truths: list[dict[str, Tensor]] | None = None
    ) -> tuple[list[Tensor], dict[str, Tensor]]:
        coarser = {name: level for name, level in features.items() if name != _LEVELS[0]}
        images = ImageList(pictures, [pictures.shape[1:]] * len(pictures))
        proposals, losses = self.proposals(images, coarser, truths)
        return proposals, dict(zip(("proposal score", "proposal box"), losses.values(), strict=False))
