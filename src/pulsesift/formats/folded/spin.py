"""The folding period of a PSRFITS archive that has no PERIOD column."""

import math
from io import FileIO

import numpy as np

from pulsesift.errors import InputError
from pulsesift.formats.files import one_line, read_bytes
from pulsesift.formats.fits import Header, Table
from pulsesift.observation import SECONDS_PER_DAY

_MAX_TEXT_BYTES = 1 << 22
_MAX_ROWS = 10_000


def predicted_period_s(file: FileIO, size: int, tables: dict[str, Header], mjd: float) -> float:
    """From the first of the archive's predictors and ephemeris that gives one; NaN if none does."""
    for name, frequency_hz in (("T2PREDICT", _chebyshev), ("POLYCO", _polyco), ("PSRPARAM", _ephemeris)):
        if name in tables and tables[name].count("NAXIS2"):
            if tables[name].next_position() > size or tables[name].count("NAXIS2") > _MAX_ROWS:
                raise InputError(f"{name} table is cut short or has more than {_MAX_ROWS:,} rows")
            if 0 < (frequency := frequency_hz(file, tables[name], mjd)) < math.inf:
                return 1 / frequency
    return math.nan


def _lines(file: FileIO, header: Header) -> list[tuple[str, list[float]]]:
    """Each row of a text table as its first word and the numbers that follow it."""
    nrows, width = header.count("NAXIS2"), header.count("NAXIS1")
    if nrows * width > _MAX_TEXT_BYTES:
        raise InputError(f"{header.text('EXTNAME')} table is larger than {_MAX_TEXT_BYTES >> 20} MiB")
    rows = read_bytes(file, header.data_position, nrows * width).reshape(nrows, width)
    lines = (one_line(row.tobytes()).upper().split() for row in rows)
    return [(words[0], [_number(word) for word in words[1:]]) for words in lines if len(words) > 1]


def _number(word: str) -> float:
    try:
        return float(word.replace("D", "E"))
    except ValueError:
        return math.nan


def _chebyshev(file: FileIO, header: Header, mjd: float) -> float:
    """tempo2's phase is a Chebyshev series in time and frequency, of which the middle of the band is used."""
    segments: list[tuple[list[float], list[float]]] = []
    per_term = 1.0
    for key, numbers in _lines(file, header):
        if key == "TIME_RANGE" and len(numbers) == 2:
            segments.append((numbers, []))
        elif key == "NCOEFF_FREQ":
            per_term = numbers[0]
        elif key == "COEFFS" and segments:
            segments[-1][1].extend(numbers)
    if not segments or not 1 <= per_term <= _MAX_ROWS:
        return math.nan
    (start, end), numbers = min(segments, key=lambda segment: abs(sum(segment[0]) / 2 - mjd))
    if not numbers or len(numbers) % int(per_term) or len(numbers) > _MAX_ROWS or not start < end:
        return math.nan
    series = np.reshape(numbers, (-1, int(per_term)))
    # The first term along each axis counts half; along time it has no slope.
    series[:, 0] /= 2
    chebyshev = np.polynomial.chebyshev
    slope = chebyshev.chebder(chebyshev.chebval(0.0, series.T))
    moment = np.clip(2 * (mjd - start) / (end - start) - 1, -1, 1)
    return float(chebyshev.chebval(moment, slope)) * 2 / ((end - start) * SECONDS_PER_DAY)


def _polyco(file: FileIO, header: Header, mjd: float) -> float:
    """tempo's phase is REF_F0 times the time, plus a polynomial in minutes from REF_MJD."""
    table = Table(header)
    epochs = np.array([table.scalar(file, row, "REF_MJD") for row in range(header.count("NAXIS2"))])
    row = int(np.argmin(np.abs(epochs - mjd)))
    frequency = table.scalar(file, row, "REF_F0")
    minutes = (mjd - epochs[row]) * SECONDS_PER_DAY / 60
    count = min(table.numbers_in("COEFF"), table.scalar(file, row, "NCOEF"), _MAX_ROWS)
    # Outside its span the polynomial runs wild.
    if count >= 2 and abs(minutes) <= table.scalar(file, row, "NSPAN"):
        phase = np.polynomial.Polynomial(table.read(file, row, "COEFF", int(count)).astype(np.float64))
        frequency += float(phase.deriv()(minutes)) / 60
    return frequency


def _ephemeris(file: FileIO, header: Header, mjd: float) -> float:
    """The barycentric spin, which differs from the observed by the Doppler shifts of Earth and any orbit."""
    values = {key: numbers[0] for key, numbers in _lines(file, header)}
    elapsed_s = (mjd - values.get("PEPOCH", mjd)) * SECONDS_PER_DAY
    if "F0" in values:
        return values["F0"] + values.get("F1", 0.0) * elapsed_s
    return 1 / (values.get("P0") or values.get("P") or math.nan)
