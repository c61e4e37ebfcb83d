"""Sky coordinates between degrees and the hours or degrees, minutes and seconds of headers."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray


def _from_sexagesimal(text: str, unit_deg: float, limit_deg: float) -> float | None:
    """Degrees from `[-]uu:mm:ss.s`, where one `u` is `unit_deg`; None unless it is within the limit."""
    try:
        parts = [abs(float(part)) for part in text.replace(":", " ").split()]
    except ValueError:
        return None
    # Rounding can give 60 seconds. More is some other notation, such as degrees in a SIGPROC header.
    if not 2 <= len(parts) <= 3 or max(parts[1:]) > 60:
        return None
    degrees = unit_deg * sum(part / 60**place for place, part in enumerate(parts))
    if not degrees <= limit_deg:
        return None
    return -degrees if text.lstrip().startswith("-") else degrees


def parse_ra(text: str) -> float | None:
    degrees = _from_sexagesimal(text, 15.0, 360.0)
    return None if degrees is None else degrees % 360


def parse_dec(text: str) -> float | None:
    return _from_sexagesimal(text, 1.0, 90.0)


def on_sky(ra_deg: float | None, dec_deg: float | None) -> tuple[float, float]:
    """Both NaN unless they are a position. Headers that have none often hold two zeros."""
    if ra_deg is None or dec_deg is None or ra_deg == dec_deg == 0:
        return math.nan, math.nan
    return (ra_deg % 360, dec_deg) if abs(ra_deg) <= 360 and abs(dec_deg) <= 90 else (math.nan, math.nan)


def direction(longitude_deg: ArrayLike, latitude_deg: ArrayLike) -> NDArray[np.float64]:
    """Unit vectors, (..., 3)."""
    longitude, latitude = np.radians(longitude_deg), np.radians(latitude_deg)
    across = np.cos(latitude)
    return np.array([across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)]).T


def separation_deg(directions: NDArray[np.float64], other: NDArray[np.float64]) -> NDArray[np.float64]:
    """From each of these unit vectors to one; good to 0.01 arcseconds."""
    return np.degrees(np.arccos(np.clip(directions @ other, -1, 1)))


def _to_sexagesimal(units: float) -> str:
    """`[-]uu:mm:ss.ssss` from hours or degrees."""
    minutes, ticks = divmod(round(abs(units) * 3600e4), 600_000)
    return f"{'-' if units < 0 else ''}{minutes // 60:02d}:{minutes % 60:02d}:{ticks / 1e4:07.4f}"


def format_ra(ra_deg: float) -> str:
    return _to_sexagesimal(ra_deg % 360 / 15).replace("24:00:00", "00:00:00")


def format_dec(dec_deg: float) -> str:
    return _to_sexagesimal(dec_deg)
