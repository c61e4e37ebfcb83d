"""Open a folder's store: for one run at a time, and for any number of readers and reviewers beside it."""

import math
import os
import sqlite3
import time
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
_PATIENCE_S = 60
_RETRY_S = 0.001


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

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """No other process writes meanwhile. It is committed at the end, or undone after an error."""
        if not self.db.in_transaction:
            self._slip_in()
        with self.db:
            yield self.db

    def give_way(self) -> None:
        """Commit, and leave a gap that another process's `transaction` will find."""
        if self.db.in_transaction:
            self.db.commit()
            time.sleep(3 * _RETRY_S)

    def _slip_in(self) -> None:
        """SQLite's own waiting tries too seldom to find the gaps of a busy run."""
        deadline_s = time.monotonic() + _PATIENCE_S
        self.db.execute("PRAGMA busy_timeout = 0")
        try:
            while not _begins(self.db, "IMMEDIATE"):
                if time.monotonic() > deadline_s:
                    raise sqlite3.OperationalError("another program keeps the store locked")
                time.sleep(_RETRY_S)
        finally:
            self.db.execute(f"PRAGMA busy_timeout = {1000 * _PATIENCE_S}")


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
    """SQLite stores NaN as NULL."""
    return math.nan if value is None else value


@contextmanager
def open_store(folder: Path | None, writes: bool = True, labels: bool = False) -> Iterator[Store]:
    """Without a folder it is a temporary one. What was written is committed at the end, unless that fails.

    Only one process at a time `writes` a run's results. Others may read, and perhaps save `labels`.
    """
    path = folder / STORE if folder else None
    if path:
        _check_access(path, writes)
    try:
        with ExitStack() as stack:
            if folder and writes:
                stack.enter_context(_locked(folder))
            db = stack.enter_context(_connected(path, _PATIENCE_S))
            db.row_factory = sqlite3.Row
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA trusted_schema = OFF")
            _check_format(db, path, writes)
            _add_contents(db, writes)
            db.execute(f"PRAGMA query_only = {not (writes or labels)}")
            yield Store(db, folder)
            db.commit()
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path or 'the temporary folder'}: {error}") from error


def _check_access(path: Path, writes: bool) -> None:
    """SQLite would tell of a read-only store only when the first input had been searched."""
    try:
        exists = path.is_file()
    except OSError as error:
        raise InputError(f"{path.parent}: cannot be read ({error.strerror})") from error
    if not writes and not exists:
        advice = "name the folder of a search, or run that search again"
        raise InputError(f"{path.parent}: holds no {STORE}; {advice}")
    if writes and exists and not os.access(path, os.W_OK):
        raise InputError(f"{path}: is read-only; choose another folder")


def _connected(path: Path | None, patience_s: float) -> closing[sqlite3.Connection]:
    # SQLite may take a relative name that starts with "file:" for a URI.
    return closing(
        sqlite3.connect(path.absolute() if path else "", timeout=patience_s, check_same_thread=False)
    )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """SQLite's own lock on an empty file, which the system frees however the process ends."""
    with _connected(folder / _LOCK, 0) as lock:
        if not _begins(lock, "EXCLUSIVE", first="PRAGMA journal_mode = OFF"):
            raise InputError(f"{folder}: another pulsesift is writing there; stop it or wait for it")
        yield


def _begins(db: sqlite3.Connection, how: str, first: str = "") -> bool:
    """False if another connection is in the way."""
    try:
        db.execute(first)
        db.execute(f"BEGIN {how}")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
    return db.in_transaction


def _check_format(db: sqlite3.Connection, path: Path | None, writes: bool) -> None:
    application, version = (
        db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
    )
    if writes and not application and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        marks = f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {FORMAT};"
        db.executescript(f"BEGIN; {_script('schema')} {_script('contents')} {marks} COMMIT;")
    elif application != _APPLICATION:
        raise InputError(f"{path}: not written by pulsesift; move it or choose another folder")
    elif version != FORMAT:
        raise InputError(f"{path}: has format {version}, and this pulsesift reads {FORMAT}; upgrade it")


def _add_contents(db: sqlite3.Connection, writes: bool) -> None:
    """A reader gets an empty table of its own, and leaves the file as it is."""
    if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'contents'").fetchone():
        return
    if writes:
        db.executescript(f"BEGIN; {_script('contents')} COMMIT;")
    else:
        db.execute("CREATE TEMP TABLE contents (input, path, digest)")


def _script(name: str) -> str:
    return Path(__file__).with_name(f"{name}.sql").read_text(encoding="utf-8")
