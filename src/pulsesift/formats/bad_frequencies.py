"""Frequencies that a periodicity search is to ignore: a user's list, or PRESTO's .birds or .zaplist."""

import os
import re
from itertools import takewhile
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.text import NUMBER, at_line, lines_of, number, quoted, whole_number

MAX_RANGES = 1_000_000
_MAX_HZ = 1e9
# The Earth's greatest speed, in its orbit and turning, over that of light.
_DOPPLER = 1.03e-4
# Under this a range may reach down to zero, as one against red noise does.
_SLOW_HZ = 1.0
# A spreadsheet's #VALUE! or #N/A stands for a number that is missing.
_COMMENT = re.compile(r"#(?![A-Z/0]+!|NAME\?|N/A).*")
_NOTE = re.compile(r"(?!([kmg]hz|m?s|nan|inf|n/a)$)[^\W\d]", re.IGNORECASE)
_BARYCENTRIC = re.compile(r"B(?=[\s,;]*[\d.])")
_CATALOGUED = re.compile(r"P[\s,;]+[JB]?\d")
_OTHER_COLUMNS = re.compile(r"\W*(period|width|low|min)(\b|_)|.*[(\[_](ms|s|khz|mhz)\b", re.IGNORECASE)
_DIGITS_AROUND_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def read_bad_frequencies(path: str | os.PathLike[str]) -> list[tuple[float, float]]:
    """(low, high) in Hz, in the file's order, from lines of `frequency [width [harmonics [grow [bary]]]]`.

    A width is the full one. A barycentric range is widened by all that the Earth's motion can shift it.
    `InputError` names the file and the line.
    """
    ranges: list[tuple[float, float]] = []
    with lines_of(Path(path)) as lines:
        bare = ((count, _COMMENT.sub("", line.replace('"', "")).strip()) for count, line in lines)
        rows = [(count, row) for count, row in bare if row.strip(",; \t")]
        # Whether something in the file shows that 50,1 is two columns.
        commas_divide = any(re.search(r"(?i)\.\d+,|,\s*\d*\.|^freq[^;\t]*,\s*width", row) for _, row in rows)
        for count, row in rows:
            with at_line(count):
                if _CATALOGUED.match(row):
                    raise InputError("a P line needs a pulsar catalogue; give the pulsar's frequency instead")
                is_barycentric = bool(_BARYCENTRIC.match(row))
                row = row[1:].lstrip(",; \t") if is_barycentric else row
                if ranges or not _is_title(row):
                    ranges += _ranges(_cells(row, commas_divide), is_barycentric, MAX_RANGES - len(ranges))
                elif _OTHER_COLUMNS.match(row):
                    raise InputError(f"the columns must be frequency and width in Hz, not {quoted(row)}")
        if rows and not ranges:
            raise InputError("lists no frequencies")
    return ranges


def _is_title(row: str) -> bool:
    """Words, as opposed to numbers of which the first is mistyped."""
    first, *rest = re.split(r"[\s,;]+", row.strip(",; \t"))
    if NUMBER.match(first) or first.startswith("#"):
        return False
    return not all(map(NUMBER.fullmatch, rest)) if rest else not re.search(r"\d", first)


def _cells(row: str, commas_divide: bool) -> list[str]:
    row = re.sub(r"(?i)(?<=\d) ?hz\b", "", row).rstrip(",; \t")
    cells = re.split(r"\s*;\s*" if ";" in row else r"\s+", row)
    has_dividing_comma = any(cell.strip(",") != cell or cell.count(",") > 1 for cell in cells)
    if ";" not in row and (len(cells) == 1 or has_dividing_comma):
        if _DIGITS_AROUND_COMMA.fullmatch(row) and not commas_divide:
            raise InputError(f"{quoted(row)} may be one number or two; write a decimal point or a space")
        return re.split(r"\s*,\s*|\s+", row)
    # Something else divides the columns, so a comma is inside a number.
    if doubtful := next(filter(_THOUSANDS.fullmatch, cells), None):
        raise InputError(f"the comma in {quoted(doubtful)} may mark decimals or thousands; use a point")
    return [cell.replace(",", ".") if _DIGITS_AROUND_COMMA.fullmatch(cell) else cell for cell in cells]


def _ranges(cells: list[str], is_barycentric: bool, room: int) -> list[tuple[float, float]]:
    defaults = ["", "0", "1", "0", "0"]
    # Words after the width are a note, unless they may be a unit or a missing number.
    cells = cells[:2] + list(takewhile(lambda cell: not _NOTE.match(cell), cells[2:]))
    if len(cells) > len(defaults):
        raise InputError(f"has {len(cells)} columns; give one frequency a line, and then its width")
    cells = cells + defaults[len(cells) :]
    freq_hz, width_hz = number(cells[0], "the frequency"), number(cells[1], "the width")
    harmonics = whole_number(cells[2], "the number of harmonics")
    grows, bary = whole_number(cells[3], "the grow flag"), whole_number(cells[4], "the barycentric flag")
    if min(freq_hz, width_hz) < 0 or not 0 < freq_hz + width_hz <= _MAX_HZ:
        raise InputError(
            f"the frequency must be above 0 and up to {_MAX_HZ:g} Hz, and the width not negative"
        )
    if width_hz >= freq_hz >= _SLOW_HZ:
        raise InputError(f"{width_hz:g} is too large for the width at {freq_hz:g} Hz; is it a frequency?")
    if not harmonics or max(grows, bary) > 1:
        raise InputError("after the width come the number of harmonics, from 1, and two flags of 0 or 1")
    if harmonics > room:
        raise InputError(f"makes more than {MAX_RANGES:,} ranges")
    ranges = []
    for harmonic in range(1, harmonics + 1):
        centre_hz = freq_hz * harmonic
        half_hz = width_hz * (harmonic if grows else 1) / 2
        half_hz += _DOPPLER * centre_hz if is_barycentric or bary else 0.0
        ranges.append((max(centre_hz - half_hz, 0.0), centre_hz + half_hz))
    return ranges
