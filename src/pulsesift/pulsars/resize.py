"""Bring a view to a common scale and size."""

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import kernel

Array = NDArray[np.float32]


def levelled(view: NDArray[np.floating]) -> Array:
    """(row, column), within -1 and 1, each row with a mean of zero. Constant rows are exactly zero."""
    rows = np.atleast_2d(view)
    rows = rows / (np.abs(rows).max() or 1)
    rows = rows - rows[:, :1]
    rows -= rows.mean(axis=1, keepdims=True)
    return (rows / (np.abs(rows).max() or 1)).astype(np.float32)


def resized(rows: NDArray[np.floating], count: int) -> Array:
    """Means over `count` equal stretches of the first of two axes."""
    if len(rows) == count:
        return rows.astype(np.float32, copy=False)
    return _resized(np.ascontiguousarray(rows, np.float32), count)


@kernel
def _resized(rows: Array, count: int) -> Array:
    means = np.zeros((count, rows.shape[1]), np.float32)
    size = len(rows)
    for index in range(count):
        # Measured in parts of which a row has `count` and a stretch has `size`.
        start, stop = index * size, (index + 1) * size
        for row in range(start // count, (stop - 1) // count + 1):
            weight = np.float32((min(stop, (row + 1) * count) - max(start, row * count)) / size)
            for column in range(rows.shape[1]):
                means[index, column] += weight * rows[row, column]
    return means
