"""A tile's noise where a bright sweep takes up too much of it for clipping to leave the sweep out."""

import numpy as np
from numpy.typing import NDArray

from pulsesift.signal.interference import halve

_STRETCH, _FEWEST_STRETCHES = 64, 8
_RAISED = 1.1
_QUIET, _BRIGHT = 2.0, 4.0
"""A stretch's power, over that which a fifth of the stretches stay under."""


def quiet_noise(
    noise: NDArray[np.float64],
    series: NDArray[np.float32],
    counts: NDArray[np.float32],
    rows: NDArray,
    count: int,
) -> NDArray[np.float64]:
    """`noise`, (level,), lowered to that of the quiet stretches if there are bright ones too.

    `series` and its `counts` of channels are (sub-band, time). The first `count` samples of `rows` are used.
    """
    if noise.max() <= _RAISED:
        return noise
    lower, upper, stop = rows[: len(rows) - 1 : 2], rows[1::2], count // _STRETCH * _STRETCH
    is_whole = (counts[lower, :stop] * counts[upper, :stop]).reshape(-1, _STRETCH).all(axis=1)
    differences = (series[upper, :stop] - series[lower, :stop]).reshape(-1, _STRETCH)[is_whole]
    if len(differences) < _FEWEST_STRETCHES:
        return noise
    powers = np.mean(differences**2, axis=1)
    usual = np.sort(powers)[len(powers) // 5]
    if powers.max() <= _BRIGHT * usual:
        return noise
    quiet, spreads = differences[powers <= _QUIET * usual], []
    for _ in noise:
        spreads.append(max(float(quiet.std()) / 2**0.5, 1))
        quiet = halve(quiet)
    return np.minimum(noise, spreads)
