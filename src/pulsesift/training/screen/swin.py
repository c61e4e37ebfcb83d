"""A Swin Transformer for one view, with the paper's added merging stage and optional layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pulsesift.training.screen.design import Design

Size = tuple[int, int]
_MASKED = -100.0


def norm(width: int) -> nn.Module:
    """Every use is followed by a linear layer, which can do what a gain and a bias would."""
    return nn.LayerNorm(width, elementwise_affine=False)


def perceptron(width: int, hidden: int, out: int) -> nn.Module:
    return nn.Sequential(norm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, out))


def tiles(grid: Tensor, size: Size, tile: Size) -> Tensor:
    """(batch, rows, columns, width) of `size`, to (batch, tile row, tile column, row, column, width)."""
    shape = size[0] // tile[0], tile[0], size[1] // tile[1], tile[1]
    return grid.reshape(-1, *shape, int(grid.shape[-1])).transpose(2, 3)


class Block(nn.Module):
    """Attention within windows, which every other block shifts by half, then a perceptron."""

    offsets: Tensor
    mask: Tensor

    def __init__(self, design: Design, width: int, heads: int, size: Size, is_shifted: bool) -> None:
        super().__init__()
        rows = min(design.window[0], size[0])
        self.window = rows, min(design.window[1] if rows > 1 else 2 * design.window[1], size[1])
        self.shift = [
            is_shifted * (side < whole) * (side // 2) for side, whole in zip(self.window, size, strict=True)
        ]
        self.size, self.width, self.heads = size, width, heads
        self.qkv = nn.Sequential(norm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.perceptron = perceptron(width, design.mlp_ratio * width, width)

        places = torch.cartesian_prod(*map(torch.arange, self.window))
        apart = places[:, None] - places + torch.tensor(self.window) - 1
        self.register_buffer("offsets", apart[..., 0] * 2 * self.window[1] + apart[..., 1], persistent=False)
        self.bias = nn.Parameter(0.02 * torch.randn(heads, 4 * len(places)))
        # A shift brings opposite edges into one window, where they must not see each other.
        wrapped = [
            torch.arange(whole) >= whole - shift for whole, shift in zip(size, self.shift, strict=True)
        ]
        regions = tiles((2 * wrapped[0][:, None] + wrapped[1])[..., None], size, self.window).reshape(
            -1, 1, len(places)
        )
        self.register_buffer(
            "mask", _MASKED * (regions[..., None] != regions[..., None, :]), persistent=False
        )

    def forward(self, grid: Tensor) -> Tensor:
        """(batch, rows, columns, width)"""
        (rows, columns), tokens = self.window, self.window[0] * self.window[1]
        shifted = grid.roll([-shift for shift in self.shift], (1, 2)) if any(self.shift) else grid
        projected = self.qkv(tiles(shifted, self.size, self.window))
        parts = projected.reshape(-1, len(self.mask), tokens, 3, self.heads, self.width // self.heads)
        query, key, value = parts.permute(3, 0, 1, 4, 2, 5).unbind()
        weights = query * (self.width // self.heads) ** -0.5 @ key.transpose(-1, -2)
        weights = weights + (self.bias[:, self.offsets] + self.mask).to(weights.dtype)
        attended = (weights.softmax(-1, dtype=weights.dtype) @ value).transpose(2, 3)
        windows = attended.reshape(
            -1, self.size[0] // rows, self.size[1] // columns, rows, columns, self.width
        )
        attended = windows.transpose(2, 3).reshape(-1, *self.size, self.width)
        grid = grid + self.mix(attended.roll(self.shift, (1, 2)) if any(self.shift) else attended)
        return grid + self.perceptron(grid)


class Merge(nn.Module):
    """Join neighbouring cells into one."""

    def __init__(self, size: Size, side: int, width: int, out: int, is_normalised: bool = True) -> None:
        super().__init__()
        self.size, self.tile = size, (min(side, size[0]), side)
        self.merged_size = size[0] // self.tile[0], size[1] // side
        self.joined = width * self.tile[0] * side
        self.project = nn.Sequential(
            norm(self.joined) if is_normalised else nn.Identity(), nn.Linear(self.joined, out)
        )

    def forward(self, grid: Tensor) -> Tensor:
        return self.project(tiles(grid, self.size, self.tile).reshape(-1, *self.merged_size, self.joined))


class Encoder(nn.Module):
    """(batch, channel, rows, columns) to (batch, the last of the design's widths)."""

    def __init__(self, design: Design, channels: int, size: Size) -> None:
        super().__init__()
        stages = list(zip(design.widths, design.depths, design.heads, strict=True))[design.patch == 4 :]
        self.embed = Merge(size, design.patch, channels, stages[0][0], is_normalised=False)
        size = self.embed.merged_size
        self.places = nn.Parameter(0.3 * torch.randn(size[1], stages[0][0]))
        self.layers = nn.Sequential()
        for stage, (width, depth, heads) in enumerate(stages):
            if stage:
                self.layers.append(merge := Merge(size, 2, stages[stage - 1][0], width))
                size = merge.merged_size
            depth += 2 * (design.optional_layer == "stb" and stage == len(stages) - 1)
            self.layers.extend(Block(design, width, heads, size, index % 2 == 1) for index in range(depth))
        self.norm = norm(width)
        is_mlb = design.optional_layer == "mlb"
        self.mlb = perceptron(width, design.mlp_ratio * width, width) if is_mlb else None

    def forward(self, view: Tensor) -> Tensor:
        grid = self.embed(view.permute(0, 2, 3, 1))
        features = self.norm(self.layers(grid + self.places.to(grid.dtype))).mean(dim=(1, 2))
        return features if self.mlb is None else features + self.mlb(features)


def as_picture(view: Tensor, size: Size) -> Tensor:
    """(batch, channel, *size), within 0 and 1. A curve is drawn as a line, and an image is enlarged."""
    is_curve = int(view.shape[2]) == 1
    levels = functional.interpolate((view / 12 + 0.4).clamp(0, 1), size, mode="bilinear")
    if not is_curve:
        return levels
    heights = torch.arange(size[0], device=view.device)[:, None] / size[0]
    return (1 - 16 * (levels - heights).abs()).clamp(min=0)
