"""Labelled candidates, from tables, from folders named for their class and from reviewed results."""

import os
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.labels import Labelled, meaning_of, read_labels
from pulsesift.progress import Progress
from pulsesift.results.store import STORE, open_store
from pulsesift.results.store.labels import verdicts
from pulsesift.results.store.pulsars import fold_with_id
from pulsesift.survey.judging import prepared
from pulsesift.survey.paths import files_under, identity
from pulsesift.survey.screen import CANDIDATES
from pulsesift.threads import thread_mapper

_TELLING_PARTS = [
    rf"(?<![a-z])({words})s?(?![a-z])"
    for words in (
        "un(known|sure|labell?ed|sorted)|maybe|ambiguous",
        "no[nt][ _-]?(pulsar|psr)|rfi|noise|interference|negative|false",
        "pulsar(?![ _-]?(cand|search|survey))|positive",
    )
]
"""In order of precedence. The first are no labels, and stop a folder further up from giving one."""


def find_labelled(paths: Iterable[Path], errors: list[InputError], reviewed: bool = False) -> list[Labelled]:
    """Each file once. One that is labelled both ways is left out, and adds to `errors`.

    With `reviewed`, a folder of results gives the labels in its store.
    """
    found: dict[Hashable, Labelled] = {}
    disputed: dict[Hashable, Path] = {}
    for path in paths:
        is_table = not os.path.isdir(path) and not path.name.lower().endswith(CANDIDATES.suffixes)  # noqa: PTH112
        try:
            if reviewed and (folder := results_folder(path)):
                listed = _reviewed_folds(folder, errors)
            else:
                listed = list(read_labels(path, errors) if is_table else _in_folders(path, errors))
        except InputError as error:
            errors.append(error)
            continue
        if is_table and not listed:
            errors.append(InputError(f"{path}: labels no candidate"))
        for entry in listed:
            if found.setdefault(key := identity(entry.file), entry).is_pulsar != entry.is_pulsar:
                disputed[key] = entry.file
    errors += (
        InputError(f"{file}: is labelled both as a pulsar and as not one") for file in disputed.values()
    )
    return [entry for key, entry in found.items() if key not in disputed]


def check_files(
    labelled: Sequence[Labelled], threads: int | None, errors: list[InputError], progress: Progress
) -> None:
    """Add to `errors` for each file that cannot be used, which must stop a training run now and not later."""

    def failure(entry: Labelled) -> str:
        try:
            if entry.fold is None:
                prepared(entry.file)
        except InputError as error:
            return str(error)
        return ""

    with thread_mapper(threads) as mapper:
        for done, message in enumerate(mapper(failure, labelled), 1):
            if message:
                errors.append(InputError(message))
            progress("Checking", done, len(labelled))


def results_folder(path: Path) -> Path | None:
    """The folder of the store that a path names or holds."""
    folder = path.parent if path.name == STORE else path
    return folder if os.path.lexists(folder / STORE) else None


def unlabelled_error(folder: Path, what: str) -> InputError:
    return InputError(
        f"{folder}: no {what} is labelled there, unless as unsure; run `pulsesift review` on it"
    )


def _reviewed_folds(folder: Path, errors: list[InputError]) -> list[Labelled]:
    with open_store(folder, writes=False) as store:
        listed = [
            Labelled(
                folder.resolve() / STORE / str(row["id"]), is_pulsar, fold=fold_with_id(store, row["id"])
            )
            if store.db.execute("SELECT 1 FROM pulsar_views WHERE id = ?", [row["id"]]).fetchone()
            else Labelled(Path(os.fsdecode(row["path"])), is_pulsar)
            for row, is_pulsar in verdicts(store, "pulsars")
        ]
    # Results may have been written into a folder of classes.
    if not listed and any(_in_folders(folder, [])):
        return list(_in_folders(folder, errors))
    if not listed:
        raise unlabelled_error(folder, "folded candidate")
    return listed


def _in_folders(root: Path, errors: list[InputError]) -> Iterator[Labelled]:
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
