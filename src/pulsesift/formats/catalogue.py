"""Known sources, from ATNF's psrcat.db or a user's CSV table."""

import math
import os
import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.formats.angles import direction, parse_dec, parse_ra
from pulsesift.formats.catalogue_records import FLUX_KEY, Record, Value, records_of
from pulsesift.formats.text import NUMBER, at_line, lines_of, number, quoted
from pulsesift.observation import SECONDS_PER_DAY

SOURCE = np.dtype(
    [
        ("direction", "f8", 3),
        ("position_err_deg", "f8"),
        ("dm", "f8"),
        ("dm_err", "f8"),
        ("period_s", "f8"),
        ("period_err_s", "f8"),
        ("pdot", "f8"),
        ("epoch_mjd", "f8"),
        ("orbit_v_over_c", "f8"),
        ("flux_mjy", "f8"),
    ]
)
"""A J2000 unit vector, a barycentric period, and the flux density at 1400 MHz.

An unknown direction, DM, period or epoch is NaN; any other unknown is zero.
"""
MAX_SOURCES = 100_000

# A larger DM is a misplaced column, and a larger derivative is in units of 1e-15.
_MAX_DM, _MAX_PDOT = 1e5, 1e-4
_OBLIQUITY = math.radians(84381.406 / 3600)
_SPECTRAL_INDEX = -1.6
_UNSOLVED_ORBIT_V_OVER_C = 3e-4
_ROUGHEST = 0.01
"""A period of 0.5 or a DM of 30 has more likely lost its zeros than been rounded that far."""
_NAME = re.compile(r"\w.{0,79}")


@dataclass(frozen=True, eq=False)
class Catalogue:
    names: tuple[str, ...] = field(repr=False)
    """B1950 names where there are any, as is usual."""
    other_names: tuple[str, ...] = field(repr=False)
    sources: NDArray[np.void] = field(repr=False)
    """(source,) of `SOURCE`."""


def read_catalogue(path: str | os.PathLike[str]) -> Catalogue:
    """The format is told by content, and may be gzipped. `InputError` names the file and the line."""
    with lines_of(Path(path), unpacks=True) as lines:
        records = list(islice(records_of(lines), MAX_SOURCES + 1))
        if len(records) > MAX_SOURCES:
            raise InputError(f"lists more than the {MAX_SOURCES:,} sources that a catalogue may have")
        if not records:
            raise InputError("lists no sources")
        names = [(_name(record.get("PSRB") or record["PSRJ"]), _name(record["PSRJ"])) for record in records]
        usual, other = zip(*names, strict=True)
        return Catalogue(usual, other, np.array(list(map(_source, records)), SOURCE))


def _name(value: Value) -> str:
    name = " ".join(value.text.split())
    # The first character also keeps a spreadsheet from taking the name for a formula.
    if not (_NAME.fullmatch(name) and name.isprintable()):
        raise InputError(
            f"line {value.line}: the name {quoted(name)} is not 1 to 80 printable characters"
            " that start with a letter or digit"
        )
    return name


def _source(record: Record) -> tuple[object, ...]:
    dm = _number(record, "DM", lowest=0, highest=_MAX_DM)
    period_s, period_err_s, pdot = _spin(record)
    return (
        *_position(record),
        dm,
        _number(record, "DM_ERR", _error(record["DM"], dm) if "DM" in record else 0.0, lowest=0),
        period_s,
        period_err_s,
        pdot,
        _number(record, "PEPOCH"),
        _orbit_v_over_c(record),
        _flux_mjy(record),
    )


def _number(
    record: Record, key: str, otherwise: float = math.nan, lowest: float = -1e12, highest: float = 1e12
) -> float:
    if key not in record:
        return otherwise
    with at_line(record[key].line):
        if not lowest <= (value := number(record[key].text, key)) <= highest:
            raise InputError(f"{key} is {value:g}, not between {lowest:g} and {highest:g}")
    return value


def _last_digit(text: str) -> float:
    mantissa, _, exponent = text.lower().replace("d", "e").partition("e")
    place = min(int(exponent[:5] or 0) - len(mantissa.partition(".")[2]), 12)
    return float(f"1e{place}")


