"""What the verbs do alike with their arguments and their errors."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.catalogue import Catalogue, read_catalogue
from pulsesift.home import home_path

PathLike = str | os.PathLike[str]


def paths_of(given: PathLike | Iterable[PathLike]) -> list[Path]:
    paths = [home_path(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)]
    if not paths:
        raise InputError("no files to search")
    return paths


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else home_path(path)


def ranges(pairs: Iterable[tuple[float, float]], name: str, unit: str) -> tuple[tuple[float, float], ...]:
    try:
        return tuple((float(low), float(high)) for low, high in pairs)
    except (TypeError, ValueError):
        raise InputError(f"{name} takes a list of (low, high) pairs in {unit}, not {pairs!r}") from None


def catalogue_of(path: PathLike | None) -> Catalogue | None:
    return None if path is None else read_catalogue(home_path(path))


def raise_failures(errors: Sequence[str], keep_going: bool) -> None:
    if errors and not keep_going:
        raise InputError("\n".join(errors))
