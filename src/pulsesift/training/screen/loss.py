"""The paper's loss for one head: angular-margin softmax, centre loss and cosine centre loss."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from pulsesift.training.screen.design import Design


def margin_cosine(angles: Tensor, multiple: int, margin: float) -> Tensor:
    """(-1)^k cos(n angle + m) - 2k, which falls steadily however far the widened angle goes."""
    widened = multiple * angles + margin
    half_turns = (widened / math.pi).floor()
    return (1 - 2 * (half_turns % 2)) * widened.cos() - 2 * half_turns


def head_loss(design: Design, head: nn.Module, features: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """`features` is (batch, width). `labels` are 1 for pulsars, and `weights` 0 where a view is missing."""
    features = features.float()
    is_own = torch.stack([1 - labels, labels], dim=1)
    logits, lengths = head(features), features.norm(dim=1) + 1e-6
    own, other = (logits * is_own).sum(dim=1), (logits * (1 - is_own)).sum(dim=1)
    angles = (own / lengths).clamp(-0.9999, 0.9999).acos()
    angular = functional.softplus(
        other - lengths * margin_cosine(angles, design.margin_multiple, design.margin)
    )

    centres = is_own @ head.get_parameter("centres")
    centre = 0.5 * (features - centres).square().sum(dim=1)
    spread, centre_spread = (rows - rows.mean(dim=1, keepdim=True) for rows in (features, centres))
    pearson = functional.cosine_similarity(spread, centre_spread)
    weights = weights / weights.sum().clamp(min=1)
    cosine = (weights @ (1 - pearson)).clamp(min=0) ** design.cosine_power
    return weights @ (angular + design.centre_weight * centre) + design.cosine_weight * cosine
