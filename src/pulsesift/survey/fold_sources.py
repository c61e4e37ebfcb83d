"""The folded candidates behind what a user gives: files, folders and arrays."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.folded import SUFFIXES, is_plot_of_another
from pulsesift.home import home_path
from pulsesift.results.spilled import Spilled
from pulsesift.results.stamp import is_stamped
from pulsesift.survey.judging import Source
from pulsesift.survey.paths import Wanted, files_under, identity


def _is_not_a_candidate(folder: str, name: str, names: set[str]) -> bool:
    """The plot of a candidate that is there itself, or a plot or mask of ours."""
    return is_plot_of_another(name, names) or (
        name.endswith((".png", ".npz")) and is_stamped(Path(folder, name))
    )


CANDIDATES = Wanted(SUFFIXES, unless=_is_not_a_candidate)


def find_sources(given: Iterable[object], errors: list[InputError]) -> Iterator[Source]:
    """Each file once. Those already met are listed on disk."""
    with closing(sqlite3.connect("")) as met:
        met.execute("CREATE TABLE met (file PRIMARY KEY) WITHOUT ROWID")
        for source in given:
            if isinstance(source, Fold):
                yield source
            elif isinstance(source, str | os.PathLike):
                for file in files_under(home_path(source), CANDIDATES, errors):
                    if met.execute("INSERT OR IGNORE INTO met VALUES (?)", [ascii(identity(file))]).rowcount:
                        yield file
            else:
                raise InputError(f"a candidate is a path or a pulsesift.Fold, not {type(source).__name__}")


def listed(sources: Iterable[Source]) -> Sequence[Source]:
    """With the paths on disk."""
    folds: list[Fold] = []

    def row_of(source: Source) -> tuple[bytes | None, int]:
        if isinstance(source, Path):
            return os.fsencode(source), 0
        folds.append(source)
        return None, len(folds) - 1

    def source_of(row: sqlite3.Row) -> Source:
        return folds[row["fold"]] if row["file"] is None else Path(os.fsdecode(row["file"]))

    return Spilled(["file", "fold"], map(row_of, sources), source_of)
