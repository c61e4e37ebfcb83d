"""Other programs' lists of single pulses, and what their times, DMs and widths mean."""

import csv
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pulsesift.dispersion import DISPERSION_CONSTANT, delay_s
from pulsesift.errors import InputError
from pulsesift.formats.raw_file import check_date
from pulsesift.formats.text import NUMBER, Lines, at_line, lines_of, number, quoted, whole_number
from pulsesift.formats.timing import TIMING_CONSTANT
from pulsesift.observation import Observation


@dataclass(frozen=True)
class Convention:
    """How one program states a pulse. All of them time its centre."""

    program: str
    constant: float
    """Of dispersion, in s MHz^2 per unit DM."""
    reference: Literal["highest", "first"]
    """The channel to which times refer. The first is the lowest in a rising band."""
    width_unit: Literal["samples", "log2 samples", "ms"]

    def our_dm(self, dm: float) -> float:
        """The DM that gives the same delays."""
        return dm * self.constant / DISPERSION_CONSTANT

    def their_dm(self, dm: float) -> float:
        return dm * DISPERSION_CONSTANT / self.constant

    def reference_mhz(self, observation: Observation) -> float:
        return observation.top_mhz if self.reference == "highest" else float(observation.freqs_mhz[0])

    def lag_s(self, our_dm: float, observation: Observation) -> float:
        """Their time less ours, which is at the highest channel."""
        return float(delay_s(our_dm, self.reference_mhz(observation), observation.top_mhz))

    def our_width_s(self, width: float, tsamp_s: float) -> float:
        if self.width_unit == "ms":
            return width / 1e3
        return tsamp_s * (width if self.width_unit == "samples" else 2.0**width)

    def their_width(self, width_s: float, tsamp_s: float) -> float:
        """The nearest that they can state: an `int`, unless it is in ms."""
        if self.width_unit == "ms":
            return 1e3 * width_s
        samples = max(width_s / tsamp_s, 1)
        return round(samples if self.width_unit == "samples" else math.log2(samples))


PRESTO = Convention("PRESTO", TIMING_CONSTANT, "highest", "samples")
# Heimdall takes the first channel for the highest, so a rising band is turned over before it is searched.
HEIMDALL = Convention("Heimdall", 4150.0, "highest", "log2 samples")
TRANSIENTX = Convention("TransientX", TIMING_CONSTANT, "highest", "ms")
TRANSIENTX_REPLOT = Convention("TransientX", 4148.741601, "highest", "ms")
YOUR = Convention("your", 4148.808, "first", "log2 samples")

PRESTO_HEADING = "# DM      Sigma      Time (s)     Sample    Downfact"
YOUR_COLUMNS = ("file", "snr", "stime", "width", "dm", "label", "chan_mask_path", "num_files")
LIST_SUFFIXES = (".singlepulse", ".cand", ".cands")

_YOUR_NUMBERS = ("stime", "dm", "width", "snr")
_PRESTO_COLUMNS, _HEIMDALL_COLUMNS, _COINCIDENCE_COLUMNS, _TRANSIENTX_COLUMNS = 5, 9, 14, 11
_WIDEST_LOG2 = 20
_TRANSIENTX_BEAM = re.compile(r"[ci]fbf\d+")


@dataclass(frozen=True, slots=True)
class ListedPulse:
    """One row, with the numbers as its program means them."""

    line: int
    convention: Convention
    time: float
    """For TransientX an MJD. For the others, seconds from the start of the data that they searched."""
    dm: float
    width: float
    snr: float
    sample: int = 0
    """The same moment in the samples searched, which may be longer than the file's; 0 if unknown."""
    file: str = ""
    """The data, if the row names them."""
    band_mhz: tuple[float, float] | None = None
    beam: int | None = None
    """In Heimdall's list of several beams."""

    def __post_init__(self) -> None:
        if self.dm < 0 or self.width < 0:
            raise InputError("neither the DM nor the width may be negative")
        if self.convention.width_unit == "log2 samples" and self.width > _WIDEST_LOG2:
            raise InputError(f"the width is {self.width:g}, but must be log2 of the samples: 10 for 1024")

    @property
    def is_dated(self) -> bool:
        return self.convention.program == TRANSIENTX.program


def read_pulse_list(path: str | os.PathLike[str]) -> list[ListedPulse]:
    """In the file's order; perhaps none. The format is told by content; `InputError` names file and line."""
    path = Path(path)
    with lines_of(path) as lines:
        if any(re.match(r"#id\s+dm_old", line) for _, line in lines):
            raise InputError("lists PulsarX's periodic candidates, not single pulses; give it to `fold`")
        rows = [(count, line) for count, line in lines if line.strip(',;"\t ')]
        titles = next((index for index, (_, line) in enumerate(rows) if _is_data(line)), len(rows))
        for index, (_, line) in enumerate(rows[:titles]):
            if separator := next((mark for mark in ",;\t|" if _is_your_header(_cells(line, mark))), None):
                return list(_your(rows[index:], separator))
        pulses = list(_unheaded([row for row in rows[titles:] if row[1][0] != "#"], path))
        if not pulses and any(line[0] != "#" for _, line in rows):
            raise InputError("is not a list of single pulses from PRESTO, Heimdall, TransientX or your")
        return pulses


