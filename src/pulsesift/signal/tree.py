"""How the dispersion transform divides the band, and how each node's sums are kept in range.

Sums are single bytes, halved on the way so that the noise stays near eight steps: that halves the memory
traffic and costs 0.3% of S/N. They saturate at about 16 sigma, so a very bright pulse is flattened but never
wraps. A peak's S/N is taken from the exact sum of its node's children.
"""

import functools
import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pulsesift.signal.ring import QUANTA_PER_SIGMA

LEAF, SUM, HALVED_SUM, HALVED_PAIR = range(4)
WHOLE, PART = range(2)
ROUND_UP, ROUND_DOWN = -0x80, 0x7F
"""Flipping these bits around an unsigned average makes it a signed one that rounds either way."""
_LOUDEST_NOISE = 9.0
_LOCAL_CHANNELS = 64


@dataclass(frozen=True)
class Tree:
    """One entry a node, children before their parents."""

    edges: NDArray[np.intp]
    """(node, 2): first and one past the last channel."""
    children: NDArray[np.intp]
    """(node, 4), padded with -1. A leaf has channels for children."""
    heights: NDArray[np.intp]
    kinds: NDArray[np.intp]
    roundings: NDArray[np.intp]
    scales: NDArray[np.float64]
    """Factor by which the sums of the node's children have been scaled down."""
    tiers: NDArray[np.intp]
    """Which kind of searched band the node is, or -1."""
    groups: NDArray[np.intp]
    """First channel of the small subtree that holds the node, or the channel count above those."""


@functools.lru_cache(maxsize=8)
def build_tree(nchan: int) -> Tree:
    parts = 16 if nchan >= 16 else 4
    layers = [np.arange(parts + 1) * nchan // parts]
    while (largest := int(np.diff(layers[-1]).max())) > 4:
        count = math.ceil(largest / 4 ** (((largest - 1).bit_length() - 1) // 2))
        starts = layers[-1][:-1, None] + np.diff(layers[-1])[:, None] * np.arange(count) // count
        layers.append(np.append(starts, nchan))
    local = next((edges for edges in layers if np.diff(edges).max() <= _LOCAL_CHANNELS), layers[-1])

    nodes: list[tuple] = []

    def add(edges: tuple[int, int], children: list[int], height: int, kind: int, tier: int = -1) -> int:
        # Neighbours round opposite ways, so that their errors cancel.
        rounding = ROUND_UP if len(nodes) % 2 else ROUND_DOWN
        group = local[np.searchsorted(local, edges[0], "right") - 1] if is_local else nchan
        nodes.append(
            (edges, children + [-1] * (4 - len(children)), height, kind, rounding, scale, tier, group)
        )
        return len(nodes) - 1

    scale, below = 1.0, list(range(nchan))
    for height, edges in enumerate(reversed(layers)):
        kind, is_local = SUM if height else LEAF, len(edges) >= len(local)
        if height and QUANTA_PER_SIGMA * math.sqrt(nchan / (len(edges) - 1)) / scale > _LOUDEST_NOISE:
            kind = HALVED_SUM
        firsts = np.arange(len(edges)) * (len(below) // (len(edges) - 1)) if height else edges
        spans = zip(pairwise(edges.tolist()), pairwise(firsts.tolist()), strict=True)
        below = [add(channels, below[first:stop], height, kind) for channels, (first, stop) in spans]
        scale *= 2 if kind == HALVED_SUM else 1

    def join(children: list[int], tier: int) -> int:
        first, last = nodes[children[0]], nodes[children[-1]]
        kind = HALVED_SUM if len(children) == 4 else HALVED_PAIR
        return add((first[0][0], last[0][1]), children, first[2] + 1, kind, tier)

    is_local = False
    if parts == 16:
        # Each part overlaps its neighbours by half, so that no burst is split evenly between two.
        quarters = [join(below[first : first + 4], PART) for first in (0, 4, 8, 12, 2, 6, 10)][:4]
        for first in range(15):
            join(below[first : first + 2], PART)
        scale *= 2  # The quarters are halved sums too.
        for first in range(3):
            join(quarters[first : first + 2], PART)
        below = quarters
    join(below, WHOLE)
    return Tree(*map(np.array, zip(*nodes, strict=True)))
