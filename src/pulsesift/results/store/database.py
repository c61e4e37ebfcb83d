"""Open a folder's store, for one writer at a time."""

import math
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pulsesift.errors import InputError

STORE = "results.sqlite"
FORMAT = 1
_APPLICATION = 0x50534654
_LOCK = ".results.lock"
_SCHEMA = Path(__file__).with_name("schema.sql")
_PATIENCE_S = 60


class StoreBusy(InputError):
    """Another process writes the store."""


@dataclass(frozen=True)
class Store:
    db: sqlite3.Connection
    """Rows can be indexed by name. Any thread may use it, but only one at a time."""
    folder: Path | None

    def insert(self, table: str, values: Mapping[str, Any]) -> int:
        """Returns the new row's id."""
        names, marks = ", ".join(values), ", ".join("?" * len(values))
        cursor = self.db.execute(
            f"INSERT INTO {table} ({names}) VALUES ({marks})", [*map(stored, values.values())]
        )
        return cursor.lastrowid or 0


def stored(value: Any) -> Any:
    """Paths and text as SQLite takes them. `os.fsdecode` undoes it."""
    if not isinstance(value, str | Path):
        return value
    try:
        return str(value).encode().decode()
    except UnicodeEncodeError:
        return os.fsencode(value)


def path_columns(file: Path | None) -> dict[str, Path | str]:
    """Those that name a candidate's file."""
    names = (file, file.absolute(), os.path.realpath(file)) if file else ("",) * 3
    return dict(zip(("file", "path", "real_path"), names, strict=True))


def number(value: float | None) -> float:
    return math.nan if value is None else value


@contextmanager
def open_store(folder: Path | None, writes: bool = True, creates: bool = True) -> Iterator[Store]:
    """Without a folder it is a temporary one. What was written is committed at the end, unless that fails."""
    path = folder / STORE if folder else None
    if path and not (writes and creates) and not path.is_file():
        raise InputError(f"{folder}: holds no {STORE}; name the folder of a search, or run that search again")
    try:
        with ExitStack() as stack:
            if folder and writes:
                stack.enter_context(_locked(folder))
            db = sqlite3.connect(path or "", _PATIENCE_S, check_same_thread=False)
            stack.enter_context(closing(db)).row_factory = sqlite3.Row
            db.execute(f"PRAGMA query_only = {not writes}")
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA trusted_schema = OFF")
            _check_format(db, path, writes)
            yield Store(db, folder)
            db.commit()
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path or 'the temporary folder'}: {error}") from error


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """SQLite's own lock on an empty file, which the system frees however the process ends."""
    with closing(sqlite3.connect(folder / _LOCK, 0, check_same_thread=False)) as lock:
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise StoreBusy(f"{folder}: another pulsesift is writing there; stop it or wait for it") from None
        yield


def _check_format(db: sqlite3.Connection, path: Path | None, writes: bool) -> None:
    application, version = (
        db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
    )
    if writes and not application and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        marks = f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {FORMAT};"
        db.executescript(f"BEGIN; {_SCHEMA.read_text(encoding='utf-8')} {marks} COMMIT;")
    elif application != _APPLICATION:
        raise InputError(f"{path}: not written by pulsesift; move it or choose another folder")
    elif version != FORMAT:
        raise InputError(f"{path}: has format {version}, and this pulsesift reads {FORMAT}; upgrade it")
