"""Labels of folded candidates as users write them: words, and tables of files."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.table import find_table
from pulsesift.formats.text import lines_of, quoted
from pulsesift.home import home_path

_WORDS = {
    True: r"1|true|y(es)?|pos(itive)?|(known|new)?(pulsar|psr)|harmonic",
    False: r"0|false|n(o)?|neg(ative)?|no[nt]a?(pulsar|psr)|rfi|noise|interference",
}
_FILE_COLUMNS = ("file", "filename", "path")
_LABEL_COLUMNS = ("label", "class", "ispulsar")
MAX_LABELS_BYTES = 256 << 20


@dataclass(frozen=True)
class Labelled:
    file: Path
    is_pulsar: bool
    survey: str = ""
    fold: Fold | None = None
    """For a candidate that has no file; `file` is then only a name."""


def meaning_of(word: str) -> bool | None:
    """Whether a label says pulsar; None if it says neither."""
    plain = _plain(re.sub(r"^([01])([.,]0+)?([eE]\+?0+)?$", r"\1", word.strip()))
    return next((means for means, words in _WORDS.items() if re.fullmatch(f"({words})s?", plain)), None)


def read_labels(path: Path, errors: list[InputError]) -> Iterator[Labelled]:
    """The rows of a CSV table with the columns file, label and perhaps survey. Bad rows add to `errors`.

    A relative path starts at the table's folder or, if no file is there, at the working folder.
    """
    with lines_of(path, MAX_LABELS_BYTES, errors="surrogateescape") as lines:
        table = find_table(lines, _plain, lambda keys: keys & {*_FILE_COLUMNS} and keys & {*_LABEL_COLUMNS})
        if not table:
            raise InputError("is not a table with a header row that names the columns file and label")
        columns = [next(filter(table.keys.__contains__, names)) for names in (_FILE_COLUMNS, _LABEL_COLUMNS)]
        for count, cells in table.rows(has_comments=False):
            row = table.record(cells)
            name, label = (row.get(column, "") for column in columns)
            where, file = f"{path}, line {count}", _located(name, path.parent)
            # A candidate's name may start as a comment does.
            if cells[0].startswith("#") and not (name and os.path.lexists(file)):
                continue
            if not name:
                errors.append(InputError(f"{where}: names no file"))
            elif (is_pulsar := meaning_of(label)) is None:
                errors.append(
                    InputError(f"{where}: the label {quoted(label)} is not pulsar, non-pulsar, 1 or 0")
                )
            else:
                yield Labelled(file, is_pulsar, row.get("survey", ""))


def _located(name: str, folder: Path) -> Path:
    """A table made on Windows has backslashes."""
    places = (folder / home_path(name), Path(name), folder / name.replace("\\", "/"))
    return next(filter(os.path.lexists, places), places[0])


def _plain(text: str) -> str:
    """Without case, spaces or joining marks. A minus before a digit is kept: -1 means unlabelled to some."""
    return re.sub(r"[\s_#]|-(?!\d)", "", text.lower())
