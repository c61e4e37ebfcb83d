"""CFHAPNet: an encoder and a head for each view, cross-feature fusion, and a joint head."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pulsesift.fold import VIEWS
from pulsesift.pulsars.facts import FACTS
from pulsesift.pulsars.inputs import BINS, CHANNELS, ROWS, SHAPES
from pulsesift.training.screen.design import Design
from pulsesift.training.screen.swin import Encoder, as_picture, norm, perceptron

_FUSION_LAYERS = 384, 128
_IMAGENET = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
_FACT_WIDTH = 64


class CrossFeatureFusion(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        # On a map of one cell, a convolution and a downsampling of the channels are one linear layer.
        self.halve_time, self.halve_frequency = nn.Linear(width, width // 2), nn.Linear(width, width // 2)
        self.qkv = nn.Sequential(norm(width), nn.Linear(width, 3 * width))
        self.decode = perceptron(width, *_FUSION_LAYERS)

    def forward(self, time_features: Tensor, freq_features: Tensor) -> Tensor:
        joined = torch.cat([self.halve_time(time_features), self.halve_frequency(freq_features)], dim=1)
        query, key, value = self.qkv(joined).reshape(-1, 3, int(joined.shape[1]), 1).unbind(1)
        return self.decode((torch.sigmoid(query * key.transpose(1, 2)) @ value)[..., 0])


class Head(nn.Module):
    """Two classes, each a direction among the features. Without a bias, a margin can be put on the angle."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.directions = nn.Parameter(torch.randn(2, width) / width**0.5)
        self.centres = nn.Parameter(0.1 * torch.randn(2, width))

    def forward(self, features: Tensor) -> Tensor:
        """(batch, class) logits."""
        return features.float() @ functional.normalize(self.directions).T


class CFHAPNet(nn.Module):
    imagenet: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, width = design, design.widths[-1]
        self.register_buffer("imagenet", _IMAGENET.clone(), persistent=False)
        sizes = [(design.side or SHAPES[name][1], design.side or BINS) for name in VIEWS]
        sizes = [(2 * ROWS, 2 * BINS)] if design.is_mosaic else sizes
        self.encoders = nn.ModuleList(Encoder(design, CHANNELS, size) for size in sizes)
        self.fusion = CrossFeatureFusion(width)
        self.facts = nn.Sequential(nn.Linear(FACTS + len(VIEWS), _FACT_WIDTH), nn.GELU())
        joined = len(VIEWS) * width + _FUSION_LAYERS[-1] + _FACT_WIDTH
        self.joint = nn.Sequential(nn.Linear(joined, 192), nn.GELU(), perceptron(192, 128, width))
        self.heads = nn.ModuleList(map(Head, [*[width] * len(VIEWS), _FUSION_LAYERS[-1], width]))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """From the arrays of `SHAPES`: each head's probability (batch, head), and the joint features."""
        *views, present, facts = inputs
        features = self.encode(views)
        features.append(self.join(features, present, facts))
        logits = torch.stack(
            [head(feature) for head, feature in zip(self.heads, features, strict=True)], dim=1
        )
        return logits.softmax(dim=2)[..., 1], features[-1]

    def encode(self, views: list[Tensor]) -> list[Tensor]:
        """The features of all `HEADS` but the joint one."""
        if self.design.is_mosaic:
            tiles = [4 * as_picture(view, (ROWS, BINS)) for view in views[:2]], views[2:]
            features = [self.encoders[0](torch.cat([torch.cat(row, dim=3) for row in tiles], dim=2))] * len(
                VIEWS
            )
        else:
            if side := self.design.side:
                views = [
                    (as_picture(view, (side, side)) - self.imagenet[0]) / self.imagenet[1] for view in views
                ]
            features = [encoder(view) for encoder, view in zip(self.encoders, views, strict=True)]
        return [*features, self.fusion(*features[2:])]

    def join(self, features: list[Tensor], present: Tensor, facts: Tensor) -> Tensor:
        parts = [
            feature * shown[:, None] for feature, shown in zip(features, have_views(present), strict=True)
        ]
        return self.joint(torch.cat([*parts, self.facts(torch.cat([facts, present], dim=1))], dim=1))


def have_views(present: Tensor) -> list[Tensor]:
    """(batch,) for each of `encode`'s features: 1 where its views are there."""
    views = present.unbind(1)
    return [*views, views[2] * views[3]]
