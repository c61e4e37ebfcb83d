"""Dates and positions as others write them."""

import math
from datetime import datetime, timedelta

import erfa

MJD_ZERO = datetime(1858, 11, 17)


def date_of(mjd: float) -> datetime:
    return MJD_ZERO + timedelta(days=mjd)


def galactic_deg(ra_deg: float, dec_deg: float) -> tuple[float, float]:
    longitude, latitude = erfa.icrs2g(math.radians(ra_deg), math.radians(dec_deg))
    return math.degrees(longitude), math.degrees(latitude)
