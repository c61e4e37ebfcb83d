"""The dispersion constant and its formulas. Frequencies are in MHz, times in seconds, DM in pc/cm^3."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

DISPERSION_CONSTANT = 4148.808
"""s MHz^2 per unit DM (Lorimer and Kramer, Handbook of Pulsar Astronomy)."""


def delay_s(dm: ArrayLike, freq_mhz: ArrayLike, reference_mhz: float) -> NDArray[np.float64]:
    """How much later a pulse reaches `freq_mhz` than `reference_mhz`."""
    freq = np.asarray(freq_mhz, dtype=np.float64)
    return DISPERSION_CONSTANT * np.asarray(dm, dtype=np.float64) * (freq**-2 - reference_mhz**-2)


def smearing_s(dm: ArrayLike, freq_mhz: ArrayLike, channel_width_mhz: float) -> NDArray[np.float64]:
    """Length of the sweep across one channel centred on `freq_mhz`."""
    freq = np.asarray(freq_mhz, dtype=np.float64)
    return 2 * DISPERSION_CONSTANT * np.abs(np.asarray(dm, dtype=np.float64)) * channel_width_mhz / freq**3
