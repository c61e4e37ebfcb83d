"""Labels of folded candidates as users write them: words, and tables of files."""

import csv
import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.text import table_header
from pulsesift.home import home_path

_WORDS = {
    True: r"1|true|y(es)?|pos(itive)?|(known|new)?(pulsar|psr)|harmonic",
    False: r"0|false|n(o)?|neg(ative)?|no[nt]a?(pulsar|psr)|rfi|noise|interference",
}
_FILE_COLUMNS = ("file", "filename", "path")
_LABEL_COLUMNS = ("label", "class", "ispulsar")
_MOST_BYTES = 2**30


@dataclass(frozen=True)
class Labelled:
    file: Path
    is_pulsar: bool
    survey: str = ""
    fold: Fold | None = None
    """For a candidate that has no file; `file` is then only a name."""


def meaning_of(word: str) -> bool | None:
    """Whether a label says pulsar; None if it says neither."""
    plain = _plain(re.sub(r"(?<=\d)([.,]0+)?([eE]\+?0+)?\s*$", "", word))
    return next((means for means, words in _WORDS.items() if re.fullmatch(f"({words})s?", plain)), None)


def read_labels(path: Path, errors: list[InputError]) -> Iterator[Labelled]:
    """The rows of a CSV table with the columns file, label and perhaps survey. Bad rows add to `errors`.

    A relative path starts at the table's folder or, if no file is there, at the working folder.
    """
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path}: a table of labels may have up to 1 GB")
        lines = io.StringIO(path.read_text("utf-8-sig", errors="surrogateescape"))
        above, separator, header = _header(path, lines)
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        for cells in rows:
            row = dict(zip(header, map(str.strip, cells), strict=False))
            name, label = (row.get(_first_of(header, names), "") for names in (_FILE_COLUMNS, _LABEL_COLUMNS))
            where, is_pulsar = f"{path}, line {above + rows.line_num}", meaning_of(label)
            if not any(row.values()) or list(map(_plain, cells)) == header:
                continue
            if not name or "\0" in name:
                errors.append(InputError(f"{where}: names no file"))
            elif is_pulsar is None:
                errors.append(InputError(f"{where}: the label {label!r} is not pulsar, non-pulsar, 1 or 0"))
            else:
                places = (path.parent / home_path(name), Path(name))
                file = next(filter(os.path.lexists, places), places[0])
                yield Labelled(file, is_pulsar, row.get("survey", ""))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except csv.Error as error:
        raise InputError(f"{path}: is not a well-formed table ({error})") from error


def _header(path: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """Its line number, separator and names. A title may stand above it."""
    if found := table_header(
        lines, _plain, lambda names: _first_of(names, _FILE_COLUMNS) and _first_of(names, _LABEL_COLUMNS)
    ):
        return found
    raise InputError(f"{path}: is not a UTF-8 table with a header row that names the columns file and label")


def _first_of(header: list[str], names: tuple[str, ...]) -> str:
    return next((name for name in names if name in header), "")


def _plain(text: str) -> str:
    """Without case, spaces or joining marks. A minus before a digit is kept: -1 means unlabelled to some."""
    return re.sub(r"[\s_#]|-(?!\d)", "", text.lower())