def _is_data(line: str) -> bool:
    """As opposed to a title, which may hold a date."""
    words = re.split(r'[\s,;|"]+', line.strip('"'))
    numbers = sum(bool(NUMBER.fullmatch(word)) for word in words)
    return line[0] != "#" and (numbers >= len(_YOUR_NUMBERS) or numbers == len(words))


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"is not a well-formed table ({error})") from None


def _names(cells: list[str]) -> list[str]:
    return [cell.lstrip("# ").lower() for cell in cells]


def _is_your_header(cells: list[str]) -> bool:
    return set(_YOUR_NUMBERS) <= set(_names(cells))


def _your(rows: Lines, separator: str) -> Iterator[ListedPulse]:
    names = _names(_cells(rows[0][1], separator))
    for count, line in rows[1:]:
        with at_line(count):
            cells = _cells(line, separator)
            if line[0] == "#" or _is_your_header(cells):
                continue
            if any(cells[len(names) :]):
                raise InputError(f"has {len(cells)} columns under a header of {len(names)}")
            row = dict(zip(names, cells, strict=False))
            time, dm, width, snr = (number(row.get(name, ""), name) for name in _YOUR_NUMBERS)
            yield ListedPulse(count, YOUR, time, dm, width, snr, file=row.get("file", ""))


def _unheaded(rows: Lines, path: Path) -> Iterator[ListedPulse]:
    transientx = TRANSIENTX_REPLOT if path.stem.endswith("_replot") else TRANSIENTX
    readers: dict[int, Callable[[int, list[str]], ListedPulse]] = {
        _PRESTO_COLUMNS: _presto,
        _HEIMDALL_COLUMNS: _heimdall,
        _COINCIDENCE_COLUMNS: _heimdall,
        _TRANSIENTX_COLUMNS: lambda count, words: _transientx(count, words, transientx),
    }
    columns = 0
    for count, line in rows:
        with at_line(count):
            words = _words(line)
            columns = columns or len(words)
            if columns not in readers:
                raise InputError(
                    f"has {columns} columns, where PRESTO has {_PRESTO_COLUMNS}, TransientX "
                    f"{_TRANSIENTX_COLUMNS} and Heimdall {_HEIMDALL_COLUMNS} or {_COINCIDENCE_COLUMNS}; "
                    f"a table for your needs a header with {', '.join(_YOUR_NUMBERS)}"
                )
            if len(words) != columns:
                raise InputError(f"has {len(words)} columns, and the lines before it {columns}")
            yield readers[columns](count, words)


def _words(line: str) -> list[str]:
    """Only TransientX's columns hold names, in which there may be spaces."""
    if _TRANSIENTX_BEAM.match(line):
        cells = line.split("\t")
        return cells if len(cells) == _TRANSIENTX_COLUMNS else line.split(maxsplit=_TRANSIENTX_COLUMNS - 1)
    return line.partition("#")[0].split()


def _presto(count: int, words: list[str]) -> ListedPulse:
    dm, snr, time = map(number, words, ("the DM", "sigma", "the time"))
    sample, width = map(whole_number, words[3:], ("the sample", "the downfact"))
    return ListedPulse(count, PRESTO, time, dm, width, snr, sample)


def _heimdall(count: int, words: list[str]) -> ListedPulse:
    snr, time, dm = map(number, (words[0], words[2], words[5]), ("the S/N", "the time", "the DM"))
    sample, width = whole_number(words[1], "the sample"), whole_number(words[3], "the width's code")
    beam = whole_number(words[-1], "the beam") if len(words) == _COINCIDENCE_COLUMNS else None
    return ListedPulse(count, HEIMDALL, time, dm, width, snr, sample, beam=beam)


def _transientx(count: int, words: list[str], convention: Convention) -> ListedPulse:
    if not _TRANSIENTX_BEAM.fullmatch(words[0]):
        raise InputError(f"{quoted(words[0])} is not a beam of TransientX, such as cfbf00000")
    what = ("the MJD", "the DM", "the width", "the S/N", "a frequency", "a frequency")
    mjd, dm, width, snr, *band = map(number, map(str.strip, words[2:]), what)
    check_date(mjd)
    return ListedPulse(count, convention, mjd, dm, width, snr, 0, words[-1].strip(), (min(band), max(band)))
