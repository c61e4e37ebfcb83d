"""The ephemeris of an isolated pulsar, as tempo and tempo2 keep it."""

import math
import re
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.ephemerides.listed import Listed, checked
from pulsesift.formats.files import one_line
from pulsesift.formats.table import with_point
from pulsesift.formats.text import Lines, at_line, number, quoted
from pulsesift.formats.timing import DM_PER_TIMING_DM, Terms, reciprocal

# TCB runs faster than TDB by this fraction, and the two agreed at this date (IAU 2006, Resolution B3).
_TCB_RATE = 1.550519768e-8
_TCB_ORIGIN_MJD = 43144.0003725
# No pulsar's period changes this fast, so a larger P1 is probably in tempo's old unit of 1e-15.
_MAX_PDOT = 1e-7
_ORBIT_KEYS = ("BINARY", "PB", "FB0", "A1")
_SYNONYMS = {"F": "F0", "P": "P0", "PDOT": "P1", "PSRJ": "PSR", "PSRB": "PSR"}
_KEYS = ("F0", "F1", "F2", "P0", "P1", "P2", "DM", "PEPOCH", "UNITS", "EPHVER")
_TELLING_KEYS = ("F0", "P0", "PSR", "PEPOCH")
_KEY = re.compile(r"\s*+(\w++)\s*+([=:,;]?)(.*)")


def is_par(lines: Lines) -> bool:
    entries = (_entry(line) for _, line in lines)
    return any(key in _TELLING_KEYS and re.match(r"[JB+]?[\d.]", word) for key, word in entries)


def _entry(line: str) -> tuple[str, str]:
    """The key and its value. People also put a sign between them, and a spreadsheet its separator."""
    if not (match := _KEY.match(line.split("#")[0].replace('"', ""))):
        return "", ""
    key, separator, rest = match.groups()
    words = (rest.split(separator)[0] if separator in (",", ";") else rest).split()
    return _SYNONYMS.get(key.upper(), key.upper()), words[0] if words else ""


def read_par(path: Path, lines: Lines) -> Listed:
    values: dict[str, float] = {}
    name, units = path.stem, ""
    for count, line in lines:
        key, word = _entry(line)
        with at_line(count):
            if key in _ORBIT_KEYS:
                raise InputError(f"{key} describes a binary orbit; only isolated pulsars can be folded")
            if key == "PSR":
                name = one_line(word.encode()) or name
            elif key == "UNITS":
                if (units := word.upper()) not in ("TDB", "TCB", "SI"):
                    raise InputError(f"UNITS {quoted(word)} is neither TDB nor TCB")
            elif key in _KEYS:
                # Between spaces, 50,1 may be a value and its flag.
                value = number(with_point(word) if ";" in line else word, key)
                if values.setdefault(key, value) != value:
                    raise InputError(f"{key} is given twice")
    f, fdot, fddot = _spin(values)
    epoch_mjd = values.get("PEPOCH")
    if epoch_mjd is None and (fdot or fddot):
        raise InputError("has a derivative of the spin but no PEPOCH")
    # tempo2 marks its files with EPHVER 5, and means TCB unless it says otherwise.
    if units in ("TCB", "SI") or (not units and values.get("EPHVER") == 5):
        rate = 1 - _TCB_RATE
        f, fdot, fddot = f / rate, fdot / rate**2, fddot / rate**3
        epoch_mjd = epoch_mjd and epoch_mjd - _TCB_RATE * (epoch_mjd - _TCB_ORIGIN_MJD)
    return checked((f, fdot, fddot), values.get("DM", math.nan) * DM_PER_TIMING_DM, epoch_mjd, True, name)


def _spin(values: dict[str, float]) -> Terms:
    """Each term from the frequency's key if that is there, else from the period's."""
    if values.get("F0", values.get("P0", 0.0)) <= 0:
        raise InputError("has no positive F0 or P0")
    if "F1" not in values and abs(values.get("P1", 0.0)) > _MAX_PDOT:
        raise InputError(f"P1 of {values['P1']:g} may be in units of 1e-15; give it in s/s, or give F1")
    period_s = 1 / values["F0"] if "F0" in values else values["P0"]
    f, fdot, fddot = reciprocal((period_s, values.get("P1", 0.0), values.get("P2", 0.0)))
    return values.get("F0", f), values.get("F1", fdot), values.get("F2", fddot if "P2" in values else 0.0)
