"""Labelled candidates, from tables, from folders named for their class and from reviewed results."""

import os
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.labels import Labelled, read_labels
from pulsesift.progress import Progress
from pulsesift.results.store import STORE, open_store
from pulsesift.results.store.labels import verdicts
from pulsesift.results.store.pulsars import file_with_id, stored_fold
from pulsesift.survey.class_folders import in_class_folders
from pulsesift.survey.fold_sources import CANDIDATES
from pulsesift.survey.judging import prepared
from pulsesift.survey.paths import identity
from pulsesift.threads import thread_mapper


def find_labelled(
    paths: Iterable[Path],
    errors: list[InputError],
    reviewed: bool = False,
    left_out: list[InputError] | None = None,
) -> list[Labelled]:
    """Each file once. One that is labelled both ways is left out, and adds to `errors`.

    With `reviewed`, a folder of results gives the labels in its store. Those whose files have gone or changed
    add to `left_out`, by default to `errors`.
    """
    found: dict[Hashable, Labelled] = {}
    disputed: dict[Hashable, Path] = {}
    for path in paths:
        is_table = not os.path.isdir(path) and not path.name.lower().endswith(CANDIDATES.suffixes)  # noqa: PTH112
        try:
            if reviewed and (folder := results_folder(path)):
                listed = _reviewed_folds(folder, errors, errors if left_out is None else left_out)
            else:
                listed = list(read_labels(path, errors) if is_table else in_class_folders(path, errors))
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


def _reviewed_folds(folder: Path, errors: list[InputError], left_out: list[InputError]) -> list[Labelled]:
    listed = []
    with open_store(folder, writes=False) as store:
        said = verdicts(store, "pulsars")
        for row, is_pulsar in said:
            try:
                fold = stored_fold(store, row["id"])
                file = folder.resolve() / STORE / str(row["id"]) if fold else file_with_id(store, row["id"])
                listed.append(Labelled(file, is_pulsar, fold=fold))
            except InputError as error:
                left_out.append(InputError(f"{error}; its label in {folder} is left out"))
    if said and not listed:
        raise left_out.pop()
    if listed:
        return listed
    # Results may have been written into a folder of classes.
    if any(in_class_folders(folder, [])):
        return list(in_class_folders(folder, errors))
    raise unlabelled_error(folder, "folded candidate")
