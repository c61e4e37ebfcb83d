"""Errors that start with the name of the file that failed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pulsesift.errors import InputError


@contextmanager
def naming_errors(files: Sequence[Path]) -> Iterator[None]:
    """Whatever goes wrong becomes an `InputError` that names the file."""
    try:
        yield
    except InputError as error:
        # A reader names the file that failed, which need not be the stream's first.
        is_named = str(error).startswith(tuple(f"{file}:" for file in files))
        raise InputError(error if is_named else f"{files[0]}: {error}") from error
    except Exception as error:
        raise InputError(f"{files[0]}: the search failed with {error!r}") from error


def as_named(message: object, files: Sequence[Path]) -> str:
    """A worker's message, starting with the file's name as the user gave it."""
    for file in files:
        for name in (file, file.absolute()):
            if str(message).startswith(f"{name}:"):
                return f"{file}{str(message).removeprefix(str(name))}"
    return f"{files[0]}: {message}"
