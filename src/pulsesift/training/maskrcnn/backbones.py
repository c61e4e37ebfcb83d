"""The backbones of the FRTSearch paper's Table 3 with the optimisers of its Table 2, and a compact one."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import timm
import torch
from torch import nn

from pulsesift.errors import InputError

Optimiser = torch.optim.Optimizer
_BLOCK = re.compile(r".*blocks\.\d+|[^.]+")


def _sgd(body: nn.Module, heads: nn.Module) -> Optimiser:
    return torch.optim.SGD([*body.parameters(), *heads.parameters()], 0.02, momentum=0.9, weight_decay=1e-4)


def _adamw(rate: float, layer_decay: float = 1.0) -> Callable[[nn.Module, nn.Module], Optimiser]:
    """Each block of the backbone learns `layer_decay` times as fast as the one above it."""

    def make(body: nn.Module, heads: nn.Module) -> Optimiser:
        blocks = groupby(body.named_parameters(), lambda named: _BLOCK.findall(named[0])[0])
        layers = [*(list(block) for _, block in blocks), list(heads.named_parameters())]
        groups = defaultdict(list)
        for depth, layer in enumerate(reversed(layers)):
            for name, parameter in layer:
                is_decayed = parameter.ndim > 1 and "position" not in name
                groups[rate * layer_decay**depth, 0.05 * is_decayed].append(parameter)
        settings = [
            {"params": group, "lr": lr, "weight_decay": decay} for (lr, decay), group in groups.items()
        ]
        return torch.optim.AdamW(settings, fused=True)

    return make


@dataclass(frozen=True)
class Backbone:
    timm_name: str
    optimiser: Callable[[nn.Module, nn.Module], Optimiser]
    """Given the backbone and the rest of the network."""
    options: Mapping[str, Any] = field(default_factory=dict)
    width: int = 256
    """Channels of the feature pyramid."""
    has_pretrained: bool = True

    def build(self, pretrained: bool) -> Any:
        """A module from (batch, 1, row, column) to features at strides 4, 8, 16 and 32."""
        try:
            return timm.create_model(
                self.timm_name, pretrained, features_only=True, in_chans=1, **self.options
            )
        except Exception as error:  # The hub's client has errors of its own.
            if not pretrained:
                raise
            raise InputError(
                f"ImageNet weights for {self.timm_name} could not be fetched: {error}"
            ) from error


def _stage(channels: tuple[int, ...], blocks: tuple[int, ...]) -> dict[str, Any]:
    return {
        "num_modules": 1,
        "num_branches": len(channels),
        "block_type": "BASIC",
        "num_blocks": blocks,
        "num_channels": channels,
        "fuse_method": "SUM",
    }


_LAST_FOUR = {"out_indices": (1, 2, 3, 4)}
_BRANCHES = {**_LAST_FOUR, "feature_location": ""}
_COMPACT = {
    **_BRANCHES,
    "stem_width": 16,
    "stage1": _stage((32,), (1,)),
    "stage2": _stage((16, 32), (1, 2)),
    "stage3": _stage((16, 32, 64), (1, 1, 2)),
    "stage4": _stage((16, 32, 64, 96), (1, 1, 2, 2)),
}
BACKBONES = {
    "hrnet-compact": Backbone("hrnet_w18_small", _adamw(2e-3), _COMPACT, width=32, has_pretrained=False),
    "resnet18": Backbone("resnet18", _sgd, _LAST_FOUR),
    "resnet50": Backbone("resnet50", _sgd, _LAST_FOUR),
    "resnet101": Backbone("resnet101", _sgd, _LAST_FOUR),
    "resnext101": Backbone("resnext101_32x4d", _sgd, _LAST_FOUR),
    "hrnet": Backbone("hrnet_w32", _sgd, _BRANCHES),
    "swin-t": Backbone("swin_tiny_patch4_window7_224", _adamw(1e-4), {"strict_img_size": False}),
    "convnext": Backbone("convnext_tiny", _adamw(1e-4, layer_decay=0.95)),
}


def backbone_named(name: str) -> Backbone:
    if name not in BACKBONES:
        raise InputError(f"unknown backbone {name!r}: the backbones are {', '.join(BACKBONES)}")
    return BACKBONES[name]
