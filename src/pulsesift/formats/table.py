"""Tables as people type and save them: any separator, decimal commas, titles, comments and blank rows."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from pulsesift.errors import InputError
from pulsesift.formats.text import NUMBER, Lines, at_line, quoted

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ",;\t| "
_MOST_TITLE_LINES = 20
_FEWEST_NUMBERS = 4
# A spreadsheet's #VALUE! or #N/A stands for a number that is missing.
_COMMENT = re.compile(r"#(?![A-Z/0]+!|NAME\?|N/A)")
_NO_CONTENT = re.compile(r"[-=:*,;|\"\s]*|\s*```\w*")
_SUM = re.compile(r"\W*(totals?|sum)\b:?\"?(\s*[,;|\t]|\s+-?[\d.]+(?![\w.]))", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([,.])\d{3}")
_COMMA_OUTSIDE_NUMBER = re.compile(r"(?<!\d),|,(?!\d)|,[^,]*,")
_DIVIDING_COMMA = re.compile(r"\.\d+,|,\s*\d*\.|[a-z)],[a-z]|freq[\w ()]{0,15}, width", re.IGNORECASE)

Row = tuple[int, list[str]]
"""Its line's number, and its cells without the space around them."""


@dataclass(frozen=True)
class Table:
    """One that has a header row."""

    headings: list[str]
    key_of: Callable[[str], str]
    """What a heading means to the reader; empty for a column that it does not want."""
    separator: str
    body: Lines

    @cached_property
    def keys(self) -> list[str]:
        return list(map(self.key_of, self.headings))

    @cached_property
    def _places(self) -> list[int]:
        """Of the columns that have a heading, and of the first: pandas gives its index none."""
        return [place for place, heading in enumerate(self.headings) if heading or not place]

    def _under_headings(self, cells: list[str]) -> list[str]:
        """Typed tables are lined up with as many tabs as it takes; spreadsheets may have a blank column."""
        if self.separator != "\t" or len(self._places) == len(self.headings):
            return cells
        filled = [place for place, cell in enumerate(cells) if cell or not place]
        if len(filled) == len(self._places):
            moved = {place: cells[at] for place, at in zip(self._places, filled, strict=True)}
            return [moved.get(place, "") for place in range(len(self.headings))]
        if not set(filled) <= set(self._places):
            raise InputError("its cells do not line up with the headings; put one tab between columns")
        return cells

    def rows(self, has_comments: bool = True) -> Iterator[Row]:
        """Without empty rows and rules, and without the header where joined files repeat it."""
        lines = [(count, line) for count, line in self.body if not (has_comments and is_comment(line))]
        reader = _reader((line for _, line in lines), self.separator, strict=True)
        header = [heading.lower() for heading in self.headings]
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if not _NO_CONTENT.fullmatch("".join(cells)) and [*map(str.lower, cells)] != header:
                    with at_line(count := lines[reader.line_num - 1][0]):
                        cells = self._under_headings(cells)
                    yield count, cells
        except csv.Error as error:
            raise InputError(f"is not a well-formed table ({error})") from None

    def record(self, cells: list[str]) -> dict[str, str]:
        """By key. Of two columns with one key, the first that is filled counts."""
        return {key: cell for key, cell in reversed([*zip(self.keys, cells, strict=False)]) if key and cell}

    def records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Line numbers and records, whose numbers have decimal points."""
        has_commas = _shows_decimal_commas(c for _, cells in self.rows() for c in self.record(cells).values())
        for count, cells in self.rows():
            with at_line(count):
                if any(cells[len(self.keys) :]):
                    raise InputError(f"has {len(cells)} columns under a heading of {len(self.keys)}")
                record = {key: with_point(cell, has_commas) for key, cell in self.record(cells).items()}
            yield count, record


def find_table(
    lines: Lines, key_of: Callable[[str], str], is_header: Callable[[set[str]], object]
) -> Table | None:
    """The table under the first line whose keys make a header."""
    for place, (_, line) in enumerate(lines[:_MOST_TITLE_LINES]):
        for separator in _SEPARATORS:
            headings = [cell.strip() for cell in next(_reader([line], separator, strict=False))]
            if is_header(set(map(key_of, headings))):
                return Table(headings, key_of, separator, _without_sums(lines[place + 1 :]))
    return None


def rows_of(lines: Lines) -> Iterator[Row]:
    """Of a list that needs no header, without comments. Its numbers have decimal points."""
    bare = ((count, _COMMENT.split(line, 1)[0].replace('"', "")) for count, line in lines)
    lines = _without_sums([(count, line) for count, line in bare if not _NO_CONTENT.fullmatch(line)])
    with_commas = [line for _, line in lines if "," in line]
    commas_divide = any(map(_DIVIDING_COMMA.search, with_commas))
    has_commas = _shows_decimal_commas(cell for line in with_commas for cell in cells_of(line))
    headings = 0
    for count, line in lines:
        cells, tabbed = cells_of(line), [cell.strip() for cell in line.strip().split("\t")]
        if all(tabbed) and not any(map(NUMBER.match, tabbed)):
            headings = len(tabbed)
        elif not all(tabbed) and len(tabbed) <= headings:
            # Under headings that are one tab apart, two tabs enclose an empty cell.
            cells = tabbed
        if "," in line:
            with at_line(count):
                if not commas_divide and _DECIMAL_COMMA.fullmatch(row := line.strip(";| \t")):
                    raise InputError(f"{quoted(row)} may be one number or two; write a point or a space")
                cells = [with_point(cell, has_commas) for cell in cells]
        yield count, cells


def cells_of(line: str) -> list[str]:
    """A comma divides them only if nothing else does; otherwise it is part of a number."""
    line = line.replace('"', "").strip("| \t").rstrip(",; \t")
    if separator := next((mark for mark in ";|" if mark in line), None):
        return [cell.strip() for cell in line.split(separator)]
    words = line.split()
    if len(words) == 1 or any(map(_COMMA_OUTSIDE_NUMBER.search, words)):
        return [word for cell in line.split(",") for word in cell.split() or [""]]
    return words


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line.lstrip('\t "')))


def is_title(cells: list[str]) -> bool:
    """Words, which may include a date; as opposed to a row in which one number is mistyped."""
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells) < min(_FEWEST_NUMBERS, len(cells))


def _reader(lines: Iterable[str], separator: str, strict: bool) -> "Reader":
    spaced = (line.replace("\t", " ").strip() for line in lines) if separator == " " else lines
    return csv.reader(
        (f"{line}\n" for line in spaced), delimiter=separator, skipinitialspace=True, strict=strict
    )


def _without_sums(lines: Lines) -> Lines:
    """A spreadsheet may have them in its last row."""
    return lines[:-1] if len(lines) > 1 and _SUM.match(lines[-1][1]) else lines


def _shows_decimal_commas(cells: Iterable[str]) -> bool:
    return any(_DECIMAL_COMMA.fullmatch(cell) and not _THOUSANDS.fullmatch(cell) for cell in cells)


def with_point(cell: str, has_decimal_commas: bool = False) -> str:
    """`has_decimal_commas` says that other cells of the file have shown them."""
    if (doubtful := _THOUSANDS.fullmatch(cell)) and (doubtful[1] == ",") != has_decimal_commas:
        raise InputError(f"{quoted(cell)} may have decimals or thousands; use decimal points throughout")
    return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell
