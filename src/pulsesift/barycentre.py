"""From a telescope's clock to TDB at the solar system's barycentre, with nothing to download.

The Earth's orbit is ERFA's series, good to about 15 microseconds. The Sun's Shapiro delay, parallax and the
difference of UT1 from UTC are left out. All are too slow to change a period.
"""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pulsesift.observation import SECONDS_PER_DAY, Observation

# From 1968 to 2100, where the series ends.
_MJD_LIMITS = (40000, 88000)
# Enough terms of a Chebyshev series to follow the Earth's turning to under a nanosecond.
_FEWEST_TERMS = 10
_TERMS_PER_DAY = 8


def barycentric_delays_s(observation: Observation, seconds: ArrayLike) -> NDArray[np.float64] | None:
    """What to add to `observation.mjd(seconds)`, in seconds, for TDB at the barycentre. Shaped as `seconds`.

    There is no dispersion term. `seconds` are elapsed time, so a leap second among them makes no step.
    Zeros for barycentric data; None without a site, a position or a plausible date.
    """
    times_s = np.asarray(seconds, np.float64)
    if observation.is_barycentric:
        return np.zeros_like(times_s)
    position_deg = observation.ra_deg, observation.dec_deg
    if observation.site_m is None or None in position_deg or position_deg == (0, 0):
        return None
    if not _MJD_LIMITS[0] <= observation.mjd() <= _MJD_LIMITS[1]:
        return None
    if times_s.size > _FEWEST_TERMS and (span_s := np.ptp(times_s)) > 0:
        terms = _FEWEST_TERMS + math.ceil(_TERMS_PER_DAY * span_s / SECONDS_PER_DAY)
        if terms < times_s.size:
            domain = times_s.min(), times_s.max()
            series = np.polynomial.Chebyshev.interpolate(partial(_delays_s, observation), terms - 1, domain)
            return np.asarray(series(times_s))
    return _delays_s(observation, times_s)


def _delays_s(observation: Observation, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
    import erfa

    # The bare functions return a status where the wrapped ones would warn of a date in the future.
    leap_s, _ = erfa.ufunc.dat(*erfa.jd2cal(erfa.DJM0, observation.mjd()))
    day = erfa.DJM0 + observation.start_day
    utc = (observation.start_seconds + times_s) / SECONDS_PER_DAY
    tt = utc + (leap_s + erfa.TTMTAI) / SECONDS_PER_DAY
    x, y, z = site_m = np.array(observation.site_m)
    einstein_s = erfa.dtdb(day, tt, utc % 1, math.atan2(y, x), math.hypot(x, y) / 1e3, z / 1e3)

    _, earth, _ = erfa.ufunc.epv00(day, tt + einstein_s / SECONDS_PER_DAY)
    telescope_m = earth["p"] * erfa.DAU + site_m @ erfa.c2t00b(day, tt, day, utc, 0.0, 0.0)
    towards = erfa.s2c(*np.radians(np.array([observation.ra_deg, observation.dec_deg])))
    return np.asarray(leap_s + erfa.TTMTAI + einstein_s + telescope_m @ towards / erfa.CMPS)
