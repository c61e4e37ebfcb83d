"""Known sources, from ATNF's psrcat.db or a user's CSV table."""

import csv
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.formats.angles import direction, parse_dec, parse_ra
from pulsesift.formats.text import NUMBER, Lines, at_line, lines_of, number, quoted, table_header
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

_OBLIQUITY = math.radians(84381.406 / 3600)
_SPECTRAL_INDEX = -1.6
_UNSOLVED_ORBIT_V_OVER_C = 3e-4
_ROUGHEST = 0.01
"""A period of 0.5 or a DM of 30 has more likely lost its zeros than been rounded that far."""
_NAME = re.compile(r"\w.{0,79}")
_FLUX = re.compile(r"S[1-9]\d{1,4}")
_PSRCAT_NAME = re.compile(r"PSRJ\s+J\d")
_PSRCAT_KEYS = re.compile(
    rf"PSR[JB]|RAJ|DECJ|ELONG|ELAT|DM|[PF][01]|PEPOCH|BINARY|BINCOMP|PB|FB0|A1|ECC|{_FLUX.pattern}"
)
_COLUMNS = {
    "PSRJ": r"(source|pulsar|psr|j)?name|source|pulsar|psrj?",
    "PSRB": r"psrb|bname",
    "RAJ": r"(ra|rightascension)(j|j?2000)?(hms|hhmmss)?",
    "DECJ": r"(de|dec|decl|declination)(j|j?2000)?(dms|ddmmss)?",
    "RAJD": r"(ra|rightascension)(j|j?2000)?(d|deg|degrees)",
    "DECJD": r"(de|dec|decl|declination)(j|j?2000)?(d|deg|degrees)",
    "DM": r"(dm|dispersionmeasure)(pccm3|cm3pc|pccc)?",
    "DM_ERR": r"dmerr(or)?",
    "P0": r"(p0?|period)(s|sec|seconds)?",
    "P0_MS": r"(p0?|period)ms",
    "F0": r"f0(hz)?",
    "P1": r"(p1|pdot)(ss)?",
    "S1400": r"s1400(mjy)?",
    "F1": r"f1(hzs|s2)?",
    "PEPOCH": r"pepoch(mjd)?",
    "PB": r"pb(d|days)?",
    "A1": r"a1(lts|ltsec)?",
    "ECC": r"ecc",
}
_BLANK = re.compile(r"[-*?]*|nan|n/?a|none|null", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Catalogue:
    names: tuple[str, ...] = field(repr=False)
    """B1950 names where there are any, as is usual."""
    other_names: tuple[str, ...] = field(repr=False)
    sources: NDArray[np.void] = field(repr=False)
    """(source,) of `SOURCE`."""


@dataclass(frozen=True)
class _Value:
    line: int
    text: str
    error: str = ""
    """In units of the last digit of `text`."""


_Record = dict[str, _Value]
"""By psrcat's names of the parameters."""


def read_catalogue(path: str | os.PathLike[str]) -> Catalogue:
    """The format is told by content, and may be gzipped. `InputError` names the file and the line."""
    with lines_of(Path(path), unpacks=True) as lines:
        is_psrcat = any(_PSRCAT_NAME.match(line) for _, line in lines)
        records = list(_psrcat(lines) if is_psrcat else _table(lines))
        if not records:
            raise InputError("lists no sources")
        names = [(_name(record.get("PSRB") or record["PSRJ"]), _name(record["PSRJ"])) for record in records]
        usual, other = zip(*names, strict=True)
        return Catalogue(usual, other, np.array(list(map(_source, records)), SOURCE))


def _psrcat(lines: Lines) -> Iterator[_Record]:
    """Lines of `KEY value [error] [reference]`. Where a key is repeated, the first is the one in use."""
    record: _Record = {}
    for count, line in lines:
        key, text, error, *_ = *line.split(), "", ""
        if key.startswith("@") and record:
            if "PSRJ" not in record:
                raise InputError(f"line {count}: ends a record that has no PSRJ")
            yield record
            record = {}
        elif key == "PSRJ" and key in record:
            raise InputError(f"line {count}: a line that starts with @ must end the record before")
        elif _PSRCAT_KEYS.fullmatch(key):
            record.setdefault(key, _Value(count, text, error if NUMBER.fullmatch(error) else ""))
    if record:
        raise InputError("is cut short: no line that starts with @ ends its last record")


def _table(lines: Lines) -> Iterator[_Record]:
    try:
        found = table_header(
            (line for _, line in lines),
            _key,
            lambda keys: "PSRJ" in keys and {"DM", "P0", "P0_MS", "F0"} & {*keys},
        )
        if not found:
            raise InputError("is neither psrcat.db nor a table with the columns name and dm or period_s")
        above, separator, keys = found
        for heading in next(csv.reader([lines[above - 1][1]], delimiter=separator, skipinitialspace=True)):
            if not _key(heading) and (key := _key(re.split(r"[(\[]", heading)[0])):
                raise InputError(f"the column {quoted(heading)} has a unit that is not known for {key}")
        body = [(count, line) for count, line in lines[above:] if not line.startswith("#")]
        rows = csv.reader(
            (f"{line}\n" for _, line in body), delimiter=separator, skipinitialspace=True, strict=True
        )
        for row in rows:
            count, cells = body[rows.line_num - 1][0], [cell.strip() for cell in row]
            is_units = all(not cell or cell.startswith("(") for cell in cells)
            if not (is_units or list(map(_key, cells)) == keys):
                with at_line(count):
                    yield _row(count, keys, cells, has_decimal_commas=separator != ",")
    except csv.Error as error:
        raise InputError(f"is not a well-formed table ({error})") from None


def _key(heading: str) -> str:
    plain = re.sub(r"[^a-z\d]", "", heading.lower().replace("³", "3"))
    return next((key for key, pattern in _COLUMNS.items() if re.fullmatch(pattern, plain)), "")


def _row(count: int, keys: list[str], cells: list[str], has_decimal_commas: bool) -> _Record:
    if any(cells[len(keys) :]):
        raise InputError(f"has {len(cells)} columns under a heading of {len(keys)}")
    record: _Record = {}
    for key, cell in zip(keys, cells, strict=False):
        if key and not _BLANK.fullmatch(cell):
            if not key.startswith("PSR"):
                cell = (cell.replace(",", ".") if has_decimal_commas else cell).replace("\N{MINUS SIGN}", "-")
            record.setdefault(key, _Value(count, cell))
    if "PSRJ" not in record:
        raise InputError("has no name")
    for key in ("RAJ", "DECJ"):
        if key in record and NUMBER.fullmatch(text := record[key].text):
            if key == "RAJ" and 0 < number(text, "RA") <= 24:
                raise InputError(
                    f"an RA of {text} may be hours or degrees; give hh:mm:ss, or name the column ra_deg"
                )
            record.setdefault(f"{key}D", record.pop(key))
    return record


def _name(value: _Value) -> str:
    name = " ".join(value.text.split())
    # The first character also keeps a spreadsheet from taking the name for a formula.
    if not (_NAME.fullmatch(name) and name.isprintable()):
        raise InputError(
            f"line {value.line}: the name {quoted(name)} is not 1 to 80 printable characters"
            " that start with a letter or digit"
        )
    return name


def _source(record: _Record) -> tuple[object, ...]:
    dm = _number(record, "DM", lowest=0)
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
    record: _Record, key: str, otherwise: float = math.nan, lowest: float = -1e12, highest: float = 1e12
) -> float:
    if key not in record:
        return otherwise
    with at_line(record[key].line):
        if not lowest <= (value := number(record[key].text, key)) <= highest:
            raise InputError(f"{key} is {value:g}, not between {lowest:g} and {highest:g}")
    return value


