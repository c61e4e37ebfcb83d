"""Room for training examples, which are all held in memory."""

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError


def room_for(count: int, example: np.dtype, option: str) -> NDArray[np.void]:
    """Uninitialised, and so free until it is filled. `option` is the one that sets `count`."""
    try:
        return np.empty(count, example)
    except (MemoryError, ValueError) as error:
        raise InputError(
            f"the examples need {count * example.itemsize >> 30} GB, more than there is; lower {option}"
        ) from error
