"""The choices that make one CFHAPNet differ from another, and the two presets."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Design:
    """The defaults are the paper's model at the size of the data."""

    side: int = 0
    """Every view is drawn as a square picture of this many pixels. At 0 each keeps its own size."""
    patch: int = 2
    """At 4, the first stage and its merging are left out, as in the plain Swin Transformer."""
    widths: tuple[int, ...] = (16, 32, 48, 64)
    depths: tuple[int, ...] = (1, 2, 2, 1)
    heads: tuple[int, ...] = (1, 2, 3, 4)
    window: tuple[int, int] = (4, 8)
    mlp_ratio: int = 2
    optional_layer: str = "mlb"
    """mlb, stb or none."""
    is_mosaic: bool = False
    """One encoder sees the four views side by side, and only the joint head is trained."""
    margin_multiple: int = 1
    margin: float = 0.3
    """n and m of the angular margin, the second in radians."""
    centre_weight: float = 0.003
    cosine_weight: float = 0.1
    cosine_power: float = 2.0
    decision: str = "joint"


@dataclass(frozen=True)
class Schedule:
    examples: int
    epochs: int
    batch: int
    learning_rate: float
    weight_decay: float = 0.0
    is_annealed: bool = False
    """Warm the learning rate up, and let it fall to zero."""
    bfloat16: bool = False


PLAIN_SOFTMAX: dict[str, Any] = {"margin": 0.0, "centre_weight": 0.0, "cosine_weight": 0.0}
"""In the ablations this loss measures a little better than the paper's."""
PRESETS = {
    "compact": (
        Design(**PLAIN_SOFTMAX),
        Schedule(200_000, 3, 128, 2.5e-3, weight_decay=0.05, is_annealed=True),
    ),
    "paper": (
        Design(
            side=224,
            widths=(48, 96, 192, 384, 768),
            depths=(2, 2, 2, 6, 2),
            heads=(3, 3, 6, 12, 24),
            window=(7, 7),
            mlp_ratio=4,
            decision="paper",
        ),
        Schedule(20_000, 50, 8, 1e-4),
    ),
}


def fine_tuning(labelled: int) -> Schedule:
    """Half the examples come from the `labelled` files, and half are simulated, against forgetting."""
    return Schedule(min(max(4 * labelled, 4_000), 400_000), 3, 32, 4e-4, weight_decay=0.05, is_annealed=True)
