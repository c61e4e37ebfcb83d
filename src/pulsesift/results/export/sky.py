"""Positions as others write them."""

import math

import erfa

from pulsesift.formats.angles import on_sky


def position_deg(ra_deg: float | None, dec_deg: float | None) -> tuple[float, float] | None:
    """None also for the two zeros of a header that has no position."""
    position = on_sky(ra_deg, dec_deg)
    return None if math.isnan(position[0]) else position


def galactic_deg(ra_deg: float, dec_deg: float) -> tuple[float, float]:
    longitude, latitude = erfa.icrs2g(math.radians(ra_deg), math.radians(dec_deg))
    return math.degrees(longitude), math.degrees(latitude)
