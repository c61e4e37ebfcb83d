"""Frequencies that a periodicity search is to ignore: a user's list, or PRESTO's .birds or .zaplist."""

import os
import re
from itertools import takewhile
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.table import rows_of
from pulsesift.formats.text import NUMBER, at_line, lines_of, number, quoted, whole_number

MAX_RANGES = 1_000_000
_MAX_HZ = 1e9
# The Earth's greatest speed, in its orbit and turning, over that of light.
_DOPPLER = 1.03e-4
# Under this a range may reach down to zero, as one against red noise does.
_SLOW_HZ = 1.0
_NOTE = re.compile(r"(?!([kmg]hz|m?s|nan|inf|n/a)$)[^\W\d]", re.IGNORECASE)
_BARYCENTRIC = re.compile(r"[Bb]([\d.][\d.e+-]*)?")
_CATALOGUED = re.compile(r"[Pp] [JB]?\d")
_HERTZ = re.compile(r"(?:^|(?<=\d)\s?|[\s_]|(?=[(\[]))[(\[]?hz[)\]]?$", re.IGNORECASE)
_HEADINGS = {
    "frequency": r"freq(uency)?|f0?|cent(re|er)",
    "width": r"(band)?width|bw",
    "harmonics": r"n?(um)?harm(onic)?s?",
    "grow": r"grow",
    "bary": r"bary(centric)?",
    "": r"id|name|source|notes?|comments?|power|sigma|snr?|amp(litude)?",
}
"""In the order of a file that has none. The last are not used."""
_DEFAULTS = {"frequency": "", "width": "0", "harmonics": "1", "grow": "0", "bary": "0"}
_OTHER_COLUMNS = re.compile(r"\W*(period|width|low|min)(\b|_)|.*[(\[_](ms|s|khz|mhz)\b", re.IGNORECASE)


def read_bad_frequencies(path: str | os.PathLike[str]) -> list[tuple[float, float]]:
    """(low, high) in Hz, in the file's order, from lines of `frequency [width [harmonics [grow [bary]]]]`.

    A width is the full one. A barycentric range is widened by all that the Earth's motion can shift it.
    `InputError` names the file and the line.
    """
    ranges: list[tuple[float, float]] = []
    with lines_of(Path(path)) as lines:
        rows, columns = list(rows_of(lines)), None
        for count, cells in rows:
            with at_line(count):
                if _CATALOGUED.match(" ".join(cells)):
                    raise InputError("a P line needs a pulsar catalogue; give the pulsar's frequency instead")
                # The unit may be part of a cell, or a word of its own.
                cells = [_HERTZ.sub("", cell) for cell in cells if not _HERTZ.match(cell)] or [""]
                if is_barycentric := _BARYCENTRIC.fullmatch(cells[0]):
                    cells = [cells[0][1:], *cells[1:]] if is_barycentric[1] else cells[1:] or [""]
                if not ranges and _is_title(cells) and not (columns and any(map(NUMBER.match, cells))):
                    columns = _columns(cells) or columns
                else:
                    ranges += _ranges(_named(cells, columns), bool(is_barycentric), MAX_RANGES - len(ranges))
        if rows and not ranges:
            raise InputError("lists no frequencies")
    return ranges


def _is_title(cells: list[str]) -> bool:
    """Words, as opposed to numbers of which the first is mistyped."""
    first, *rest = " ".join(cells).split() or [""]
    if NUMBER.match(first) or first.startswith("#"):
        return False
    return not all(map(NUMBER.fullmatch, rest)) if rest else not re.search(r"\d", first)


def _columns(title: list[str]) -> list[str] | None:
    """Their meanings, if a title names them all. Otherwise they must be in the usual order."""
    meanings = [_meaning(heading) for heading in title]
    if "frequency" in meanings and None not in meanings:
        return [meaning or "" for meaning in meanings]
    if _OTHER_COLUMNS.match(text := " ".join(title)):
        raise InputError(f"the columns must be frequency and width in Hz, not {quoted(text)}")
    return None


def _meaning(heading: str) -> str | None:
    plain = re.sub(r"[\W_]", "", heading.lower())
    return next((name for name, pattern in _HEADINGS.items() if re.fullmatch(pattern, plain)), None)


def _named(cells: list[str], columns: list[str] | None) -> dict[str, str]:
    if not columns or columns == [*_DEFAULTS][: len(columns)]:
        columns = [*_DEFAULTS]
        # Words after the width are a note, unless they may be a unit or a missing number.
        cells = cells[:2] + list(takewhile(lambda cell: not _NOTE.match(cell), cells[2:]))
    if any(map(NUMBER.match, cells[len(columns) :])):
        raise InputError(f"has {len(cells)} columns; give one frequency a line, and then its width")
    return _DEFAULTS | {name: cell for name, cell in zip(columns, cells, strict=False) if cell}


def _ranges(row: dict[str, str], is_barycentric: bool, room: int) -> list[tuple[float, float]]:
    freq_hz, width_hz = number(row["frequency"], "the frequency"), number(row["width"], "the width")
    harmonics = whole_number(row["harmonics"], "the number of harmonics")
    grows, bary = (whole_number(row[flag], f"the {flag} flag") for flag in ("grow", "bary"))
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
