"""Labels from the names of the folders that hold the candidates."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.labels import Labelled, meaning_of
from pulsesift.survey.fold_sources import CANDIDATES
from pulsesift.survey.paths import files_under

_TELLING_PARTS = [
    rf"(?<![a-z])({words})s?(?![a-z])"
    for words in (
        "un(known|sure|labell?ed|sorted)|maybe|ambiguous",
        "no[nt][ _-]?(pulsar|psr)|rfi|noise|interference|negative|false",
        "pulsar(?![ _-]?(cand|search|survey))|positive",
    )
]
"""In order of precedence. The first are no labels, and stop a folder further up from giving one."""


def in_class_folders(root: Path, errors: list[InputError]) -> Iterator[Labelled]:
    """The nearest folder with a telling name gives the label. None above `root` is asked."""
    top = root if os.path.isdir(root) else root.parent  # noqa: PTH112 (Path.is_dir raises without permission)
    unlabelled: dict[Path, None] = {}
    for file in files_under(root, CANDIDATES, errors):
        names = (*reversed(file.parent.relative_to(top).parts), top.absolute().name)
        # Folders named 0 and 1 may be classes, or beams inside a class.
        telling = next(filter(None, map(_telling_words, sorted(names, key=str.isdigit))), "")
        if (is_pulsar := meaning_of(telling)) is None:
            unlabelled[file.parent] = None
        else:
            yield Labelled(file, is_pulsar)
    advice = "put its candidates in folders named pulsars and non-pulsars, or list them in a table"
    errors += (InputError(f"{folder}: the name gives no label; {advice}") for folder in unlabelled)


def _telling_words(name: str) -> str:
    """The folder's whole name if that is a label, or else the part of it that speaks of a class."""
    if meaning_of(name) is not None:
        return name
    return next((match[0] for words in _TELLING_PARTS if (match := re.search(words, name.lower()))), "")