def _error(value: Value, size: float) -> float:
    """As quoted, or else from the rounding."""
    digit = _last_digit(value.text)
    return abs(number(value.error, "the error")) * digit if value.error else min(digit, _ROUGHEST * size)


def _spin(record: Record) -> tuple[float, float, float]:
    """The period, its error and its derivative."""
    key = next((key for key in ("F0", "P0", "P0_MS") if key in record), None)
    if key is None:
        return math.nan, 0.0, 0.0
    given = _number(record, key, lowest=1e-6, highest=1e8)
    period_s = {"F0": 1 / given, "P0": given, "P0_MS": given / 1e3}[key]
    pdot = _number(record, "P1", -_number(record, "F1", 0.0) * period_s**2, -_MAX_PDOT, _MAX_PDOT)
    return period_s, _error(record[key], given) / given * period_s, pdot


def _position(record: Record) -> tuple[NDArray[np.float64], float]:
    """A unit vector, and its error in degrees."""
    if "ELONG" in record and "ELAT" in record and "RAJ" not in record:
        (longitude, longitude_err), (latitude, latitude_err) = _angle(record, "ELONG"), _angle(record, "ELAT")
        x, y, z = direction(longitude, latitude)
        cos, sin = math.cos(_OBLIQUITY), math.sin(_OBLIQUITY)
        vector = np.array([x, y * cos - z * sin, y * sin + z * cos])
    else:
        longitude, longitude_err = _angle(record, "RAJ" if "RAJ" in record else "RAJD")
        latitude, latitude_err = _angle(record, "DECJ" if "DECJ" in record else "DECJD")
        if math.isnan(longitude) != math.isnan(latitude):
            raise InputError(f"line {record['PSRJ'].line}: has only one of RA and Dec")
        vector = direction(longitude, latitude)
    return vector, math.hypot(longitude_err * math.hypot(*np.nan_to_num(vector[:2])), latitude_err)


def _angle(record: Record, key: str) -> tuple[float, float]:
    """Degrees and their error."""
    if key not in record:
        return math.nan, 0.0
    value = record[key]
    digits = abs(number(value.error or "1", "the error"))
    if key not in ("RAJ", "DECJ"):
        limit = 90 if key in ("ELAT", "DECJD") else 360
        degrees = _number(record, key, lowest=-limit, highest=limit)
        return degrees, digits * _last_digit(value.text) if value.error else 0.0
    parts = re.sub(r"[:hdms°'\"\u2019\u201d\u2032\u2033]", " ", value.text.lower()).split()
    # A rough position stops at the degrees or minutes.
    angle = (parse_ra if key == "RAJ" else parse_dec)(" ".join(parts + ["0"] * (len(parts) == 1)))
    if angle is None or not all(map(NUMBER.fullmatch, parts)) or (key == "RAJ" and parts[0][0] == "-"):
        form = "hh:mm:ss" if key == "RAJ" else "dd:mm:ss"
        raise InputError(f"line {value.line}: {key} is {quoted(value.text)}, not {form}")
    return angle, digits * _last_digit(parts[-1]) * (15 if key == "RAJ" else 1) / 60 ** (len(parts) - 1)


def _orbit_v_over_c(record: Record) -> float:
    """The greatest speed along the line of sight, wherever periastron lies."""
    orbit_hz = _number(record, "FB0", 1 / SECONDS_PER_DAY / _number(record, "PB", lowest=1e-6))
    eccentricity = _number(record, "ECC", 0.0, -0.9999, 0.9999)
    speed = 2 * math.pi * orbit_hz * _number(record, "A1", lowest=0)
    if math.isnan(speed):
        return _UNSOLVED_ORBIT_V_OVER_C * any(key in record for key in ("BINARY", "BINCOMP", "PB", "A1"))
    return speed * math.sqrt((1 + abs(eccentricity)) / (1 - abs(eccentricity)))


def _flux_mjy(record: Record) -> float:
    """Scaled from the nearest frequency at which one is given."""
    freqs_mhz = [int(key[1:]) for key in record if FLUX_KEY.fullmatch(key)]
    if not freqs_mhz:
        return 0.0
    nearest = min(freqs_mhz, key=lambda freq_mhz: abs(math.log(freq_mhz / 1400)))
    return _number(record, f"S{nearest}", lowest=0) * (1400 / nearest) ** _SPECTRAL_INDEX
