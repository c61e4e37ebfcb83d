"""Other programs' lists of single pulses."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.limits import check_date
from pulsesift.formats.pulse_conventions import (
    HEIMDALL,
    PRESTO,
    TRANSIENTX,
    TRANSIENTX_REPLOT,
    YOUR,
    Convention,
)
from pulsesift.formats.table import Row, Table, find_table, is_comment, is_title, rows_of
from pulsesift.formats.text import Lines, at_line, lines_of, number, quoted, whole_number

LIST_SUFFIXES = (".singlepulse", ".cand", ".cands")

_YOUR_NUMBERS = ("stime", "dm", "width", "snr")
_PRESTO_COLUMNS, _HEIMDALL_COLUMNS, _COINCIDENCE_COLUMNS, _TRANSIENTX_COLUMNS = 5, 9, 14, 11
_WIDEST_LOG2 = 20
_LARGEST = 1e15
_TRANSIENTX_BEAM = re.compile(r"[ci]fbf\d+", re.IGNORECASE)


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
        if max(map(abs, (self.time, self.dm, self.width, self.snr, self.sample))) > _LARGEST:
            raise InputError(f"holds a number over {_LARGEST:g}")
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
        if table := find_table(lines, _your_key, set(_YOUR_NUMBERS).issubset):
            return list(_your(table))
        pulses = list(_unheaded(dropwhile(lambda row: is_title(row[1]), _rows(lines)), path))
        if not pulses and not all(is_comment(line) for _, line in lines):
            raise InputError("is not a list of single pulses from PRESTO, Heimdall, TransientX or your")
        return pulses


def _your_key(heading: str) -> str:
    name = heading.lstrip("# ").lower()
    return name if name in ("file", *_YOUR_NUMBERS) else ""


def _your(table: Table) -> Iterator[ListedPulse]:
    for count, row in table.records():
        with at_line(count):
            time, dm, width, snr = (number(row.get(name, ""), name) for name in _YOUR_NUMBERS)
            yield ListedPulse(count, YOUR, time, dm, width, snr, file=row.get("file", ""))


def _rows(lines: Lines) -> Iterable[Row]:
    """Only TransientX's columns hold names. As it writes them, with tabs, they may contain any other mark."""
    if any(_TRANSIENTX_BEAM.match(line) and re.match(r"(\S+\t){2}\d+\.", line) for _, line in lines):
        return ((count, line.split("\t")) for count, line in lines if not is_comment(line))
    last = _TRANSIENTX_COLUMNS - 1
    return (
        (count, [*cells[:last], " ".join(cells[last:])])
        if cells[last:] and _TRANSIENTX_BEAM.match(cells[0])
        else (count, cells)
        for count, cells in rows_of(lines)
    )


def _unheaded(rows: Iterable[Row], path: Path) -> Iterator[ListedPulse]:
    transientx = TRANSIENTX_REPLOT if path.stem.endswith("_replot") else TRANSIENTX
    readers: dict[int, Callable[[int, list[str]], ListedPulse]] = {
        _PRESTO_COLUMNS: _presto,
        _HEIMDALL_COLUMNS: _heimdall,
        _COINCIDENCE_COLUMNS: _heimdall,
        _TRANSIENTX_COLUMNS: lambda count, words: _transientx(count, words, transientx),
    }
    columns = 0
    for count, words in rows:
        with at_line(count):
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
