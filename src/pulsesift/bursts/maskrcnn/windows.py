"""Cut a picture of any length into overlapping windows, at a ladder of time scales.

Each scale halves the time resolution of the one before. A long sweep is smeared across each row, so it loses
nothing on the scale at which it is short enough for the network to see whole.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from pulsesift.bursts.maskrcnn.picture import ROWS, Picture

WINDOW_COLUMNS = 4096
SLOPES = (0.7, 2.5)
"""A scale answers for sweeps of this many of its columns a row, and the outermost for all beyond them too."""
EDGE_COLUMNS = 16
_OVERLAP = round(SLOPES[1] * ROWS) + 4 * EDGE_COLUMNS
"""So that the longest sweep of a scale lies clear of the edges of at least one window."""
EASY_SLOPE = 1.8
COARSEST_FACTOR = 256
_FEWEST_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class Window:
    picture: Picture
    factor: int
    """Columns of the full picture in one of this window's."""
    start: int
    """In its own columns."""
    is_last: bool
    slopes: tuple[float, float]
    horizon: float
    """No later window starts before this column of the full picture."""


def scale_factors(slope: float, columns: int) -> list[int]:
    """The scales for a picture of this length whose sweeps take up to `slope` columns a row."""
    factors = [1]
    while slope / factors[-1] > EASY_SLOPE and 2 * factors[-1] <= min(
        COARSEST_FACTOR, columns / _FEWEST_COLUMNS
    ):
        factors.append(2 * factors[-1])
    return factors


def windows(tiles: Iterable[Picture], factors: list[int]) -> Iterator[Window]:
    """Each window as soon as the tiles have filled it."""
    held: dict[int, list[Picture]] = {factor: [] for factor in factors}
    unpaired: dict[int, Picture] = {}
    starts = dict.fromkeys(factors, 0.0)

    def take(factor: int, is_last: bool) -> Window:
        picture, start = np.concatenate(held[factor], axis=1), int(starts[factor])
        held[factor] = [picture[:, WINDOW_COLUMNS - _OVERLAP :]]
        starts[factor] = math.inf if is_last else start + WINDOW_COLUMNS - _OVERLAP
        slopes = (SLOPES[0] * (factor > 1), SLOPES[1] if factor < factors[-1] else math.inf)
        horizon = min(factor * start for factor, start in starts.items())
        return Window(picture[:, :WINDOW_COLUMNS], factor, start, is_last, slopes, horizon)

    for tile in tiles:
        for factor in factors:
            held[factor].append(tile)
            while sum(part.shape[1] for part in held[factor]) > WINDOW_COLUMNS:
                yield take(factor, is_last=False)
            tile = np.concatenate([unpaired.get(factor, tile[:, :0]), tile], axis=1)
            paired = tile.shape[1] // 2 * 2
            tile, unpaired[factor] = tile[:, :paired:2] + tile[:, 1:paired:2], tile[:, paired:]
    for factor in factors:
        yield take(factor, is_last=True)