def _last_digit(text: str) -> float:
    mantissa, _, exponent = text.lower().replace("d", "e").partition("e")
    return float(f"1e{int(exponent[:5] or 0) - len(mantissa.partition('.')[2])}")


def _error(value: _Value, size: float) -> float:
    """As quoted, or else from the rounding."""
    digit = _last_digit(value.text)
    return abs(number(value.error, "the error")) * digit if value.error else min(digit, _ROUGHEST * size)


def _spin(record: _Record) -> tuple[float, float, float]:
    """The period, its error and its derivative."""
    key = next((key for key in ("F0", "P0", "P0_MS") if key in record), None)
    if key is None:
        return math.nan, 0.0, 0.0
    given = _number(record, key, lowest=1e-6, highest=1e8)
    period_s = {"F0": 1 / given, "P0": given, "P0_MS": given / 1e3}[key]
    pdot = _number(record, "P1", -_number(record, "F1", 0.0) * period_s**2)
    return period_s, _error(record[key], given) / given * period_s, pdot


def _position(record: _Record) -> tuple[NDArray[np.float64], float]:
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


def _angle(record: _Record, key: str) -> tuple[float, float]:
    """Degrees and their error."""
    if key not in record:
        return math.nan, 0.0
    value = record[key]
    digits = abs(number(value.error or "1", "the error"))
    if key not in ("RAJ", "DECJ"):
        limit = 90 if key in ("ELAT", "DECJD") else 360
        return _number(record, key, lowest=-limit, highest=limit), digits * _last_digit(value.text) * bool(
            value.error
        )
    parts = re.sub(r"[:hdms°'\"]", " ", value.text).split()
    # A rough position stops at the degrees or minutes.
    degrees = (parse_ra if key == "RAJ" else parse_dec)(" ".join(parts + ["0"] * (len(parts) == 1)))
    if degrees is None or not all(map(NUMBER.fullmatch, parts)) or (key == "RAJ" and parts[0][0] == "-"):
        form = "hh:mm:ss" if key == "RAJ" else "dd:mm:ss"
        raise InputError(f"line {value.line}: {key} is {quoted(value.text)}, not {form}")
    return degrees, digits * _last_digit(parts[-1]) * (15 if key == "RAJ" else 1) / 60 ** (len(parts) - 1)


def _orbit_v_over_c(record: _Record) -> float:
    """The greatest speed along the line of sight, wherever periastron lies."""
    orbit_hz = _number(record, "FB0", 1 / SECONDS_PER_DAY / _number(record, "PB", lowest=1e-6))
    eccentricity = _number(record, "ECC", 0.0, -0.9999, 0.9999)
    speed = 2 * math.pi * orbit_hz * _number(record, "A1", lowest=0)
    if math.isnan(speed):
        return _UNSOLVED_ORBIT_V_OVER_C * any(key in record for key in ("BINARY", "BINCOMP", "PB", "A1"))
    return speed * math.sqrt((1 + abs(eccentricity)) / (1 - abs(eccentricity)))


def _flux_mjy(record: _Record) -> float:
    """Scaled from the nearest frequency at which one is given."""
    freqs_mhz = [int(key[1:]) for key in record if _FLUX.fullmatch(key)]
    if not freqs_mhz:
        return 0.0
    nearest = min(freqs_mhz, key=lambda freq_mhz: abs(math.log(freq_mhz / 1400)))
    return _number(record, f"S{nearest}", lowest=0) * (1400 / nearest) ** _SPECTRAL_INDEX
