"""What any header may say of times and frequencies."""

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.observation import Observation

TSAMP_LIMITS_S = (1e-9, 1e4)
FREQUENCY_LIMITS_MHZ = (0.1, 1e7)
MAX_MJD = 1e6


def check_tsamp(tsamp_s: float) -> None:
    low, high = TSAMP_LIMITS_S
    if not low <= tsamp_s <= high:
        raise InputError(f"sampling time of {tsamp_s:g} s is not between {low:g} and {high:g}")


def check_date(mjd: float) -> None:
    if not 0 <= mjd <= MAX_MJD:
        raise InputError(f"start time of MJD {mjd:g} is not a date (0 to {MAX_MJD:,.0f})")


def check_frequencies(freqs_mhz: NDArray) -> None:
    low, high = FREQUENCY_LIMITS_MHZ
    if not (low <= freqs_mhz.min() and freqs_mhz.max() <= high):
        ends = f"{freqs_mhz.min():g} to {freqs_mhz.max():g} MHz"
        raise InputError(f"channel frequencies ({ends}) are not between {low:g} and {high:g}")


def check_physical(observation: Observation) -> None:
    check_tsamp(observation.tsamp_s)
    check_frequencies(observation.freqs_mhz)
    steps = np.diff(observation.freqs_mhz)
    if not ((steps > 0).all() or (steps < 0).all()):
        raise InputError("channel frequencies neither rise nor fall throughout")
    if not 0 < observation.channel_width_mhz <= FREQUENCY_LIMITS_MHZ[1]:
        width = f"{observation.channel_width_mhz:g} MHz"
        raise InputError(f"channel width of {width} is not between 0 and {FREQUENCY_LIMITS_MHZ[1]:g}")
    check_date(observation.start_day)
    check_date(observation.mjd())
