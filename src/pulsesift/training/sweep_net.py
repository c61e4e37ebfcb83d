"""The `sweep` detector's network and its losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pulsesift.bursts.cutout import ALIGNED_VIEWS, FACTS, VIEWS

_FOCAL_GAMMA = 2.0


def _layer(
    inputs: int, outputs: int, size: int | tuple[int, int] = 3, stride: int | tuple[int, int] = 1
) -> nn.Module:
    padding = ((size[0] - 1) // 2, (size[1] - 1) // 2) if isinstance(size, tuple) else (size - 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _AxisMixer(nn.Module):
    """Adds each row's and each column's mean back in. A faint pulse shows only in such sums."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.along_time = _layer(channels, channels, (3, 1))
        self.along_band = _layer(channels, channels, (1, 3))

    def forward(self, features: Tensor) -> Tensor:
        spectrum, profile = features.mean(3, keepdim=True), features.mean(2, keepdim=True)
        return features + self.along_time(spectrum) + self.along_band(profile)


class SweepNet(nn.Module):
    """Cut-outs (batch, view, 32, 64) and facts in; score logit, box and mask logits (batch, 32, 64) out."""

    def __init__(self) -> None:
        super().__init__()
        self.facts = nn.Sequential(nn.Linear(FACTS, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU())
        self.fine = nn.Sequential(_layer(ALIGNED_VIEWS, 16, (4, 6), 2), _AxisMixer(16))
        self.conditions = nn.Linear(32, 16)
        self.local = nn.Sequential(_layer(16, 32, 3, (1, 2)), _AxisMixer(32))
        self.summary = nn.Sequential(_layer(32, 48, 3, 2), _layer(48, 48), _layer(48, 64, 3, 2), nn.Flatten())
        self.context = nn.Sequential(
            _layer(len(VIEWS) - ALIGNED_VIEWS, 32, (4, 6), (2, 4)),
            _layer(32, 32, 3, 2),
            _layer(32, 32, 3, 2),
            nn.Flatten(),
        )
        self.joint = nn.Sequential(nn.Linear((64 + 32) * 16, 96), nn.BatchNorm1d(96), nn.ReLU())
        self.decision = nn.Sequential(nn.Linear(96 + 32, 128), nn.ReLU(), nn.Linear(128, 96), nn.ReLU())
        self.score = nn.Linear(96, 1)
        self.box = nn.Linear(96, 4)
        # The mask is drawn from local features, told by the decision which rows and columns are this pulse's.
        self.mask_rows = nn.Linear(96, 16 * 16)
        self.mask_columns = nn.Linear(96, 16 * 16)
        self.mask_features = _layer(32, 16, (1, 3))
        self.mask = nn.Sequential(nn.ReLU(), nn.Conv2d(16, 8, 3, padding=1))

    def forward(self, images: Tensor, facts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        aligned, others = (
            views.contiguous(memory_format=torch.channels_last)
            for views in (images[:, :ALIGNED_VIEWS], images[:, ALIGNED_VIEWS:])
        )
        known = self.facts(facts)
        local = self.local(self.fine(aligned) + self.conditions(known)[:, :, None, None])
        joint = self.joint(torch.cat([self.summary(local), self.context(others)], dim=1))
        decision = self.decision(torch.cat([joint, known], dim=1))
        rows, columns = (
            self.mask_rows(decision).view(-1, 16, 16, 1),
            self.mask_columns(decision).view(-1, 16, 1, 16),
        )
        coarse = self.mask(self.mask_features(local) + rows + columns)
        mask = coarse.reshape(-1, 2, 4, 16, 16).permute(0, 3, 1, 4, 2).reshape(-1, 32, 64)
        return self.score(decision).squeeze(1), self.box(decision), mask


def focal_loss(logits: Tensor, is_burst: Tensor) -> Tensor:
    """Lin et al. (2017), with equal weight on both classes."""
    entropy = functional.binary_cross_entropy_with_logits(logits, is_burst.float(), reduction="none")
    return ((1 - torch.exp(-entropy)) ** _FOCAL_GAMMA * entropy).mean()


def box_loss(boxes: Tensor, targets: Tensor, is_burst: Tensor) -> Tensor:
    errors = functional.smooth_l1_loss(boxes, targets, reduction="none", beta=0.1).mean(dim=1)
    return (errors * is_burst).sum() / is_burst.sum().clamp(min=1)


def dice_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Milletari et al. (2016), over the examples that have a mask."""
    predicted, area = logits.sigmoid(), masks.sum(dim=(1, 2))
    dice = 2 * (predicted * masks).sum(dim=(1, 2)) / (predicted.square().sum(dim=(1, 2)) + area + 1e-6)
    return ((1 - dice) * (area > 0)).sum() / (area > 0).sum().clamp(min=1)
