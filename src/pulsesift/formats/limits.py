"""What any header may say of times and frequencies."""

import numpy as np
from numpy.typing import NDArray

from pulsesift.dispersion import delay_s
from pulsesift.errors import InputError
from pulsesift.observation import Observation

TSAMP_LIMITS_S = (1e-9, 1e4)
FREQUENCY_LIMITS_MHZ = (0.1, 1e7)
MAX_MJD = 1e6
MAX_BAND_RATIO = 32
"""Highest channel over lowest. In a wider band the last few channels hold the sweep, and cost gigabytes."""
MAX_SWEEP_DURATIONS = 256
"""The sweep at DM 1, in lengths of the data. Trial DMs grow with it, however few the samples."""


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
    if observation.top_mhz > MAX_BAND_RATIO * observation.bottom_mhz:
        band = f"{observation.bottom_mhz:g} to {observation.top_mhz:g} MHz"
        raise InputError(f"the band of {band} spans more than the limit of a factor {MAX_BAND_RATIO}")
    if not 0 < observation.channel_width_mhz <= FREQUENCY_LIMITS_MHZ[1]:
        width = f"{observation.channel_width_mhz:g} MHz"
        raise InputError(f"channel width of {width} is not between 0 and {FREQUENCY_LIMITS_MHZ[1]:g}")
    check_date(observation.start_day)
    check_date(observation.mjd())


def check_sweep(observation: Observation) -> None:
    """For a whole stream, whose single files may be as short as they like."""
    # Not `unit_sweep_s`, which would keep an array of delays for each of a survey's streams.
    sweep_s = float(delay_s(1.0, observation.bottom_mhz, observation.top_mhz))
    if sweep_s > MAX_SWEEP_DURATIONS * observation.duration_s:
        raise InputError(
            f"the sweep at DM 1 takes {sweep_s:.3g} s, above the limit of "
            f"{MAX_SWEEP_DURATIONS} times its {observation.duration_s:.3g} s of data"
        )
