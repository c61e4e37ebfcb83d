"""Upper medians for kernels, found by counting, which vectorises and which sorting does not."""

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import kernel

_HOP = 2654435761
"""A prime. Steps of it visit every value once, in an order that no trend in the data follows."""


@kernel
def median(values: NDArray) -> np.float32:
    """What sorting would put at `len(values) // 2`."""
    count = len(values)
    low = high = np.float32(np.nan)
    at, hop = 0, _HOP % count
    for _ in range(count):
        guess = values[at]
        at += hop if at + hop < count else hop - count
        if guess <= low or guess >= high:
            continue
        below = reached = 0
        for i in range(count):
            below += values[i] < guess
            reached += values[i] <= guess
        if below > count // 2:
            high = guess
        elif reached > count // 2:
            return guess
        else:
            low = guess
    return np.float32(np.nan)
